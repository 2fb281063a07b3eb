"""Folders whose files are named like the scans: a user's masks, or another program's results."""

import re
from collections import defaultdict
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...stream.files.kinds import WRITERS
from ..data.scans import scan_files

MASK_ENDING = re.compile(r"_mask(_\d+)?$", re.IGNORECASE)


def _bare_name(path: Path, root: Path) -> str:
    """Without the ending of its format. The last part of a DICOM UID is no such ending."""
    relative = path.relative_to(root)
    return (relative.with_suffix("") if path.suffix.lower() in WRITERS else relative).as_posix()


class Companions:
    """A scan's companion has the same path within its own folder, in any format.

    Masks may also end in _mask, or in _mask_1 and so on, and may then lie among the scans.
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
        is_among_scans = source.resolve() == self._root.resolve()
        if is_among_scans and not are_masks:
            raise UnspeckleError(f"{source} holds the scans themselves; give the folder of their results")
        for path in scan_files(source):
            name = _bare_name(path, source)
            if are_masks and MASK_ENDING.search(name):
                self._files[MASK_ENDING.sub("", name)].append(path)
            elif not is_among_scans:
                self._files[name].append(path)

    @property
    def files(self) -> set[Path]:
        """Resolved."""
        return {path.resolve() for paths in self._files.values() for path in paths}

    def of(self, scan: Path) -> list[Path]:
        return self._files.get(_bare_name(scan, self._root), [])
