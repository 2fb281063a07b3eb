"""Plays stored or simulated frames as a scanner would send them."""

import time
from collections.abc import Iterable, Iterator
from threading import Event

from ..files.contract import Picture
from .contract import Capture

CATCH_UP_NS = 100_000_000
SEND_BYTES_PER_S = 5e9


def paced(timeline: Iterable[Picture], stop: Event) -> Iterator[Capture]:
    """Age counts from when a frame was due, so slow decoding shows up as latency."""
    start_ns = None
    for picture in timeline:
        if start_ns is None:
            start_ns = time.monotonic_ns()
        due_ns = start_ns + round(picture.time_s * 1e9)
        slack_s = max(0, due_ns - time.monotonic_ns()) / 1e9
        if stop.wait(slack_s):
            return
        behind_ns = time.monotonic_ns() - due_ns
        yield Capture(
            picture.pixels,
            due_ns,
            source_time_s=picture.time_s if picture.source_time_s is None else picture.source_time_s,
            is_stream_time=picture.source_time_s is None,
            bits=picture.bits,
            pixel_aspect=picture.pixel_aspect,
            fields=picture.fields,
            spacing=picture.spacing,
        )
        # Decoding the next frame at once would take the cores from this one while it is being sent.
        sending_s = picture.pixels.nbytes / SEND_BYTES_PER_S
        stop.wait(min(sending_s, slack_s / 2))
        if behind_ns > CATCH_UP_NS:  # carry on from here, rather than race through the backlog
            start_ns += behind_ns
