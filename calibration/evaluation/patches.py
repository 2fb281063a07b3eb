"""Where in a scan to measure. Smoothing is a gain in even tissue, and a loss in layers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ...engines.pixels.arrays import Pixels
from ...stream.simulation.fields import blur
from ..data.speckle_statistics import TISSUE_SCALE_PX, WINDOW, Window, even_windows, layering
from .metrics import FINE_SCALE_PX, blur_within, fine_texture

Patch = tuple[slice, slice]
PATCHES = 4  # of each kind, in one scan
FEWEST_PATCHES = 6  # in all scans: with fewer, the figures are largely chance
INSET_PX = 8
LEAST_LAYERING = 0.45
FAINTEST_LAYERS = 6.0  # grey levels, as are the next two
DARKEST_PATCH, BRIGHTEST_PATCH = 25, 190
DEVIATIONS_ABOVE_BLACK = 2.5  # of the patch's own speckle
WINDOWS_TRIED = 200
DARKEST_TISSUE, BRIGHTEST_TISSUE = 15, 220  # grey levels, as is the next
FAINTEST_SPECKLE = 0.8
FEWEST_SPECKLED_PX = 400
RIM_PX = 6  # of the tissue, where its edge would pass for texture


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


def _has_room_for_targets(window: Window) -> bool:
    """It is mid-grey, so that neither a dark target nor a bright one is clipped."""
    darkest = max(DARKEST_PATCH, DEVIATIONS_ABOVE_BLACK * float(window.texture.std()))
    return darkest < window.grey < BRIGHTEST_PATCH


def even_patches(image: Pixels, tissue: Pixels | None = None) -> list[Patch]:
    windows = filter(_has_room_for_targets, even_windows(image, WINDOWS_TRIED, tissue))
    return [_inside(*corner) for corner in _apart((each.top, each.left) for each in windows)]


def layered_patches(image: Pixels, tissue: Pixels | None = None) -> list[Layers]:
    grey = image.astype(np.float32)
    # The level is that of the tissue alone, or a graphic beside a window would pass for a layer in it.
    weight = np.ones_like(grey) if tissue is None else tissue.astype(np.float32)
    texture = grey - blur_within(grey, weight, TISSUE_SCALE_PX)
    found = {}  # the likeness and the slope of the layers, by each window's corner
    for top in range(0, len(image) - WINDOW + 1, WINDOW // 2):
        for left in range(0, image.shape[1] - WINDOW + 1, WINDOW // 2):
            box = np.s_[top : top + WINDOW, left : left + WINDOW]
            if texture[box].std() > FAINTEST_LAYERS and weight[box].all():
                found[top, left] = layering(texture[box])
    layered = [corner for corner, (likeness, _) in found.items() if likeness > LEAST_LAYERING]
    best = sorted(layered, key=lambda corner: found[corner])[::-1]
    return [Layers(_inside(*corner), found[corner][1]) for corner in _apart(best)]


def speckled_tissue(image: Pixels, tissue: Pixels) -> Pixels:
    """All that has texture and is neither black nor white, whether it is even or not. A scrap counts as none."""
    grey = image.astype(np.float32)
    level = blur(grey, FINE_SCALE_PX, FINE_SCALE_PX)
    spread = blur(abs(fine_texture(grey)), FINE_SCALE_PX, FINE_SCALE_PX)
    inner = cv2.erode(tissue.astype(np.uint8), np.ones((2 * RIM_PX + 1, 2 * RIM_PX + 1), np.uint8)) > 0
    speckled = inner & (level > DARKEST_TISSUE) & (level < BRIGHTEST_TISSUE) & (spread > FAINTEST_SPECKLE)
    return speckled if np.count_nonzero(speckled) >= FEWEST_SPECKLED_PX else np.zeros_like(speckled)
