"""Where in a scan to measure. Smoothing is a gain in even tissue, and a loss in layers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...engines.pixels.arrays import Pixels
from ...stream.simulation.fields import blur
from ..data.speckle_statistics import TISSUE_SCALE_PX, WINDOW, even_windows, layering

Patch = tuple[slice, slice]
PATCHES = 4  # of each kind, in one scan
FEWEST_PATCHES = 6  # in all scans: with fewer, the figures are largely chance
INSET_PX = 8
LEAST_LAYERING, FAINTEST_LAYERS = 0.45, 6.0  # the second in grey levels


class Layers(NamedTuple):
    patch: Patch
    turn: float  # their slope, in radians


def _inside(top: int, left: int) -> Patch:
    return np.s_[top + INSET_PX : top + WINDOW - INSET_PX, left + INSET_PX : left + WINDOW - INSET_PX]


def _apart(corners: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The first few windows that do not overlap."""
    taken: list[tuple[int, int]] = []
    for top, left in corners:
        if len(taken) < PATCHES and all(max(abs(top - y), abs(left - x)) >= WINDOW for y, x in taken):
            taken.append((top, left))
            yield top, left


def even_patches(image: Pixels, tissue: Pixels | None = None) -> list[Patch]:
    """Mid-grey, so that there is room for a dark target."""
    windows = (each for each in even_windows(image, 200, tissue) if max(25, 2.5 * each.texture.std()) < each.grey < 190)
    return [_inside(*corner) for corner in _apart((each.top, each.left) for each in windows)]


def layered_patches(image: Pixels, tissue: Pixels | None = None) -> list[Layers]:
    grey = image.astype(np.float32)
    texture, found = grey - blur(grey, TISSUE_SCALE_PX, TISSUE_SCALE_PX), {}
    for top in range(0, len(image) - WINDOW + 1, WINDOW // 2):
        for left in range(0, image.shape[1] - WINDOW + 1, WINDOW // 2):
            box = np.s_[top : top + WINDOW, left : left + WINDOW]
            if texture[box].std() > FAINTEST_LAYERS and (tissue is None or tissue[box].all()):
                found[top, left] = layering(texture[box])
    best = sorted((corner for corner in found if found[corner][0] > LEAST_LAYERING), key=found.__getitem__)[::-1]
    return [Layers(_inside(*corner), found[corner][1]) for corner in _apart(best)]
