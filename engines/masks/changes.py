"""Tells from a few samples of each frame whether it is a cut, and when the image area must be looked for again."""

from typing import NamedTuple

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .layout import Area

CELL = 8  # pixels between samples
SEARCH_EVERY_FRAMES = 15
CUT_LEVELS = 14.0  # the mean change of the area's coarse picture
# Speckle must average out in that picture. So it has at most so many pixels each way, each of at least so many samples.
COARSE_SIDE, COARSE_SAMPLES = 12, 4
NEW_LEVELS, NEW_SHARE = 10, 0.005  # so much change, in so many cells beside the area, may be more tissue
FEWEST_NEW_CELLS = 4
# A trace that scrolls beside the area must not have it looked for in every frame. So a search that gains less than
# one cell in this many that changed was in vain, and the next needs this many times the change.
IN_VAIN_FACTOR = 4
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Occasion(NamedTuple):
    """What has happened since the last search."""

    frames_since: int
    is_sudden: bool  # there is a cut, or a new edge in the area


class ChangeWatcher:
    """For one cine at one frame size. It takes one sample from each cell."""

    def __init__(self) -> None:
        self.frames_since_search = 0
        self.is_cut = True  # this frame is unlike the one before it, or that one had no tissue
        self._has_new_edge = False  # a panel has come over the area, or that has narrowed
        self._samples: Pixels = np.zeros((0, 0), np.uint8)
        self._samples_at_search = self._samples
        self._area = self._samples  # 1 for each cell of the image area
        self._changed_outside = 0  # cells, since the last search
        self._allowed_outside = 0

    @property
    def search_is_routine(self) -> bool:
        return self.frames_since_search >= SEARCH_EVERY_FRAMES

    @property
    def search_is_urgent(self) -> bool:
        return self.is_cut or self._has_new_edge or self._changed_outside > self._allowed_outside

    def follow(self, frame: Pixels, bits: int) -> None:
        grey = frame if frame.ndim == 2 else frame[..., 1]  # green is most of the luma
        before = self._samples
        self._samples = eight_bit(np.ascontiguousarray(grey[CELL // 2 :: CELL, CELL // 2 :: CELL]), bits)
        self.frames_since_search += 1
        self.is_cut = not self._area.any() or self._coarse_change(before) > CUT_LEVELS * float(self._area.mean())
        self._changed_outside = 0 if self.is_cut else self._count_changed_outside()
        self._has_new_edge = not self.is_cut and self._shows_new_edge(grey, bits, before)

    def start_search(self) -> Occasion:
        occasion = Occasion(self.frames_since_search, self.is_cut or self._has_new_edge)
        self.frames_since_search = 0
        self._samples_at_search = self._samples
        return occasion

    def searched(self, area: Area | None) -> None:
        cells_before = self._area.sum()
        self._area = np.zeros_like(self._samples)
        if area and self._area.size:
            x, y = area.box[:2]
            covered = area.inside[(CELL // 2 - y) % CELL :: CELL, (CELL // 2 - x) % CELL :: CELL]
            top, left = ((start + CELL // 2 - 1) // CELL for start in (y, x))
            self._area[top : top + covered.shape[0], left : left + covered.shape[1]] = covered > 0
            self._area = cv2.dilate(self._area, _NEIGHBOURS)
        self._allowed_outside = max(int(NEW_SHARE * self._area.sum()), FEWEST_NEW_CELLS)
        if self._area.sum() < cells_before + self._changed_outside / IN_VAIN_FACTOR:
            self._allowed_outside = max(self._allowed_outside, IN_VAIN_FACTOR * self._changed_outside)

    def _coarse_change(self, before: Pixels) -> float:
        """In grey levels, as a mean over the whole screen in which only the area counts."""
        change = cv2.subtract(self._samples, before, mask=self._area, dtype=cv2.CV_32F)
        rows, columns = (min(max(side // COARSE_SAMPLES, 1), COARSE_SIDE) for side in change.shape)
        return float(np.abs(cv2.resize(change, (columns, rows), interpolation=cv2.INTER_AREA)).mean())

    def _shows_new_edge(self, grey: Pixels, bits: int, before: Pixels) -> bool:
        """It is looked for only around samples that have changed to the grey of all those in a line with them."""
        from .loops import SAMPLE_ACROSS, SAMPLE_DOWN, has_plain_edge

        has_changed = (cv2.absdiff(self._samples, before) > NEW_LEVELS) & self._area
        for turned, line in ((np.asarray, _NEIGHBOURS[:1]), (np.transpose, _NEIGHBOURS[:, :1])):
            is_level = cv2.morphologyEx(self._samples, cv2.MORPH_GRADIENT, line) == 0
            if (candidates := has_changed & is_level).any():
                near = np.ascontiguousarray(turned(cv2.dilate(candidates, _NEIGHBOURS)))
                if has_plain_edge(eight_bit(turned(grey)[::SAMPLE_DOWN, ::SAMPLE_ACROSS], bits), near, CELL):
                    return True
        return False

    def _count_changed_outside(self) -> int:
        has_changed = cv2.absdiff(self._samples, self._samples_at_search) > NEW_LEVELS
        return int(np.count_nonzero(has_changed & (self._area == 0)))
