"""The display's second way in: the raw feed, for while the worker is away."""

from collections.abc import Iterator
from threading import Event

from ..frame import Frame
from ..links.client import FrameClient
from ..links.keys import Keys
from ..supervision.heartbeat import Heartbeat
from .receiver import FrameReceiver

# A worker that is merely slow still answers every 100 ms. Its silence is counted in our own waits, as by the clock a
# stall of ours would pass for one of its.
WAIT_MS = 20
SILENT_WAITS = 11
RAW_WAIT_MS = 5


def frames_or_raw(
    receiver: FrameReceiver, raw_address: str | None, keys: Keys | None, stop: Event, heartbeat: Heartbeat
) -> Iterator[Frame]:
    """Raw frames have no filter status, so every sink takes them as UNFILTERED."""
    raw: FrameClient | None = None
    link = receiver.client.link
    silent_waits = 0
    try:
        while not (stop.is_set() or receiver.ended):
            heartbeat.beat(worked=receiver.has_worked)
            heard_before_ns = link.heard_ns
            frame = receiver.take(patience_ms=0 if raw else WAIT_MS)
            if link.heard_ns == heard_before_ns:
                silent_waits += 1
            else:
                silent_waits = 0

            if raw is None:
                worker_is_away = receiver.counter.captured > 0 and silent_waits >= SILENT_WAITS
                if worker_is_away and raw_address:
                    raw = FrameClient(raw_address, keys)
                    receiver.counter.interrupted = True
            elif receiver.heard_a_frame:  # the worker is back
                raw.close()
                raw = None
            elif frame is None:
                frame = receiver.take(raw, patience_ms=RAW_WAIT_MS)
            if frame:
                yield frame
    finally:
        if raw:
            raw.close()
