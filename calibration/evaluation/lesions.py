"""How often a method erases a small cyst, or shows one where there is none."""

from functools import cache

import cv2
import msgspec
import numpy as np

from ...engines.pixels.arrays import Floats
from ...stream.simulation.anatomy import Tissue
from ...stream.simulation.scanner import Scan, scan
from .peers import Method
from .suites import SEED, SIDE_PX, bench_scanner

SPACING_PX = 64
RADIUS_PX = 5
CONTRAST_DB = -12.0
_REACH_PX = 16  # of the widest ring that is measured around a place
_CENTRES = np.s_[SPACING_PX // 2 :: SPACING_PX, SPACING_PX // 2 :: SPACING_PX]


class Lesions(msgspec.Struct, frozen=True):
    cysts: int
    erased: int  # left with under half their true contrast
    invented: int  # spots in as much even tissue that have over half of it
    halo_levels: float  # how much brighter than the truth the rim around a cyst is


def _disc_mean(image: Floats, inner_px: float, outer_px: float) -> Floats:
    distance = np.hypot(*np.ogrid[-_REACH_PX : _REACH_PX + 1, -_REACH_PX : _REACH_PX + 1])
    ring = ((distance >= inner_px) & (distance <= outer_px)).astype(np.float32)
    return np.asarray(cv2.filter2D(image.astype(np.float32), -1, ring / ring.sum()))


def _darkness(image: Floats) -> Floats:
    return _disc_mean(image, 2 * RADIUS_PX, 3 * RADIUS_PX) - _disc_mean(image, 0, RADIUS_PX - 1)


@cache
def _scene_pair(index: int) -> tuple[Scan, Scan]:
    """Even tissue with a grid of cysts, and without."""
    rng = np.random.default_rng([SEED, index])
    scanner = bench_scanner(rng)
    tissue = Tissue.even(SIDE_PX, SIDE_PX)
    even = scan(rng, tissue, *scanner)
    rows, columns = np.indices((SIDE_PX, SIDE_PX)) % SPACING_PX - SPACING_PX // 2
    tissue.scatter_db[np.hypot(rows, columns) <= RADIUS_PX] = CONTRAST_DB
    return scan(rng, tissue, *scanner), even


def count_lesions(method: Method, scenes: int) -> Lesions:
    cysts = erased = invented = 0
    halos = []
    for with_cysts, even in map(_scene_pair, range(scenes)):
        result = method(with_cysts.speckled)
        half = float(_darkness(with_cysts.truth)[_CENTRES].mean()) / 2
        seen = _darkness(result)[_CENTRES]
        cysts += seen.size
        erased += int((seen < half).sum())
        spots = _darkness(method(even.speckled))[_REACH_PX:-_REACH_PX, _REACH_PX:-_REACH_PX] > half
        invented += cv2.connectedComponents(spots.astype(np.uint8))[0] - 1
        halos.append(_disc_mean(result - with_cysts.truth, RADIUS_PX + 3, 2 * RADIUS_PX + 2)[_CENTRES].mean())
    return Lesions(cysts, erased, invented, round(float(np.mean(halos)), 2))
