"""Follows a cine's screen: when to search it again, and which layout holds meanwhile."""

import copy
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Self

from ..compute.background import finished, in_background
from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .cells import LayoutNetwork
from .changes import ChangeWatcher
from .layout import ScreenLayout, with_tint_of
from .regions import Box, DeclaredRegion, Region
from .search import Search

# A routine search may run in the background. It counts from this many frames later, however soon it ends, so that
# the pixels do not depend on timing.
ROUTINE_DELAY_FRAMES = 2


class LayoutTracker:
    """For one cine at one frame size. For each frame, call `follow` and then `search_if_due`."""

    def __init__(self, size: tuple[int, ...], region: Region, declared: Sequence[DeclaredRegion]) -> None:
        self._changes = ChangeWatcher()
        self._search = Search(size, region, declared)
        self._routine: Future[ScreenLayout | None] | None = None
        self._layout: ScreenLayout | None = None
        self.is_newly_searched = False  # this frame is the first with the result of a search

    @property
    def is_cut(self) -> bool:
        """This frame is unlike the one before it."""
        return self._changes.is_cut

    @property
    def strips(self) -> tuple[Box, ...]:
        """By the latest search, even if its layout does not count yet."""
        return self._search.strips

    def follow(self, frame: Pixels, bits: int, network: LayoutNetwork) -> ScreenLayout | None:
        """This frame's layout. None if there is no tissue."""
        self._changes.follow(frame, bits)
        is_urgent = self._changes.search_is_urgent
        self.is_newly_searched = False
        if self._routine and (is_urgent or self._changes.frames_since_search >= ROUTINE_DELAY_FRAMES):
            routine, self._routine = self._routine, None
            self._adopt(routine.result())
        if is_urgent:
            self._adopt(self._search.run(eight_bit(frame, bits), network, self._changes.start_search()))
        elif self._layout:
            self._layout = with_tint_of(frame, bits, self._layout)
        return self._layout

    def search_if_due(self, frame: Pixels, bits: int, network: LayoutNetwork, *, in_parallel: bool) -> None:
        if not self._changes.search_is_routine:
            return
        occasion = self._changes.start_search()

        def search() -> ScreenLayout | None:
            return self._search.run(eight_bit(frame, bits), network, occasion)

        self._routine = in_background(search, "search") if in_parallel else finished(search())

    def copy(self) -> Self:
        other = copy.copy(self)
        other._routine = finished(self._routine.result()) if self._routine else None  # which waits for it
        other._changes = copy.deepcopy(self._changes)
        other._search = copy.deepcopy(self._search)
        return other

    def _adopt(self, layout: ScreenLayout | None) -> None:
        self._changes.searched(layout.area if layout else None)
        self._layout = layout
        self.is_newly_searched = True
