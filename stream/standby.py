"""The display's second way in: the raw feed, for while the worker is away."""

import time
from collections.abc import Iterator
from threading import Event

from .frame import Frame
from .intake import Intake
from .links.inlet import Inlet
from .links.keys import Keys
from .pulse import pulse

WORKER_SILENT_NS = 220_000_000  # one that is merely slow still answers every 100 ms


def frames_or_raw(intake: Intake, raw_address: str | None, keys: Keys | None, stop: Event) -> Iterator[Frame]:
    """Raw frames have no treatment, so every sink takes them as UNFILTERED."""
    raw: Inlet | None = None
    try:
        while not (stop.is_set() or intake.ended):
            pulse.beat()
            frame = intake.take(patience_ms=0 if raw else 20)
            if raw and intake.heard_a_frame:
                raw.close()
                raw = None
            elif raw and not frame:
                frame = intake.take(raw, patience_ms=5)
            elif (
                raw_address
                and not raw
                and intake.ledger.captured
                and time.monotonic_ns() - intake.inlet.link.heard_ns > WORKER_SILENT_NS
            ):
                raw, intake.ledger.interrupted = Inlet(raw_address, keys), True
            if frame:
                yield frame
    finally:
        if raw:
            raw.close()
