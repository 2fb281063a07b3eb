"""How a supervised stage shows that its main loop is turning."""

import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import BinaryIO, NamedTuple, Self

from .run_state import FOLDER_VARIABLE, STAGE_VARIABLE, RunState

BEAT_EVERY_S = 0.1
PATIENCE_S = 1.0
LONG_TASK_S = 3600.0

_LAYOUT = struct.Struct("d?")


class Beat(NamedTuple):
    """What a stage's beat file holds."""

    next_due_at: float  # on the monotonic clock
    has_worked: bool  # the stage has handled a frame

    def packed(self) -> bytes:
        return _LAYOUT.pack(*self)

    @classmethod
    def unpacked(cls, stored: bytes) -> Self:
        return cls(*_LAYOUT.unpack(stored))


class Heartbeat:
    """Each stage's loop has one. Without a supervisor it does nothing."""

    def __init__(self) -> None:
        self.is_saving = False
        self._stage = os.environ.get(STAGE_VARIABLE)
        self._written_at = 0.0
        self._has_worked = False
        self._file: BinaryIO | None = None
        if self._stage:
            # Kept open and written in place, as making a file can wait on the disk.
            self._file = Path(os.environ[FOLDER_VARIABLE], f"{self._stage}.beat").open("r+b", 0)  # noqa: SIM115

    def beat(self, *, worked: bool = False) -> None:
        is_first_work = worked and not self._has_worked
        if is_first_work:
            self._has_worked = True
        if is_first_work or time.monotonic() - self._written_at > BEAT_EVERY_S:
            self._written_at = time.monotonic()
            self._write(PATIENCE_S)

    def expect_long_task(self) -> None:
        """Until the next beat, silence is no sign of a hang."""
        self._written_at = 0.0
        self._write(LONG_TASK_S)

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Recorded frames are worth more than a prompt end, so a stage that holds some is never cut short."""
        self.is_saving = True
        RunState.of_this_run().write(f"{self._stage}-saving", True)
        try:
            yield
        finally:
            self.is_saving = False

    def wait_for_end_of_run(self, stop: Event) -> None:
        """A supervised stage stays until the run is over, so that a slow or restarted one still hears the end."""
        if self._file:
            stop.wait()

    def _write(self, patience_s: float) -> None:
        if self._file:
            self._file.seek(0)
            self._file.write(Beat(time.monotonic() + patience_s, self._has_worked).packed())
