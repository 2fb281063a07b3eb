"""How a stage takes frames in: newest first, old ones refused, and all of them counted."""

import time
from collections.abc import Callable
from dataclasses import replace

import msgspec

from ..frame import Frame, Tally
from ..links.client import FRESH_MS, Delivery, Ending, FrameClient
from ..links.requester import POLL_MS
from ..monitoring.drop_counter import DropCounter


class FrameReceiver:
    def __init__(
        self,
        client: FrameClient,
        stage: str,
        budget_ms: float,
        counter: DropCounter | None = None,
        *,
        forever: bool = False,
    ) -> None:
        self.between_feeds: Callable[[], None] = lambda: None  # is called again and again, until the next one begins
        self._forever = forever
        self.client = client
        self.counter = counter or DropCounter(f"{stage}_busy")
        self.ended = False
        self.heard_a_frame = False  # in the last `take`, even if it was refused
        self._stage = stage
        self._stale_after_ns = max(budget_ms, FRESH_MS) * 1e6
        self._upstream = Tally(0, 0)
        self._just_refused = False

    @property
    def tally(self) -> Tally:
        upstream = self._upstream
        malformed = upstream.malformed + self.client.link.malformed
        return msgspec.structs.replace(upstream, dropped=dict(self.counter.dropped), malformed=malformed)

    @property
    def has_worked(self) -> bool:
        return self.counter.captured > 1

    def take(
        self, raw_fallback: FrameClient | None = None, patience_ms: int = POLL_MS, *, of_any_age: bool = False
    ) -> Frame | None:
        """The next frame worth working on, or None if there is none yet. It comes from `raw_fallback`, if given."""
        got = (raw_fallback or self.client).receive(patience_ms)
        self.heard_a_frame = False
        if got is None:
            return None
        if isinstance(got, Ending):
            self._upstream = got.tally
            self.counter.enter(got.tally, got.run, with_frame=False, raw_fallback=raw_fallback is not None)
            self._follow_ending(got)
            return None

        facts = got.frame.facts
        self._upstream = facts.tally
        frame = replace(got.frame, facts=facts.stamped(f"to_{self._stage}", got.received_ns))
        if facts.warm_up:
            if facts.tally.captured == 0 and self.counter.captured == 0:  # the feed is waiting for us
                self.counter.open_at(facts.tally, got.run)
            return frame

        self.heard_a_frame = True
        if self.counter.is_behind(facts.tally):
            return None
        self.counter.enter(facts.tally, got.run, with_frame=True, raw_fallback=raw_fallback is not None)
        self._just_refused = self._is_stale(got) and not of_any_age
        if self._just_refused:
            self.counter.drop("stale")
            return None
        return frame

    def _follow_ending(self, ending: Ending) -> None:
        if ending.is_last and not self._forever:
            self.ended = True
            return
        self.between_feeds()
        if ending.is_last:
            time.sleep(POLL_MS / 1000)  # its sender repeats it at once to every request

    def _is_stale(self, delivery: Delivery) -> bool:
        """After a stall the frame in the socket is old, and a newer one is a request away.

        It is never so twice running, so that a budget too tight to meet cannot blank the picture.
        """
        return delivery.waited_ns > self._stale_after_ns and not self._just_refused
