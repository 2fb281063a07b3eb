"""Folders whose files are named like the scans: a user's masks, or another program's results."""

import re
from collections import defaultdict
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...stream.files.kinds import READ_ONLY_SUFFIXES, WRITERS, suffix_of
from ..data.scans import scan_files

MASK_ENDING = re.compile(r"[_.](mask|gt|seg)(_\d+)?$", re.IGNORECASE)


def is_picture(path: Path) -> bool:
    """By its name. The last part of a DICOM UID is no format's ending."""
    return suffix_of(path) in (*WRITERS, *READ_ONLY_SUFFIXES)


def _bare_name(path: Path, root: Path) -> str:
    name = path.relative_to(root).as_posix()
    return name[: -len(suffix_of(path))] if is_picture(path) else name


class Companions:
    """A scan's companion has the same path within its own folder, in any format.

    Masks may also end in _mask, _gt or _seg, with a number after that or without, and may then lie among the scans.
    """

    def __init__(self, source: Path, scans: Path, *, are_masks: bool = False) -> None:
        if not source.exists():
            raise UnspeckleError(f"{source} does not exist; check the path")
        self.source = source
        self._root = scans if scans.is_dir() else scans.parent
        self._files: defaultdict[str, list[Path]] = defaultdict(list)
        if source.is_file():
            if scans.is_dir():
                raise UnspeckleError(f"{source} is one file, and the scans are a folder; give a folder for both")
            self._files[_bare_name(scans, self._root)].append(source)
            return
        scans_folder = self._root.resolve()
        holds_the_scans = scans_folder.is_relative_to(source.resolve())
        if source.resolve() == scans_folder and not are_masks:
            raise UnspeckleError(f"{source} holds the scans themselves; give the folder of their results")
        for path in scan_files(source):
            name = _bare_name(path, source)
            if are_masks and MASK_ENDING.search(name):
                self._files[MASK_ENDING.sub("", name)].append(path)
            elif not (holds_the_scans and path.parent.resolve().is_relative_to(scans_folder)):
                self._files[name].append(path)

    @property
    def files(self) -> set[Path]:
        """Resolved."""
        return {path.resolve() for paths in self._files.values() for path in paths}

    def of(self, scan: Path) -> list[Path]:
        return self._files.get(_bare_name(scan, self._root), [])

    def folder_of(self, scan: Path) -> list[Path]:
        """The folder that is named like a cine, and so holds its frames, unless the scans have such a folder too."""
        name = _bare_name(scan, self._root)
        return [self.source / name] if (self.source / name).is_dir() and not (self._root / name).is_dir() else []
