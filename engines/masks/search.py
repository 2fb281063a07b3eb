"""Looks over a whole screen for its strips, its image area and its tint. That is done only now and then."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.luma import luma_of
from .area import has_shrunk, solid_cells, steadied, to_the_pixel
from .cells import GRID, Kind, LayoutNetwork
from .changes import Occasion
from .framing import Framing
from .layout import Area, ScreenLayout, with_tint_of
from .regions import Box, DeclaredRegion, Region
from .strips import StripTracker, settled, with_margin_in_pixels

SMALLEST_SCREEN_PX = 48  # anything smaller is a patch of tissue
WHOLE_SCREEN_SHARE = 0.8  # a declared region that takes so much of the screen says nothing about what is on it


class Search:
    """For one cine at one frame size."""

    def __init__(self, size: tuple[int, ...], region: Region, declared: Sequence[DeclaredRegion]) -> None:
        height, width = size
        self._spares_graphics = region.spares_graphics
        self._declared_strips = [each.box.within(width, height) for each in declared if not each.is_tissue]
        self._declared_tissue = _declared_tissue(declared, height, width)
        self._is_patch = min(size) < SMALLEST_SCREEN_PX
        self._given = None if region.is_automatic else Area.given(region.on_frame(width, height))
        self._strips = StripTracker()
        self.strips: tuple[Box, ...] = ()  # that were last found, also on a screen without tissue
        self._framing = Framing(width, height)
        self._cells = np.zeros((GRID, GRID), bool)  # the area that was last found
        self._inside: Pixels | None = None  # and its pixels

    def run(self, frame: Pixels, network: LayoutNetwork, occasion: Occasion) -> ScreenLayout | None:
        """The frame has 8 bits. None if it has no tissue."""
        area = self._given or self._find_area(frame, network, occasion)
        if area is None or not area.box.area:
            return None
        return with_tint_of(frame, 8, ScreenLayout(area, spares_graphics=self._spares_graphics))

    def _find_area(self, frame: Pixels, network: LayoutNetwork, occasion: Occasion) -> Area | None:
        strips: list[Box] = []
        if self._is_patch:
            inside: Pixels = np.full(frame.shape[:2], 255, np.uint8)
        else:
            inside, strips = self._read_screen(frame, network, occasion)
        self.strips = tuple(strips)
        for strip in strips + self._declared_strips:
            inside[strip.slices] = 0
        needed = Box(*cv2.boundingRect(inside))
        if not needed.area:
            return None
        box = self._framing.around(needed, occasion.frames_since)
        return Area(box, inside[box.slices].copy())

    def _read_screen(self, frame: Pixels, network: LayoutNetwork, occasion: Occasion) -> tuple[Pixels, list[Box]]:
        """255 in the image area, and the strips."""
        cells = network.read(frame)
        shares = cells.shares
        shares[Kind.B_MODE] += shares[Kind.STRIP] * self._declared_tissue
        shares[Kind.STRIP] *= ~self._declared_tissue
        settled_strip, b_mode = settled(cells)
        strips = self._strips.follow(shares[Kind.STRIP], settled_strip, occasion.frames_since)
        for strip in strips:
            b_mode[strip.slices] = 0
        if not (cells.has_grain & (b_mode > 0.5)).any():  # a blank screen or a test pattern, and not a picture of fluid
            b_mode[:] = 0
        if occasion.is_sudden and has_shrunk(self._cells, b_mode):
            self._cells, self._inside = np.zeros_like(self._cells), None
        luma = luma_of(frame)
        self._cells = solid_cells(b_mode, self._cells)
        inside = to_the_pixel(self._cells, b_mode, luma, self._inside)
        self._inside = inside if self._inside is None else steadied(inside, self._inside, luma)
        return self._inside.copy(), [with_margin_in_pixels(strip, *luma.shape) for strip in strips]


def _declared_tissue(declared: Sequence[DeclaredRegion], height: int, width: int) -> Pixels:
    """True in each cell where a file declares B-mode, so that there is no strip."""
    cells = np.zeros((GRID, GRID), bool)
    for box in (each.box.within(width, height) for each in declared if each.is_tissue):
        if box.area < WHOLE_SCREEN_SHARE * width * height:
            rows, columns = ((np.arange(GRID) + 0.5) * side / GRID for side in (height, width))
            cells |= np.outer(
                (rows >= box.y) & (rows < box.y + box.height), (columns >= box.x) & (columns < box.x + box.width)
            )
    return cells
