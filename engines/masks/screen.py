"""Follows a cine's screen: when to search it again, and which layout holds meanwhile."""

import copy
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Self

import cv2

from ..compute.background import finished, in_background
from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .changes import ChangeWatcher
from .colour import Tint
from .layout import ScreenLayout, with_tint_of
from .mask import Counts
from .panels import with_panels_spared
from .regions import DeclaredRegion, Region
from .search import Found, Search
from .strips import StripNetwork

NEW_TINT_SHARE = 0.1  # if so much more of the area is coloured, the tint may have changed
# A routine search may run in the background. It counts from this many frames later, however soon it ends, so that
# the pixels do not depend on timing.
ROUTINE_DELAY_FRAMES = 2


class LayoutTracker:
    """For one cine at one frame size. For each frame, call `follow`, `keep` and `search_if_due`, in this order."""

    def __init__(self, size: tuple[int, ...], region: Region, declared: Sequence[DeclaredRegion]) -> None:
        self._changes = ChangeWatcher()
        self._search = Search(size, region, declared)
        self._routine: Future[Found] | None = None
        self._layout: ScreenLayout | None = None
        self._counted_tint: Tint | None = None  # the last one under which a frame's coloured pixels were counted
        self.is_newly_searched = False  # this frame is the first with the result of a search

    @property
    def is_cut(self) -> bool:
        """This frame is unlike the one before it."""
        return self._changes.is_cut

    def follow(self, frame: Pixels, bits: int, strips: StripNetwork) -> ScreenLayout | None:
        """The layout to try on this frame. None if there is no tissue."""
        self._changes.follow(frame, bits)
        is_urgent = self._changes.search_is_urgent
        self.is_newly_searched = False
        if self._routine and (is_urgent or self._changes.frames_since_search >= ROUTINE_DELAY_FRAMES):
            self._adopt_routine_search(self._routine)
        if is_urgent:
            self._adopt(self._search.run(eight_bit(frame, bits), strips, self._changes.start_search()))
        if (layout := self._layout) is None:
            return None
        if layout.spares_graphics and (frame.ndim == 3) != (layout.tint is not None):
            layout = with_tint_of(frame, bits, layout)  # the feed has changed between grey and colour
        self._layout = replace(layout, area=with_panels_spared(layout.area, frame, bits))
        return self._layout

    def keep(self, layout: ScreenLayout, counts: Counts) -> None:
        """Takes the layout that has fitted the frame, which may have been mended, for the frames to come."""
        if layout.tint is not self._counted_tint:
            limit = counts.coloured_px + NEW_TINT_SHARE * cv2.countNonZero(layout.area.inside)
            layout = replace(layout, most_coloured_px=min(layout.most_coloured_px, limit))
            self._counted_tint = layout.tint
        self._layout = layout

    def search_if_due(self, frame: Pixels, bits: int, strips: StripNetwork, *, in_parallel: bool) -> None:
        if not self._changes.search_is_routine:
            return
        frames_since = self._changes.start_search()

        def search() -> Found:
            return self._search.run(eight_bit(frame, bits), strips, frames_since)

        self._routine = in_background(search, "search") if in_parallel else finished(search())

    def copy(self) -> Self:
        other = copy.copy(self)
        other._routine = finished(self._routine.result()) if self._routine else None  # which waits for it
        other._changes = copy.deepcopy(self._changes)
        other._search = copy.deepcopy(self._search)
        return other

    def _adopt_routine_search(self, routine: Future[Found]) -> None:
        """It has looked at an earlier frame, so the limit on colour stays: the tint may have changed since."""
        self._routine = None
        before = self._layout
        self._adopt(routine.result())
        if before and self._layout:
            self._layout = replace(self._layout, most_coloured_px=before.most_coloured_px)

    def _adopt(self, found: Found) -> None:
        self._changes.searched(found.cells)
        self._layout = found.layout
        self.is_newly_searched = True
