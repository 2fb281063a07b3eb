"""Accounts for every captured frame, from the tallies on those that arrive."""

import msgspec

from ..frame import Tally


class DropCounter(msgspec.Struct):
    """Frames that never came, and that the sender does not explain, were dropped for `own_reason`."""

    own_reason: str
    captured: int = 0
    dropped: dict[str, int] = {}
    restarts: int = 0  # of the stages before
    interrupted: bool = False  # the next gap is due to a restart
    _reached: dict[int, int] = {}  # the newest frame of each feed
    _explained: dict[int, dict[str, int]] = {}  # what each sender had dropped when last heard

    def open_at(self, tally: Tally, run: int) -> None:
        """Counts from just after this tally."""
        self._reached[tally.feed] = max(tally.captured, self._reached.get(tally.feed, 0))
        self._explained[run] = tally.dropped

    def is_behind(self, tally: Tally) -> bool:
        """True for a frame that has come by another way already, or been given up."""
        return tally.captured <= self._reached.get(tally.feed, -1)

    def drop(self, reason: str, count: int = 1) -> None:
        if count > 0:
            self.dropped[reason] = self.dropped.get(reason, 0) + count

    def enter(self, tally: Tally, run: int, *, with_frame: bool, raw_fallback: bool = False) -> None:
        """Counts a message from the sender `run`, and all the frames that were captured since the last one."""
        arrived = 1 if with_frame else 0
        self.captured += arrived
        has_just_joined = not self._reached  # what a running feed sent before that is not ours to count
        if not has_just_joined:
            is_new_sender = run not in self._explained or tally.feed not in self._reached
            if is_new_sender and not raw_fallback:  # the raw feed is another sender, but no restart
                self.restarts += 1
            missing = max(0, tally.captured - self._reached.get(tally.feed, 0) - arrived)
            self.captured += missing
            unexplained = self._drop_for_senders_reasons(missing, tally, run)
            self.drop("restart" if is_new_sender or self.interrupted else self.own_reason, unexplained)
            self.interrupted = False
        self.open_at(tally, run)

    def _drop_for_senders_reasons(self, missing: int, tally: Tally, run: int) -> int:
        """Returns how many of the missing frames the sender does not explain."""
        dropped_before = self._explained.get(run, {})
        for reason, count in tally.dropped.items():
            newly_dropped = max(0, count - dropped_before.get(reason, 0))
            explained = min(missing, newly_dropped)
            self.drop(reason, explained)
            missing -= explained
        return missing
