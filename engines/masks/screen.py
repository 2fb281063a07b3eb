"""Follows a cine's screen: when to search it again, and whether what was found still fits."""

import copy
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Self

import cv2
import numpy as np

from ..compute.background import finished, in_background
from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .changes import ChangeWatcher
from .overlays import OverlayNetwork, OverlayTracker
from .panels import with_panels_spared
from .plan import Counts, Plan, Reading
from .reading import read_frame
from .regions import DeclaredRegion, Region
from .search import Found, Search
from .strips import StripNetwork

NEW_PANEL_PX = 96  # so much more plain grey amid the speckle is a panel, or the area has shrunk
NEW_TINT_SHARE = 0.1  # if so much more of the area is coloured, the tint may have changed
ROUTINE_DELAY_FRAMES = 2  # a routine search runs aside, and counts from so much later, however soon it ends


class ScreenReader:
    """For one cine at one size. For each frame: `follow`, then `read` or a GPU's masks and `holds`, then `rest`."""

    def __init__(self, size: tuple[int, ...], region: Region, declared: Sequence[DeclaredRegion]) -> None:
        self._changes, self._search = ChangeWatcher(), Search(size, region, declared)
        self._routine: Future[Found] | None = None
        self._overlays: OverlayTracker | None = None
        self._plain_px = 0  # when the area was found
        self._most_coloured_px, self._is_new_tint = np.inf, False
        self.plan: Plan | None = None  # None if there is no tissue
        self.searched = False  # the plan is new with this frame

    @property
    def is_cut(self) -> bool:
        """This frame is unlike the one before it."""
        return self._changes.is_cut

    def follow(self, stored: Pixels, bits: int, strips: StripNetwork) -> None:
        is_urgent, self.searched = self._changes.search_is_urgent(stored, bits), False
        if self._routine and (is_urgent or self._changes.frames_since_search >= ROUTINE_DELAY_FRAMES):
            routine, self._routine = self._routine, None
            self._adopt(routine.result())
        if is_urgent:
            self._adopt(self._search.run(eight_bit(stored, bits), strips, self._changes.start_search()))
            self._most_coloured_px = np.inf
        if self.plan and self.plan.spares_graphics and (stored.ndim == 3) != bool(self.plan.tint):
            self._find_tint(stored, bits)
        if self.plan and (area := with_panels_spared(self.plan.area, stored, bits)) is not self.plan.area:
            self.plan = replace(self.plan, area=area)

    def after_frame(self, stored: Pixels, bits: int, strips: StripNetwork, *, aside: bool) -> None:
        """Once the frame is done with."""
        if self._changes.search_is_routine:
            frames_since = self._changes.start_search()

            def search() -> Found:
                return self._search.run(eight_bit(stored, bits), strips, frames_since)

            self._routine = in_background(search, "search") if aside else finished(search())

    def read(self, stored: Pixels, bits: int, network: OverlayNetwork) -> Reading:
        """On the CPU."""
        while True:
            assert self.plan
            self._overlays = self._overlays or OverlayTracker(self.plan.area.box.height, self.plan.area.box.width)
            find_graphics = partial(self._overlays.follow, network=network, everywhere=self.is_cut)
            if self.holds((reading := read_frame(self.plan, stored, bits, find_graphics)).counts, stored, bits):
                return reading

    def forget_graphics(self) -> None:
        """They are being followed elsewhere."""
        self._overlays = None

    def holds(self, counts: Counts, stored: Pixels, bits: int) -> bool:
        """If the plan does not fit this frame, it is mended, and the frame's masks must be made again."""
        assert self.plan
        area = self.plan.area
        if counts.plain_px > 2 * self._plain_px + NEW_PANEL_PX and area.solid is not None and area.speckled is not None:
            area = replace(area, solid=area.solid & ~area.speckled, speckled=np.zeros_like(area.speckled))
            self.plan = replace(self.plan, area=area)
            return False
        if counts.coloured_px > self._most_coloured_px:
            self._find_tint(stored, bits)
            return False
        if self._is_new_tint:
            limit = counts.coloured_px + NEW_TINT_SHARE * cv2.countNonZero(area.inside)
            self._most_coloured_px, self._is_new_tint = min(self._most_coloured_px, limit), False
        return True

    def _find_tint(self, stored: Pixels, bits: int) -> None:
        assert self.plan
        self.plan = self._search.plan_for(self.plan.area, eight_bit(stored, bits))
        self._most_coloured_px, self._is_new_tint = np.inf, True

    def _adopt(self, found: Found) -> None:
        if not (self.plan and found.plan and self.plan.area.box == found.plan.area.box):
            self._overlays = None
        self._changes.searched(found.cells)
        self.plan, self._plain_px, self.searched, self._is_new_tint = found.plan, found.plain_px, True, True

    def copy(self) -> Self:
        found, twin = self._routine and self._routine.result(), copy.copy(self)
        twin._changes, twin._search, twin._overlays = copy.deepcopy((self._changes, self._search, self._overlays))
        twin._routine = finished(found) if found else None
        return twin
