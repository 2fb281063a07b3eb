"""The private folder of one `live` run, which holds its sockets and notes."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from ...engines.storage.atomic import has_lost_its_process, process_tag

_PREFIX = "unspeckle-"
_OUR_SUFFIXES = (".link", ".beat", ".note")


def make_run_folder() -> "tempfile.TemporaryDirectory[str]":
    """Only its owner can enter, as anyone who reaches a link can read the scans. Those of killed runs go first."""
    place = _place_for_sockets()
    for folder in place.glob(f"{_PREFIX}*"):
        if has_lost_its_process(folder.name.removeprefix(_PREFIX)) and not folder.is_symlink():
            remove_run_folder(folder)
    return tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{process_tag()}-", dir=place)


def remove_run_folder(folder: Path) -> None:
    with suppress(OSError):
        for path in folder.iterdir():
            if path.suffix in _OUR_SUFFIXES:
                path.unlink(missing_ok=True)
        folder.rmdir()


def _place_for_sockets() -> Path:
    """A socket's path must be short, and the user's temporary folder may not be."""
    if os.name == "posix":
        for place in (Path("/dev/shm"), Path("/tmp")):
            if place.is_dir():
                return place
    return Path(tempfile.gettempdir())
