"""Files that appear whole or not at all."""

import os
import re
import secrets
import socket
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Self

import psutil

from ..errors import UnspeckleError

PARTIAL_PREFIX = ".unspeckle-partial-"
ABANDONED_AFTER_S = 24 * 3600
_TAGGED = re.compile(r"(?P<host>\w{8})-(?P<pid>\d+)-\w+")


def exists(path: Path) -> bool:
    """Raises OSError for a path that cannot be looked at, where `Path.exists` says False from Python 3.14 on."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def exists_already(path: Path) -> UnspeckleError:
    return UnspeckleError(f"{path} exists already; choose another name or add --overwrite")


def _host() -> str:
    """Tells apart the machines and containers that may share a folder, as each numbers its own processes."""
    namespace = 0
    with suppress(OSError):  # only Linux has them
        namespace = os.stat("/proc/self/ns/pid").st_ino
    return f"{zlib.crc32(f'{socket.gethostname()} {namespace}'.encode()):08x}"


def process_tag() -> str:
    """For the start of a name that should say which process it belongs to."""
    return f"{_host()}-{os.getpid()}"


def has_lost_its_process(name: str) -> bool:
    """True for a name that begins with the tag of a process of this machine that has gone."""
    owner = _TAGGED.fullmatch(name)
    return owner is not None and owner["host"] == _host() and not _is_running(int(owner["pid"]))


def partial_in(folder: Path) -> Path:
    """A new name that says which process it belongs to."""
    return folder / f"{PARTIAL_PREFIX}{process_tag()}-{secrets.token_hex(4)}"


def remove_orphans(folder: Path) -> None:
    """What killed runs left behind. Another machine's is taken for that once it has not grown for a day."""
    for partial in folder.glob(f"{PARTIAL_PREFIX}*"):
        with suppress(OSError):
            name = partial.name.removeprefix(PARTIAL_PREFIX)
            has_no_owner = has_lost_its_process(name) or not _TAGGED.fullmatch(name)
            if has_no_owner or time.time() - partial.stat().st_mtime > ABANDONED_AFTER_S:
                partial.unlink()


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(pid)


class AtomicFiles:
    """Files in one folder, which get their names together, on success."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self._folder = folder
        self._overwrite = overwrite
        self._finals: dict[Path, Path] = {}  # by the partial file that becomes each

    def add(self, final: Path) -> Path:
        """A path to write to."""
        partial = partial_in(self._folder)
        self._finals[partial] = final
        return partial

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        remove_orphans(self._folder)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                self._commit_all()
            elif isinstance(error, OSError):
                self._blame_the_output(error)
        finally:
            for partial in self._finals:
                with suppress(OSError):
                    partial.unlink()

    def _commit_all(self) -> None:
        try:
            for partial, final in self._finals.items():
                commit(partial, final, overwrite=self._overwrite)
        except OSError as error:
            self._blame_the_output(error)
            raise

    def _blame_the_output(self, error: OSError) -> None:
        """Raises an error that names the file being written, unless this one is about another file."""
        if self._finals and not _names_another_file(error):
            latest = list(self._finals.values())[-1]
            cause = f"cannot write {latest}: {error.strerror or error}"
            raise UnspeckleError(cause, "check the path, its permissions and free space") from error


def _names_another_file(error: OSError) -> bool:
    return bool(error.filename) and PARTIAL_PREFIX not in str(error.filename)


@contextmanager
def atomic_path(final: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """A path to write to, which becomes `final` on success."""
    with AtomicFiles(final.parent, overwrite) as files:
        yield files.add(final)


def commit(partial: Path, final: Path, *, overwrite: bool) -> None:
    with partial.open("rb+") as written:
        os.fsync(written.fileno())
    if not overwrite:
        try:
            os.link(partial, final)  # which fails if another run has taken the name meanwhile
            partial.unlink()
            return
        except OSError:  # or where there are no hard links, as on a USB stick
            try:
                final.touch(exist_ok=False)
            except FileExistsError:
                raise exists_already(final) from None
    partial.replace(final)


def write_atomically(final: Path, content: bytes) -> None:
    with atomic_path(final) as partial:
        partial.write_bytes(content)


def check_writable(final: Path) -> None:
    """Fails now, rather than after a long run."""
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=final.parent).close()
    except OSError as error:
        raise UnspeckleError(f"cannot write {final}: {error.strerror}; choose another place") from error


def create_next(path: Path, last_number: int = 0) -> tuple[Path, int]:
    """Makes an empty file, so that no other run takes its name: the path itself, or else NAME-2, NAME-3 and so on.

    Its number is above `last_number`, and above those of the files and their companions, such as NAME-7.mkv.csv, that
    are there. So the numbers keep their order when older files are moved away.
    """
    of_series = re.compile(rf"{re.escape(path.stem)}(?:-([0-9]{{1,6}}))?{re.escape(path.suffix)}(?:\..+)?")
    taken = [int(found[1] or 1) for name in os.listdir(path.parent) if (found := of_series.fullmatch(name))]
    for number in count(max([last_number, *taken]) + 1):
        name = path if number == 1 else path.with_stem(f"{path.stem}-{number}")
        with suppress(FileExistsError):
            name.touch(exist_ok=False)
            break
    return name, number
