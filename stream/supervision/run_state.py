"""What the stages of one `live` run share, and keep through their restarts."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import msgspec

FOLDER_VARIABLE = "UNSPECKLE_LIVE_FOLDER"  # these four are set by `live` for its children
STAGE_VARIABLE = "UNSPECKLE_LIVE_STAGE"
SUPERVISOR_VARIABLE = "UNSPECKLE_LIVE_SUPERVISOR"
RESTARTED_VARIABLE = "UNSPECKLE_LIVE_RESTARTED"

T = TypeVar("T")


def was_restarted() -> bool:
    return RESTARTED_VARIABLE in os.environ


def follows_own_stage() -> bool:
    """True where `live` itself chose the address that this process reads from."""
    return os.environ.get(STAGE_VARIABLE) in ("worker", "display")


class RunState:
    """Small files in the run's private folder. Without a folder nothing is kept."""

    def __init__(self, folder: str | None) -> None:
        self._folder = Path(folder) if folder else None

    @classmethod
    def of_this_run(cls) -> Self:
        return cls(os.environ.get(FOLDER_VARIABLE))

    @property
    def is_shared(self) -> bool:
        """False in a stage that was started by hand."""
        return self._folder is not None

    def write(self, name: str, value: object) -> None:
        if note := self._note(name):
            fresh = note.with_suffix(".new.note")
            with suppress(OSError):  # the run is over, or the disk is full; neither should stop the picture
                fresh.write_bytes(msgspec.msgpack.encode(value))
                fresh.replace(note)

    def read(self, name: str, kind: type[T]) -> T | None:
        note = self._note(name)
        if note is None or not note.exists():
            return None
        return msgspec.msgpack.decode(note.read_bytes(), type=kind)

    def claim(self, name: str) -> bool:
        """True for the first stage to ask."""
        if note := self._note(name):
            try:
                note.touch(exist_ok=False)
            except OSError:
                return False
        return True

    def is_claimed(self, name: str) -> bool:
        note = self._note(name)
        return note is not None and note.exists()

    def _note(self, name: str) -> Path | None:
        return self._folder / f"{name}.note" if self._folder else None
