"""Tells from a few samples of each frame when the image area must be looked for again."""

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .area import CELL

SEARCH_EVERY_FRAMES = 15
CUT_LEVELS = 14.0  # the mean change of the area's coarse picture
NEW_LEVELS, NEW_SHARE = 10, 0.005  # so much change, in so many cells beside the area, may be more tissue
_COARSE = 12


class ChangeWatcher:
    """For one cine at one frame size."""

    def __init__(self) -> None:
        self.frames_since_search = 0
        self.is_cut = True
        self._now: Pixels = np.zeros((0, 0), np.uint8)
        self._at_search = self._area = self._now
        self._changed_outside = self._allowed_outside = 0

    @property
    def search_is_routine(self) -> bool:
        return self.frames_since_search >= SEARCH_EVERY_FRAMES

    def search_is_urgent(self, frame: Pixels, bits: int) -> bool:
        samples = frame[CELL // 2 :: CELL, CELL // 2 :: CELL]
        samples = eight_bit(np.ascontiguousarray(samples if frame.ndim == 2 else samples[..., 1]), bits)
        before, self._now = self._now, samples
        self.frames_since_search += 1
        if not self._area.any():
            self.is_cut, self._changed_outside = True, 0
            return True
        step = cv2.subtract(self._now, before, mask=self._area, dtype=cv2.CV_32F)
        coarse = cv2.resize(step, (_COARSE, _COARSE), interpolation=cv2.INTER_AREA)  # in which speckle averages out
        self.is_cut = bool(np.abs(coarse).mean() > CUT_LEVELS * self._area.mean())
        if self.is_cut:
            self._changed_outside = 0
            return True
        self._changed_outside = int(
            np.count_nonzero((cv2.absdiff(self._now, self._at_search) > NEW_LEVELS) > self._area)
        )
        return self._changed_outside > self._allowed_outside

    def start_search(self) -> int:
        """Returns the frames since the last one."""
        frames, self.frames_since_search, self._at_search = self.frames_since_search, 0, self._now
        return frames

    def searched(self, area: Pixels) -> None:
        """`area` has a cell for each sample, and may have more."""
        before, self._area = self._area, area[: len(self._now), : self._now.shape[1]].astype(np.uint8)
        # A trace that scrolls beside the area must not have it looked for in every frame.
        in_vain = self._changed_outside if self._area.sum() < before.sum() + self._changed_outside / 4 else 0
        self._allowed_outside = max(int(NEW_SHARE * self._area.sum()), 4, 4 * in_vain)
