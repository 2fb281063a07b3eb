"""Decides whether an adapted network is better, from frames that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import cv2
import numpy as np

from ...engines.arrays import Pixels
from ...engines.scanner import Measurements
from ...stream.simulation.scanner import Processing, Scan
from ..evaluation.cases import Case, even_patches
from ..evaluation.peers import Method
from ..evaluation.scoring import Control, measure
from ..scenes import faded
from ..speckle_statistics import WINDOW, Window
from .footage import Shot
from .measuring import speckle_windows
from .twin import fit_twin

SCENES, REAL_FRAMES = 24, 8
LEAST_GAIN_DB = 0.2
MOST_DETAIL_LOST, LEAST_DETAIL_KEPT, MOST_SHIFT = 0.02, 0.7, 1.0


@dataclass(frozen=True)
class Marks:
    simulated_psnr_db: float
    transplant_psnr_db: float
    speckle_left: float
    detail_kept: float
    detail_over_blur: float
    mean_shift: float


def _transplanted(scene: Scan, window: Window) -> Scan:
    """Real speckle, as it is, on known anatomy."""
    middle = np.s_[WINDOW : 2 * WINDOW, WINDOW : 2 * WINDOW]
    return Scan(
        Processing().store(scene.truth[middle] + faded(window.texture, scene.truth[middle])), scene.truth[middle]
    )


def _psnr_db(method: Method, scenes: Sequence[Scan]) -> float:
    return float(
        np.mean([min(cv2.PSNR(method(each.speckled).astype(np.float32), each.truth, 255), 60) for each in scenes])
    )


def in_its_box(shot: Shot) -> tuple[Pixels, Pixels]:
    tissue = shot.mask.tissue > 0
    return shot.grey[shot.mask.box.slices] * tissue, tissue


class Judge:
    def __init__(self, held_aside: Sequence[Shot], measured: Measurements) -> None:
        self._windows, self._measured = speckle_windows(held_aside), measured
        images = map(in_its_box, held_aside[:: -(-len(held_aside) // REAL_FRAMES)])
        self.cases = [
            Case(image, None, even_patches(image, tissue), seed, tissue=tissue)
            for seed, (image, tissue) in enumerate(images)
        ]

    def is_able(self) -> bool:
        return bool(self._windows) and any(case.patches for case in self.cases)

    @cached_property
    def _scenes(self) -> list[Scan]:
        twin, rng = fit_twin(self._windows, self._measured, seed=1), np.random.default_rng(5)
        return [twin.scene(rng) for _ in range(SCENES)]

    def marks(self, method: Method) -> Marks:
        score = Control(self.cases).beside(measure("", method, self.cases)[0])
        return Marks(
            _psnr_db(method, self._scenes),
            _psnr_db(method, [*map(_transplanted, cycle(self._scenes), self._windows)]),
            score.mean("speckle_left"),
            score.mean("detail_kept"),
            score.detail_over_blur or 0,
            score.mean("mean_shift"),
        )


def objection(before: Marks, after: Marks) -> str | None:
    """Why the adapted network should not be kept, if it should not."""
    if not after.simulated_psnr_db >= before.simulated_psnr_db + LEAST_GAIN_DB:
        return f"it gains under {LEAST_GAIN_DB} dB on a simulation of the frames held aside"
    if after.transplant_psnr_db < before.transplant_psnr_db:
        return "it does worse on their real speckle"
    if after.detail_over_blur < before.detail_over_blur - MOST_DETAIL_LOST or after.detail_kept < min(
        before.detail_kept, LEAST_DETAIL_KEPT
    ):
        return "it keeps less of small targets put into them"
    if after.mean_shift > max(before.mean_shift, MOST_SHIFT):
        return "it changes their brightness"
    return None
