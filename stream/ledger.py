"""Accounts for every captured frame, from the tallies on those that arrive."""

from collections import Counter

from .frame import Tally


class Ledger:
    """Frames that never came, and that the sender does not explain, were dropped for `own_reason`."""

    def __init__(self, own_reason: str) -> None:
        self._own_reason = own_reason
        self._last: Tally | None = None
        self._last_run = 0
        self.captured = 0
        self.dropped: Counter[str] = Counter()
        self.restarts = 0

    def open_at(self, tally: Tally, run: int) -> None:
        """Counts from just after this tally."""
        self._last, self._last_run = tally, run

    def enter(self, tally: Tally, run: int, *, with_frame: bool) -> None:
        last = self._last
        if last is None:  # joined a running feed
            self.captured += with_frame
            self.open_at(tally, run)
            return
        restarted = run != self._last_run or tally.feed != last.feed
        self.restarts += restarted
        missing = max(0, tally.captured - (last.captured if tally.feed == last.feed else 0) - with_frame)
        self.captured += missing + with_frame
        for reason, count in tally.dropped.items():
            explained = min(missing, count - (last.dropped.get(reason, 0) if run == self._last_run else 0))
            if explained > 0:
                self.dropped[reason] += explained
                missing -= explained
        if missing:
            self.dropped["restart" if restarted else self._own_reason] += missing
        self.open_at(tally, run)
