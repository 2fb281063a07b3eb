"""Takes pixels from one stage of `live` to the next through memory, as a socket needs 4 ms for a 1080p frame.

Each consumer has its own buffer. It is written only in answer to that consumer's request, and copied out before its
next one, so no frame can tear. It has no name in any folder, so no scan outlives a crash.
"""

import ctypes
import mmap
import os
import secrets
import sys
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ...engines.pixels.arrays import Pixels
from .wire import Part, SharedParts

IS_AVAILABLE = sys.platform == "linux"
_CLOSE_ON_EXEC = 1  # MFD_CLOEXEC
_TOKEN_BYTES = 8  # at the start of a buffer, to tell it from any other file


def _create_memory_file() -> int:
    """Through the C library, as conda's builds of Python have no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"unspeckle-frame", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _places(memory: mmap.mmap, sizes: Sequence[int]) -> list[Pixels]:
    whole = np.frombuffer(memory, np.uint8)
    return [whole[start:end] for start, end in pairwise(accumulate(sizes, initial=_TOKEN_BYTES))]


class Outbox:
    """The publisher's end. Making one may raise OSError."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._token = secrets.token_bytes(_TOKEN_BYTES)
        self._file = open(_create_memory_file(), "r+b", buffering=0)  # noqa: SIM115
        try:
            self._file.truncate(_TOKEN_BYTES + capacity)
            self._memory = mmap.mmap(self._file.fileno(), 0)
        except OSError:
            self.close()
            raise
        self._memory[:_TOKEN_BYTES] = self._token

    def put(self, parts: Sequence[Part]) -> SharedParts:
        sizes = [len(part) for part in parts]
        for place, part in zip(_places(self._memory, sizes), parts, strict=True):
            place[:] = np.frombuffer(part, np.uint8)  # NumPy lets other threads run meanwhile
        return SharedParts(os.getpid(), self._file.fileno(), self._token, sizes)

    def close(self) -> None:
        self._file.close()


class Inbox:
    """The consumer's end."""

    def __init__(self) -> None:
        self._memory: mmap.mmap | None = None

    def take(self, shared: SharedParts) -> list[Part]:
        """Raises OSError if the publisher's buffer is gone or out of reach."""
        if not self._memory or self._memory[:_TOKEN_BYTES] != shared.token:
            with open(f"/proc/{shared.process}/fd/{shared.descriptor}", "rb", buffering=0) as file:
                if os.pread(file.fileno(), _TOKEN_BYTES, 0) != shared.token:
                    raise FileNotFoundError("that descriptor has gone to another file")
                self._memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return [place.copy().data for place in _places(self._memory, shared.sizes)]
