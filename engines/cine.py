"""What carries over between the frames of one cine."""

import copy
import time
from collections.abc import Sequence

from .arrays import Pixels
from .masks.regions import Hint
from .masks.screen import Mask, ScreenReader


class Cine:
    def __init__(self, hints: Sequence[Hint] = ()) -> None:
        self.hints = hints
        self.reader: ScreenReader | None = None
        self.last: tuple[Pixels, object, Pixels] | None = None  # a frame, how it was filtered, and the result
        # Of the last frame:
        self.mask: Mask | None = None  # None if nothing in it was filtered
        self.stamps_ns: dict[str, int] = {}  # when each step ended
        self.compiled = False

    def stamp(self, step: str) -> None:
        self.stamps_ns[step] = time.monotonic_ns()

    def fork(self) -> "Cine":
        """For a trial that must leave this one as it is."""
        fork = Cine(self.hints)
        fork.reader = copy.deepcopy(self.reader)
        return fork
