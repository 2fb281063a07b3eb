"""FFmpeg's log, which is the only place where it tells of skipped data and lost packets. None of it is printed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import av.logging

av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())
logging.getLogger("libav").propagate = False


class Complaint(NamedTuple):
    part: str  # of FFmpeg, such as a codec or a format
    message: str
    is_error: bool  # and no mere warning


@contextmanager
def listening() -> Iterator[list[Complaint]]:
    """To this thread. The list is filled when the block ends, also by an exception."""
    complaints: list[Complaint] = []
    with av.logging.Capture() as heard:
        try:
            yield complaints
        finally:
            complaints += [Complaint(part, text.strip(), level <= av.logging.ERROR) for level, part, text in heard]
