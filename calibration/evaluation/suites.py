"""The sets of cases: simulated phantoms, the papers' noise on real scans, and real scans as they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import zip_longest

import cv2
import numpy as np
from numpy.random import Generator

from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.anatomy import Tissue, random_tissue
from ...stream.simulation.probe import Probe
from ...stream.simulation.scanner import Processing, scan
from ..data import protocols
from ..data.scans import grey
from .archive import Place
from .blanking import showable
from .cases import Case, Layout
from .patches import even_patches

SIDE_PX = 320
SEED = 77  # no shipped recipe draws from this stream
ROOT_NOISE_SIGMA = 2.0
DARKEST_LIT = 10  # grey levels


@dataclass(frozen=True)
class Suite:
    name: str
    cases: list[Case]


def bench_scanner(rng: Generator) -> tuple[Probe, Processing]:
    axial_px = rng.uniform(0.9, 1.6)
    probe = Probe(axial_px, axial_px * rng.uniform(1.5, 2.5), looks=int(rng.choice([1, 1, 3])))
    return probe, Processing(rng.uniform(50, 65), 0.5, rng.uniform(1, 1.3), rng.uniform(0.3, 0.7))


def _test_object(rng: Generator, seed: int) -> Case:
    """Even tissue with a faint lesion, three wires and a step."""
    tissue = Tissue.even(SIDE_PX, SIDE_PX)
    rows, columns = np.indices((SIDE_PX, SIDE_PX))
    radius = np.hypot(rows - 64, columns - 64)  # from the lesion's centre
    points = [(40, 170), (64, 220), (88, 270)]
    tissue.scatter_db[radius < 28] = -6
    tissue.scatter_db[224:, SIDE_PX // 2 :] = -12
    for point in points:
        tissue.mirror[point] = 500
    scene = scan(rng, tissue, *bench_scanner(rng))
    layout = Layout(
        lesion=radius < 22,
        around_lesion=(radius > 34) & (radius < 46),
        points=points,
        edge=np.s_[240:312, SIDE_PX // 2 - 28 : SIDE_PX // 2 + 28],
    )
    patches = [np.s_[140:188, left : left + 48] for left in (24, 98, 172, 246)]
    return Case(scene.speckled, scene.truth, patches, seed, layout)


def _uniform(rng: Generator, seed: int) -> Case:
    """Raw speckle of one look, whose rare dark dots are the easiest to take for findings."""
    probe, processing = bench_scanner(rng)
    scene = scan(rng, Tissue.even(SIDE_PX, SIDE_PX), replace(probe, looks=1), Processing(processing.range_db))
    return Case(scene.speckled, scene.truth, even_patches(scene.speckled), seed, is_uniform=True)


def phantoms(count: int) -> list[Suite]:
    rng = np.random.default_rng(SEED)
    scenes = [scan(rng, random_tissue(rng, SIDE_PX, SIDE_PX), *bench_scanner(rng)) for _ in range(count)]
    anatomy = [
        Case(scene.speckled, scene.truth, even_patches(scene.speckled), seed) for seed, scene in enumerate(scenes)
    ]
    return [
        Suite("simulated anatomy", anatomy),
        Suite("test object", [_test_object(rng, seed) for seed in range(count)]),
        Suite("uniform material", [_uniform(rng, seed) for seed in range(count)]),
    ]


@cache
def tissue_finder() -> Callable[[Pixels], Pixels]:
    """One for all that is measured, whichever engines are compared."""
    return Despeckler().tissue


def real(scans: Sequence[Pixels]) -> list[Suite]:
    """The scans may be in colour, by which the masks tell Doppler from tissue."""
    cases = []
    for seed, scan_in_colour in enumerate(scans):
        image = grey(scan_in_colour)
        tissue = tissue_finder()(scan_in_colour)
        cases.append(Case(image, None, even_patches(image, tissue), seed, tissue=tissue))
    if not any(case.gives_figures for case in cases):
        raise UnspeckleError("no scan has speckled tissue to measure in; give B-mode scans")
    return [Suite("real scans", cases)]


def _noised(name: str, images: Sequence[Floats], add_noise: Callable[[Generator, Floats], Floats]) -> Suite:
    rng = np.random.default_rng(SEED)
    cases = []
    for seed, image in enumerate(images):
        clean, noisy = (np.rint(255 * each).astype(np.uint8) for each in (image, add_noise(rng, image)))
        middle = slice(len(image) // 2 - 24, len(image) // 2 + 24)
        patches = even_patches(clean)
        if not patches and clean[middle, middle].mean() > DARKEST_LIT:
            patches = [(middle, middle)]  # so that there is a blur to match
        cases.append(Case(noisy, 255 * image, patches, seed))
    return Suite(name, cases)


def _paper_suites(protocol: str, scans: Sequence[Pixels]) -> list[Suite]:
    side_px = protocols.DDPM_SIDE_PX if protocol == "ddpm" else protocols.PRSSD_SIDE_PX
    images = [protocols.resized(each, side_px) for each in scans]
    noises: dict[str, Callable[[Generator, Floats], Floats]]
    if protocol == "prssd":
        depths = {level: protocols.rayleigh_depth(images, level) for level in protocols.PRSSD_LEVELS_DB}
        noises = {
            f"PR-SSD-Net, {level:.2f} dB": partial(protocols.with_rayleigh_noise, depth=depth)
            for level, depth in depths.items()
        }
    elif protocol == "hybrid":
        noises = {
            f"hybrid, variance {variance}": partial(protocols.with_uniform_noise, variance=variance)
            for variance in protocols.HYBRID_VARIANCES
        }
    elif protocol == "mlnlm":
        noises = {
            f"maximum likelihood, σ {ROOT_NOISE_SIGMA:g}": partial(protocols.with_root_noise, sigma=ROOT_NOISE_SIGMA)
        }
    else:
        noises = {"conditional DDPM": protocols.with_mixed_noise}
    return [_noised(name, images, noise) for name, noise in noises.items()]


def _with_paper_noise(protocol: str, scans: Sequence[Pixels]) -> list[Suite]:
    """The papers score whole screens, but a report must not show their lettering."""
    images = [grey(each) for each in scans]
    suites = _paper_suites(protocol, images)
    size = suites[0].cases[0].image.shape
    visible = map(showable, images, map(tissue_finder(), scans))
    masks = [cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.99 for each in visible]
    return [
        Suite(suite.name, [replace(case, visible=mask) for case, mask in zip(suite.cases, masks, strict=True)])
        for suite in suites
    ]


def on_scans(protocol: str, scans: Sequence[Pixels], places: Sequence[Place] = ()) -> list[Suite]:
    suites = real(scans) if protocol == "real" else _with_paper_noise(protocol, scans)
    return [
        Suite(suite.name, [replace(case, place=place) for case, place in zip_longest(suite.cases, places)])
        for suite in suites
    ]
