"""Decides whether an adapted network is better, from frames that it never saw."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np

from ...engines.masks.hiding import without_graphics
from ...engines.pixels.arrays import Pixels
from ...engines.scanner.file import Measurements
from ...stream.simulation.scanner import Processing, Scan
from ..data.cines import SimulatedCine, simulate_cine
from ..data.scenes import faded
from ..data.speckle_statistics import WINDOW, Window
from ..evaluation.cases import Case
from ..evaluation.metrics import false_spots
from ..evaluation.patches import FEWEST_PATCHES, even_patches
from ..evaluation.peers import Method
from ..evaluation.stills import Control, measure
from .footage import MaskedFrame
from .measuring import speckle_windows
from .twin import fit_twin

CineMethod = Callable[[Pixels], Iterable[Pixels]]

SCENES = 24
UNIFORM_SCENES = 6
CINES, CINE_FRAMES, CINE_EVENTS = 4, 5, 25
REAL_FRAMES = 6
USUAL_GRAIN_PX = 5.0
LARGEST_TARGET_SCALE = 1.8
HIGHEST_PSNR_DB = 60  # so that one all but perfect scene cannot carry the mean

# How an adapted network must compare with the general one.
LEAST_GAIN_DB = 1.0  # the simulation flatters a network that trained on its like, by up to about this much
MOST_LOST_OVER_BLUR = 0.01
MOST_CONTRAST_LOST = 0.1
MOST_LAG_GAINED = 0.05
MOST_SHIFT = 1.5  # grey levels
MOST_SHIFT_GAINED = 0.25  # as a share of the general network's own shift, where that allows more
# These three are about what chance alone gives.
MOST_LAYERS_LOST = 0.01
MOST_GAPS_LOST = 0.03
MOST_SPOTS_GAINED = 1


@dataclass(frozen=True)
class Marks:
    simulated_psnr_db: float
    transplant_psnr_db: float
    detail_kept: float
    detail_over_blur: float
    mean_shift: float
    layers_kept: float | None  # None if the frames have no layers
    false_spots: int
    gaps_kept: float
    changes_kept: float


@dataclass(frozen=True)
class Test:
    name: str
    objection: str
    before: float
    after: float
    limit: float
    higher_is_better: bool = True

    @property
    def passed(self) -> bool:
        return self.after >= self.limit if self.higher_is_better else self.after <= self.limit


def _transplanted(scene: Scan, window: Window) -> Scan:
    """Real speckle, as it is, on known anatomy."""
    truth = scene.truth[WINDOW : 2 * WINDOW, WINDOW : 2 * WINDOW]
    return Scan(Processing().store(truth + faded(window.texture, truth)), truth)


def _psnr_db(method: Method, scenes: Sequence[Scan]) -> float:
    each_db = [cv2.PSNR(method(scene.speckled).astype(np.float32), scene.truth, 255) for scene in scenes]
    return float(np.minimum(each_db, HIGHEST_PSNR_DB).mean())


def _changes_kept(method: CineMethod, cines: Sequence[SimulatedCine]) -> float:
    """The share that shows at once of what comes, moves or goes in the last frame of each cine."""
    shown = due = 0.0
    for cine in cines:
        *_, before, now = method(cine.speckled[:CINE_FRAMES])
        change = cine.truth[CINE_FRAMES - 1].astype(np.float32) - cine.truth[CINE_FRAMES - 2]
        shown += float(np.sum((now.astype(np.float32) - before) * change))
        due += float(np.sum(change**2))
    return shown / due


def in_its_box(shot: MaskedFrame) -> tuple[Pixels, Pixels]:
    """As an engine gets it."""
    return without_graphics(shot.grey[shot.mask.box.slices], shot.mask.graphics), shot.mask.tissue > 0


class Judge:
    def __init__(self, held_aside: Sequence[MaskedFrame], measured: Measurements) -> None:
        self._windows = speckle_windows(held_aside)
        self._measured = measured
        # No scanner can show a lesion smaller than its own grain.
        grain_px = np.mean([np.sqrt(each.axial_px * each.lateral_px) for each in measured.grain] or USUAL_GRAIN_PX)
        scale = float(np.clip(grain_px / USUAL_GRAIN_PX, 1, LARGEST_TARGET_SCALE))
        images = map(in_its_box, held_aside[:: math.ceil(len(held_aside) / REAL_FRAMES)])
        self.cases = [
            Case(image, None, even_patches(image, tissue), seed, tissue=tissue, target_scale=scale)
            for seed, (image, tissue) in enumerate(images)
        ]

    def is_able(self) -> bool:
        return bool(self._windows) and sum(len(case.patches) for case in self.cases) >= FEWEST_PATCHES

    def prepare(self) -> None:
        """Before any `marks`."""
        twin = fit_twin(self._windows, self._measured, seed=1)
        rng = np.random.default_rng(5)
        self._scenes = [twin.scene(rng) for _ in range(SCENES)]
        self._control = Control(self.cases)
        self._uniform = [twin.uniform(rng).speckled for _ in range(UNIFORM_SCENES)]
        self._cines = [simulate_cine(rng, twin.scene, CINE_FRAMES, CINE_EVENTS) for _ in range(CINES)]

    def marks(self, method: Method, cine_method: CineMethod) -> Marks:
        score = self._control.beside(measure("", method, self.cases))
        transplants = list(map(_transplanted, cycle(self._scenes), self._windows[::2]))
        spots = sum(false_spots(each.astype(np.float32), method(each).astype(np.float32)) for each in self._uniform)
        return Marks(
            simulated_psnr_db=_psnr_db(method, self._scenes),
            transplant_psnr_db=_psnr_db(method, transplants),
            detail_kept=score.mean("detail_kept"),
            detail_over_blur=score.detail_over_blur or 0,
            mean_shift=score.mean("mean_shift"),
            layers_kept=score.mean("layers_kept") if "layers_kept" in score.figures else None,
            false_spots=spots,
            gaps_kept=score.mean("gaps_kept"),
            changes_kept=_changes_kept(cine_method, self._cines),
        )


def compare(before: Marks, after: Marks) -> list[Test]:
    """An adapted network must pass them all."""

    def test(field: str, name: str, objection: str, change: float, higher_is_better: bool = True) -> Test:
        was = getattr(before, field)
        return Test(name, objection, was, getattr(after, field), was + change, higher_is_better)

    fades = "it keeps less of small targets put into them"
    shift_room = max(MOST_SHIFT_GAINED * before.mean_shift, MOST_SHIFT - before.mean_shift)
    gains_little = f"it gains under {LEAST_GAIN_DB} dB on a simulation of the frames held aside"
    tests = [
        test("simulated_psnr_db", "PSNR on a simulation fitted to them, dB", gains_little, LEAST_GAIN_DB),
        test("transplant_psnr_db", "PSNR with their own speckle, dB", "it does worse on their real speckle", 0),
        test("detail_kept", "Contrast of inserted targets kept", fades, -MOST_CONTRAST_LOST),
        test("detail_over_blur", "The same, over a matched blur", fades, -MOST_LOST_OVER_BLUR),
        test("gaps_kept", "Gaps between close reflectors kept", "it merges close reflectors", -MOST_GAPS_LOST),
        test("changes_kept", "Changes in a cine that show at once", "it lags in cines", -MOST_LAG_GAINED),
        test("false_spots", "False spots in uniform material", "it invents more spots", MOST_SPOTS_GAINED, False),
        test("mean_shift", "Shift of the mean grey", "it changes their brightness", shift_room, False),
    ]
    if before.layers_kept is not None:
        tests.append(test("layers_kept", "Contrast of layers kept", "it fades their layers", -MOST_LAYERS_LOST))
    return tests


def objection(tests: Sequence[Test]) -> str | None:
    return next((test.objection for test in tests if not test.passed), None)
