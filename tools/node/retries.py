"""When to try again what has failed."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

log = logging.getLogger(__name__)

PAUSES_S = (1, 2, 4, 8, 15)  # after each failure in a row. The last is kept from then on.
POLL_S = 0.5  # how often the spool is looked at when nothing happens

Clock = Callable[[], float]  # in seconds


@dataclass(frozen=True)
class _Failure:
    count: int
    message: str
    due_s: float


class Retries:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._failures: dict[Hashable, _Failure] = {}

    def count(self, what: Hashable) -> int:
        """Of its failures in a row."""
        return self._failures[what].count if what in self._failures else 0

    def is_due(self, what: Hashable) -> bool:
        return what not in self._failures or self._failures[what].due_s <= self._clock()

    def in_turn(self, files: Sequence[Path]) -> list[Path]:
        """Those that are due. What has failed goes last, so that it holds up nothing else."""
        return sorted(filter(self.is_due, files), key=self.count)

    def postpone(self, what: Hashable, message: str, least_pause_s: float = 0) -> None:
        """Logs the message if it is new, so that a day's outage takes one line."""
        count = self.count(what)
        if not count or message != self._failures[what].message:
            log.warning("%s; trying again", message)
        pause_s = max(least_pause_s, PAUSES_S[min(count, len(PAUSES_S) - 1)])
        self._failures[what] = _Failure(count + 1, message, self._clock() + pause_s)

    def forget(self, what: Hashable) -> None:
        self._failures.pop(what, None)
