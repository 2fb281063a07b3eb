"""The consuming end of a link."""

import logging
import time
from dataclasses import dataclass

from msgspec.structs import replace

from ..frame import EngineChoice, Facts, Frame, Tally
from ..supervision.run_state import follows_own_stage
from . import wire
from .keys import Keys
from .requester import POLL_MS, Requester

log = logging.getLogger(__name__)

FRESH_MS = 15.0  # a frame that has waited for less than this has no newer one to ask for
HINT_AFTER_NS = 5_000_000_000
NEWEST_FRAME_WEIGHT = 0.2  # in the running mean of the time from the worker to the sinks


@dataclass(frozen=True)
class Delivery:
    frame: Frame
    run: int
    received_ns: int
    waited_ns: int  # since it was published


@dataclass(frozen=True)
class Ending:
    tally: Tally
    run: int
    is_last: bool = True  # under `--forever` another feed may follow


class FrameClient:
    def __init__(self, address: str, keys: Keys | None = None) -> None:
        self._address = address
        self.link = Requester(address, keys, share_memory=follows_own_stage())
        self.choice: EngineChoice | None = None  # goes upstream with every request
        self._run = 0
        self._seen = 0
        self._hinted = False
        self._downstream_ms = 0.0

    def receive(self, patience_ms: int = POLL_MS) -> Delivery | Ending | None:
        """The newest unseen frame, the final tally once the feed has ended, or None if nothing comes soon."""
        request = wire.Request(self._run, self._seen, self.choice, self._downstream_ms, can_share=bool(self.link.inbox))
        header, frame = self.link.ask(request, patience_ms)
        if isinstance(header, wire.End):
            return Ending(header.tally, header.run)
        if isinstance(header, wire.Idle) and header.ended:
            return Ending(header.ended, header.run, is_last=False)
        if not (isinstance(header, wire.Picture) and frame):
            self._hint_at_silence()
            return None
        self._run = header.run
        self._seen = header.number
        offset_ns = self.link.clock.offset_ns
        received_ns = self.link.heard_ns
        facts = replace(
            frame.facts,
            captured_ns=frame.facts.captured_ns - offset_ns,
            clock_error_ns=frame.facts.clock_error_ns + self.link.clock.error_ns,
            stamps_ns={stage: at_ns - offset_ns for stage, at_ns in frame.facts.stamps_ns.items()},
        )
        waited_ns = received_ns - (header.published_ns - offset_ns)
        return Delivery(Frame(frame.pixels, facts, frame.filtered_area), header.run, received_ns, waited_ns)

    def took(self, facts: Facts) -> None:
        """Lets the worker's governor allow for the time that its frames take from there to the sinks."""
        if "post" in facts.stamps_ns:
            spent_ms = max(0, facts.stamps_ns["sink"] - facts.stamps_ns["post"]) / 1e6
            spent_ms = min(spent_ms, 3 * self._downstream_ms + 1)  # so that one stall moves the mean little
            self._downstream_ms += NEWEST_FRAME_WEIGHT * (spent_ms - self._downstream_ms)

    def _hint_at_silence(self) -> None:
        silent = time.monotonic_ns() - self.link.heard_ns > HINT_AFTER_NS
        if silent and not self._hinted and self._address.startswith("tcp") and not follows_own_stage():
            log.warning("No answer from %s yet. Is it running, and with the same --keys?", self._address)
        self._hinted = silent

    def close(self) -> None:
        self.link.close()
