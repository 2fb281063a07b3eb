"""How a stage takes frames in: newest first, old ones refused, and all of them counted."""

from collections.abc import Iterator
from dataclasses import replace
from threading import Event

from .frame import Frame, Tally
from .ledger import Ledger
from .links.asker import POLL_MS
from .links.inlet import Ending, Inlet
from .pulse import pulse

FRESH_MS = 15.0  # within this there is no newer frame to wait for


class Intake:
    def __init__(self, inlet: Inlet, stage: str, budget_ms: float, ledger: Ledger | None = None) -> None:
        self.inlet = inlet
        self.ledger = ledger or Ledger(f"{stage}_busy")
        self.ended = self.heard_a_frame = False
        self._stage = stage
        self._stale_after_ns = max(budget_ms, FRESH_MS) * 1e6
        self._upstream = Tally(0, 0)
        self._just_refused = False

    @property
    def tally(self) -> Tally:
        upstream = self._upstream
        malformed = upstream.malformed + self.inlet.link.malformed
        return Tally(upstream.feed, upstream.captured, dict(self.ledger.dropped), malformed, upstream.unrecorded)

    def frames(self, stop: Event) -> Iterator[Frame]:
        while not (stop.is_set() or self.ended):
            pulse.beat()
            if frame := self.take():
                yield frame

    def take(self, inlet: Inlet | None = None, patience_ms: int = POLL_MS) -> Frame | None:
        """The next frame worth working on, or None if there is none yet."""
        got = (inlet or self.inlet).receive(patience_ms)
        self.heard_a_frame = False
        if got is None:
            return None
        if isinstance(got, Ending):
            self._upstream, self.ended = got.tally, True
            self.ledger.enter(got.tally, got.run, with_frame=False, standby=inlet is not None)
            return None
        facts = got.frame.facts
        self._upstream = facts.tally
        frame = replace(got.frame, facts=facts.stamped(f"to_{self._stage}", got.received_ns))
        if facts.rehearsal:
            if facts.tally.captured == 0 == self.ledger.captured:  # the feed is waiting for us
                self.ledger.open_at(facts.tally, got.run)
            return frame
        self.heard_a_frame = True
        if self.ledger.is_behind(facts.tally):
            return None
        pulse.beat(worked=self.ledger.captured > 1)
        self.ledger.enter(facts.tally, got.run, with_frame=True, standby=inlet is not None)
        # After a stall the frame in the socket is old, and a newer one is a request away.
        # Never twice running, so that a budget too tight to meet cannot blank the picture.
        self._just_refused = got.waited_ns > self._stale_after_ns and not self._just_refused
        if self._just_refused:
            self.ledger.drop("stale")
            return None
        return frame
