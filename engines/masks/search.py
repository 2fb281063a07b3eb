"""Looks over a whole screen for its strips, its image area and its tint. That is done only now and then."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from .area import CELL, AreaFinder, as_pixels
from .colour import Tint
from .framing import Framing
from .plan import Area, Plan, luma_of
from .reading import without_background
from .regions import Box, DeclaredRegion, Region
from .strips import StripNetwork, StripTracker

SMALLEST_SCREEN_PX = 48  # anything smaller is a patch of tissue


class Found(NamedTuple):
    plan: Plan | None  # None if there is no tissue
    cells: Pixels  # of the area
    plain_px: int = 0


class Search:
    """For one cine at one frame size."""

    def __init__(self, size: tuple[int, ...], region: Region, declared: Sequence[DeclaredRegion]) -> None:
        height, width = size
        self._spares_graphics = region.spares_graphics
        self._declared_strips = [each.box.within(width, height) for each in declared if not each.is_tissue]
        # A region that is the whole screen says nothing about what is on it.
        tissue = (each.box.within(width, height) for each in declared if each.is_tissue)
        self._declared_tissue = [box for box in tissue if box.area < 0.8 * width * height]
        is_patch = min(size) < SMALLEST_SCREEN_PX and not self._declared_strips
        self._given = Area.given(region.on_frame(width, height)) if is_patch or not region.is_automatic else None
        self._strips, self._finder, self._framing = StripTracker(), AreaFinder(declared), Framing(width, height)

    def run(self, frame: Pixels, network: StripNetwork, frames_since: int) -> Found:
        """The frame has 8 bits."""
        if area := self._given:
            cells, (x, y, width, height) = np.zeros([-(-side // CELL) for side in frame.shape[:2]], bool), area.box
            cells[y // CELL : -(-(y + height) // CELL), x // CELL : -(-(x + width) // CELL)] = True
            return Found(self.plan_for(area, frame) if area.box.area else None, cells)
        luma = luma_of(frame)
        guessed = self._strips.find(luma, network, frames_since)
        strips = self._declared_strips + [strip for strip in guessed if not self._is_declared_tissue(strip)]
        cells, speckled, smooth = self._finder.find(luma, strips, frames_since)
        if not cells.any():
            return Found(None, cells)
        needed = Box(*(CELL * side for side in cv2.boundingRect(cells.astype(np.uint8)))).within(*luma.shape[::-1])
        box = self._framing.around(needed, frames_since)
        inside, watched, solid = (as_pixels(each, box) for each in (cells, speckled, speckled | smooth))
        area = Area(box, inside, watched, solid, smooth_cells=(cells & smooth).view(np.uint8))
        for strip in strips:  # to the pixel
            area.inside[strip._replace(x=strip.x - box.x, y=strip.y - box.y).within(*box[2:]).slices] = 0
        return Found(self.plan_for(area, frame), cells, without_background(area, luma_of(luma[box.slices]))[1])

    def _is_declared_tissue(self, strip: Box) -> bool:
        return any(
            strip._replace(x=strip.x - box.x, y=strip.y - box.y).within(*box[2:]).area > box.area / 2
            for box in self._declared_tissue
        )

    def plan_for(self, area: Area, frame: Pixels) -> Plan:
        has_tint = frame.ndim == 3 and self._spares_graphics
        where = area.inside if area.chosen is None else area.chosen
        return Plan(area, Tint(frame[area.box.slices], where) if has_tint else None, self._spares_graphics)
