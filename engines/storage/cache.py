"""Compiled engines and kernels, kept between runs. A cache that cannot be used costs time, and never fails a run.

An entry's name holds a digest of its key and one of its content, so damage is noticed and the file
itself stays as TensorRT or NVRTC wrote it.
"""

import hashlib
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import UnspeckleError
from .atomic import write_atomically

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    if chosen := os.environ.get("UNSPECKLE_CACHE"):
        return Path(chosen)
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unspeckle"
    except RuntimeError:  # a user without a home folder, as in a container
        return Path(_temporary_folder().name)


@cache
def _temporary_folder() -> TemporaryDirectory[str]:
    """It is removed when the process ends."""
    return TemporaryDirectory(prefix="unspeckle-")


@cache  # so that it is said once
def warn_of_no_cache(what: str, cause: str, variable: str) -> None:
    log.warning("Cannot cache %s (%s), so each start takes longer. Set %s to a folder with room", what, cause, variable)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


@dataclass(frozen=True)
class CacheEntry:
    key: tuple[object, ...]  # everything that the content depends on
    suffix: str

    def _name(self, content_digest: str) -> str:
        return f"{digest(repr(self.key).encode())}-{content_digest}{self.suffix}"

    def _stored(self) -> list[Path]:
        try:
            return sorted(cache_folder().glob(self._name("*")))
        except OSError:
            return []

    def read(self) -> bytes | None:
        for path in self._stored():
            with suppress(OSError):  # another user's file, or one that another process has just replaced
                content = path.read_bytes()
                if path.name == self._name(digest(content)):
                    return content
        return None

    def write(self, content: bytes) -> Path | None:
        """Returns the entry's file, or None if the cache cannot take it."""
        outdated = self._stored()
        try:
            path = cache_folder() / self._name(digest(content))
            write_atomically(path, content)
        except (OSError, UnspeckleError) as error:
            cause = getattr(error.__cause__ or error, "strerror", None) or str(error)
            warn_of_no_cache("engines", cause, "UNSPECKLE_CACHE")
            return None
        for other in set(outdated) - {path}:
            with suppress(OSError):
                other.unlink()
        return path

    def as_file(self, content: bytes) -> Path:
        """For a library that reads only files. If the cache cannot take it, the file lasts as long as this process."""
        name = self._name(digest(content))
        if self.read() == content:
            return cache_folder() / name
        if cached := self.write(content):
            return cached
        temporary = Path(_temporary_folder().name, name)
        write_atomically(temporary, content)
        return temporary
