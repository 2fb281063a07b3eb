"""How a supervised stage shows that its main loop is turning, and keeps notes for its next life."""

import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TypeVar

import msgspec

FOLDER_VARIABLE = "UNSPECKLE_LIVE_FOLDER"  # these three are set by `live` for its children
STAGE_VARIABLE = "UNSPECKLE_LIVE_STAGE"
RESTARTED_VARIABLE = "UNSPECKLE_LIVE_RESTARTED"
BEAT_EVERY_S, PATIENCE_S, LONG_TASK_S = 0.1, 1.0, 3600.0

BEAT = struct.Struct("d?")  # when the next is due on the monotonic clock, and whether the stage has handled a frame

T = TypeVar("T")


class Notes:
    """Small files in the run's private folder. Without a folder nothing is kept."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder

    def write(self, name: str, value: object) -> None:
        if self._folder:
            fresh = Path(self._folder, f"{name}.new.note")
            try:
                fresh.write_bytes(msgspec.msgpack.encode(value))
                fresh.replace(Path(self._folder, f"{name}.note"))
            except OSError:  # the run is over, or the disk is full; neither should stop the picture
                pass

    def claim(self, name: str) -> bool:
        """True for the first stage to ask."""
        try:
            if self._folder:
                Path(self._folder, f"{name}.note").touch(exist_ok=False)
        except OSError:
            return False
        return True

    def read(self, name: str, kind: type[T]) -> T | None:
        if not self._folder or not (path := Path(self._folder, f"{name}.note")).exists():
            return None
        return msgspec.msgpack.decode(path.read_bytes(), type=kind)


class Pulse:
    def __init__(self) -> None:
        self.notes = Notes(os.environ.get(FOLDER_VARIABLE))
        self.restarted = RESTARTED_VARIABLE in os.environ
        self._path = Path(os.environ.get(FOLDER_VARIABLE, ""), f"{os.environ.get(STAGE_VARIABLE)}.beat")
        self._file = os.open(self._path, os.O_WRONLY) if STAGE_VARIABLE in os.environ else None
        self._written_at, self._has_worked = 0.0, False
        self.busy_saving = 0

    def beat(self, *, worked: bool = False) -> None:
        if time.monotonic() - self._written_at > BEAT_EVERY_S or worked > self._has_worked:
            self._has_worked |= worked
            self._written_at = time.monotonic()
            self._write(PATIENCE_S)

    def excuse(self) -> None:
        """Until the next beat, the stage is at something long."""
        self._written_at = 0.0
        self._write(LONG_TASK_S)

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Recorded frames are worth more than a prompt end, so nobody cuts this short."""
        self.busy_saving += 1
        self.notes.write(f"{os.environ.get(STAGE_VARIABLE)}-saving", True)
        try:
            yield
        finally:
            self.busy_saving -= 1

    def linger(self, stop: Event) -> None:
        """A supervised stage stays until the run is over, so that a slow or restarted one still hears the end."""
        if self._file is not None:
            stop.wait()

    def _write(self, patience_s: float) -> None:
        if self._file is not None:  # in place, as making a file can wait on the disk
            os.lseek(self._file, 0, os.SEEK_SET)
            os.write(self._file, BEAT.pack(time.monotonic() + patience_s, self._has_worked))


pulse = Pulse()
