"""A source under `--forever`: it is waited for, and read again when its feed ends."""

import logging
import time
from collections.abc import Iterator
from threading import Event

from .contract import Arrival, Capture, EndOfFeed, Source
from .reconnecting import RETRY_S, SourceLostError

log = logging.getLogger(__name__)


def endless(source: Source, stop: Event) -> Iterator[Arrival]:
    """A file is played once, as its frames would pass for a new scan the second time."""
    last_cause = ""
    while not stop.is_set():
        started_at = time.monotonic()
        has_frames = False
        cause = ""
        try:
            for arrival in source.captures(stop):
                has_frames = has_frames or isinstance(arrival, Capture)
                yield arrival
        except SourceLostError as error:
            cause = error.cause
        except (ConnectionError, TimeoutError) as error:  # as a plug-in raises them
            cause = str(error)
        if stop.is_set():
            return
        if has_frames:
            yield EndOfFeed()
            log.info("The feed has ended. Waiting for the next.")
        elif cause and cause != last_cause:
            log.warning("Waiting for the source: %s", cause)
        last_cause = "" if has_frames else cause
        if getattr(source, "is_file", False):
            stop.wait()
        stop.wait(max(0, started_at + RETRY_S - time.monotonic()))
