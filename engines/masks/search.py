"""Looks over a whole screen for its strips, its image area and its tint. That is done only now and then."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.luma import luma_of
from .area import CELL, AreaFinder, as_pixels
from .framing import Framing
from .layout import Area, ScreenLayout, with_tint_of
from .reading import without_background
from .regions import Box, DeclaredRegion, Region
from .strips import StripNetwork, StripTracker

SMALLEST_SCREEN_PX = 48  # anything smaller is a patch of tissue
WHOLE_SCREEN_SHARE = 0.8  # a declared region that takes so much of the screen says nothing about what is on it
# Speckle has some runs of one grey by chance. They may double, and grow by this much, before they count as a panel.
NEW_PANEL_PX = 96


class Found(NamedTuple):
    layout: ScreenLayout | None  # None if there is no tissue
    cells: Pixels  # true in the image area


class Search:
    """For one cine at one frame size."""

    def __init__(self, size: tuple[int, ...], region: Region, declared: Sequence[DeclaredRegion]) -> None:
        height, width = size
        self._spares_graphics = region.spares_graphics
        self._declared_strips = [each.box.within(width, height) for each in declared if not each.is_tissue]
        tissue = (each.box.within(width, height) for each in declared if each.is_tissue)
        self._declared_tissue = [box for box in tissue if box.area < WHOLE_SCREEN_SHARE * width * height]
        is_patch = min(size) < SMALLEST_SCREEN_PX and not self._declared_strips
        self._given = Area.given(region.on_frame(width, height)) if is_patch or not region.is_automatic else None
        self._strips = StripTracker()
        self._finder = AreaFinder(declared)
        self._framing = Framing(width, height)

    def run(self, frame: Pixels, network: StripNetwork, frames_since: int) -> Found:
        """The frame has 8 bits."""
        if self._given:
            area = self._given if self._given.box.area else None
            cells = _cells_of(self._given.box, frame)
        else:
            area, cells = self._find_area(luma_of(frame), network, frames_since)
        if area is None:
            return Found(None, cells)
        plain_px = 0 if self._given else without_background(area, luma_of(frame[area.box.slices]))[1]
        layout = ScreenLayout(area, spares_graphics=self._spares_graphics, most_plain_px=2 * plain_px + NEW_PANEL_PX)
        return Found(with_tint_of(frame, 8, layout), cells)

    def _find_area(self, luma: Pixels, network: StripNetwork, frames_since: int) -> tuple[Area | None, Pixels]:
        guessed = self._strips.find(luma, network, frames_since)
        strips = self._declared_strips + [strip for strip in guessed if not self._is_declared_tissue(strip)]
        cells, speckled, smooth = self._finder.find(luma, strips, frames_since)
        if not cells.any():
            return None, cells
        height, width = luma.shape
        needed = Box(*(CELL * side for side in cv2.boundingRect(cells.astype(np.uint8))))
        box = self._framing.around(needed.within(width, height), frames_since)
        inside = as_pixels(cells, box)
        for strip in strips:  # to the pixel, where the cells are coarse
            inside[_part_in(box, strip).slices] = 0
        area = Area(
            box,
            inside,
            speckled=as_pixels(speckled, box),
            solid=as_pixels(speckled | smooth, box),
            smooth_cells=(cells & smooth).view(np.uint8),
        )
        return area, cells

    def _is_declared_tissue(self, strip: Box) -> bool:
        return any(_part_in(box, strip).area > box.area / 2 for box in self._declared_tissue)


def _part_in(box: Box, other: Box) -> Box:
    """The part of `other` that lies in the box, measured from the box's corner."""
    return other._replace(x=other.x - box.x, y=other.y - box.y).within(box.width, box.height)


def _cells_of(box: Box, frame: Pixels) -> Pixels:
    touched = np.zeros([math.ceil(side / CELL) for side in frame.shape[:2]], bool)
    bottom, right = math.ceil((box.y + box.height) / CELL), math.ceil((box.x + box.width) / CELL)
    touched[box.y // CELL : bottom, box.x // CELL : right] = True
    return touched
