"""The node's folder. Where a file lies says what is left to do with it, so a restart needs no other record."""

import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock
import msgspec

from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import PARTIAL_PREFIX, commit, write_atomically

FORMAT_VERSION = 1
MARKER = "unspeckle-spool.json"


class _Marker(msgspec.Struct):
    format_version: int


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.incoming = folder / "incoming"  # acknowledged, and to be filtered
        self.outgoing = folder / "outgoing"  # filtered, and to be sent
        self.set_aside = folder / "set-aside"  # each with its reason, for the user to look at
        self.received = threading.Event()
        self.filtered = threading.Event()

    @contextmanager
    def opened(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(self.folder / ".unspeckle-lock", blocking=False))
            except filelock.Timeout as error:
                raise UnspeckleError(f"another node is using {self.folder}", "give each its own --spool") from error
            self._claim()
            for folder in self._subfolders:
                folder.mkdir(mode=0o700, exist_ok=True)
            _sync_names(self.folder)
            self._remove_partials()
            stack.callback(self._remove_partials)
            yield

    @property
    def _subfolders(self) -> tuple[Path, ...]:
        return self.incoming, self.outgoing, self.set_aside

    def _claim(self) -> None:
        marker = self.folder / MARKER
        if not marker.exists():
            for folder in self._subfolders:
                if folder.exists():
                    cause = f"{folder} was not made by a node, which would delete what it finds there"
                    raise UnspeckleError(cause, "give --spool a new folder")
            write_atomically(marker, msgspec.json.encode(_Marker(FORMAT_VERSION)))
        try:
            version = msgspec.json.decode(marker.read_bytes(), type=_Marker).format_version
        except msgspec.DecodeError as error:
            remedy = f'write {{"format_version": {FORMAT_VERSION}}} into it'
            raise UnspeckleError(f"{marker} is damaged", remedy) from error
        if version > FORMAT_VERSION:
            raise UnspeckleError(f"{self.folder} comes from a newer unspeckle", "upgrade to go on with it")

    def _remove_partials(self) -> None:
        """Under the lock, none can be another run's."""
        for folder in self._subfolders:
            for partial in folder.glob(f"{PARTIAL_PREFIX}*"):
                with suppress(OSError):
                    partial.unlink()

    def accept(self, partial: Path) -> Path:
        """The name is the time of arrival and a random part, so no field of an object ever names a path."""
        # A disk that is filled to the brim with originals would have no room to filter any of them.
        if shutil.disk_usage(self.incoming).free < partial.stat().st_size + _total_bytes(objects_in(self.incoming)):
            raise OSError("the spool's disk is too full")
        path = self.incoming / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}.dcm"
        commit(partial, path, overwrite=False)
        _sync_names(self.incoming)
        self.received.set()
        return path

    def replace_by_result(self, original: Path, partial: Path) -> None:
        """After a kill in between, the original is filtered again, and its result has the same UID."""
        commit(partial, self.outgoing / original.name, overwrite=True)
        _sync_names(self.outgoing)
        original.unlink(missing_ok=True)
        self.filtered.set()

    def put_aside(self, original: Path, reason: str) -> Path:
        """Gives the file that holds the reason."""
        kept = self.set_aside / original.name
        note = kept.with_suffix(".txt")
        write_atomically(note, f"{reason.replace(str(original), original.name)}\n".encode())
        original.replace(kept)
        return note


def objects_in(folder: Path) -> list[Path]:
    """The oldest first."""
    return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".dcm")]


def _total_bytes(files: list[Path]) -> int:
    total = 0
    for file in files:
        with suppress(FileNotFoundError):  # it has been filtered meanwhile
            total += file.stat().st_size
    return total


def _sync_names(folder: Path) -> None:
    """A new name survives a power cut only once its folder is on disk. Windows has no call for that."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
