"""A batch's record of each file, which is also how it resumes and knows its own outputs."""

import hashlib
import os
from collections import Counter
from pathlib import Path
from typing import Literal, Self

import msgspec

from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import write_atomically

MANIFEST = "unspeckle-manifest.json"
JOURNAL = ".unspeckle-journal"  # a line for each file finished since the manifest was written
FORMAT_VERSION = 1

Outcome = Literal["despeckled", "unchanged", "skipped", "failed"]
Cause = Literal["own output", "storage", "crash"]  # those that the node and the summary must tell from the rest


class Fingerprint(msgspec.Struct, frozen=True):
    """Tells whether a file is still the same."""

    size: int
    modified_ns: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            return cls(status.st_size, status.st_mtime_ns, hashlib.file_digest(file, "sha256").hexdigest())

    def fits(self, path: Path) -> bool:
        """The content is read only if the date has changed, as it does when a folder is copied."""
        if not path.is_file():
            return False
        status = path.stat()
        if status.st_size != self.size:
            return False
        return status.st_mtime_ns == self.modified_ns or self.of(path).sha256 == self.sha256


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    path: str  # within both folders. It is empty until the batch records the entry.
    outcome: Outcome
    reason: str
    frames: int = 0
    misfit_frames: int = 0  # to which the scanner file was not applied
    share_filtered: float | None = None  # of all its pixels
    processing: str = ""
    source: Fingerprint | None = None
    output: Fingerprint | None = None
    replaced: Fingerprint | None = None  # our earlier output, which a kill or a failure may have left in place
    cause: Cause | None = None  # of a skip or a failure

    @classmethod
    def failed(cls, reason: str, cause: Cause | None = None) -> Self:
        return cls("", "failed", printable(reason), cause=cause)

    @classmethod
    def skipped(cls, reason: str, cause: Cause | None = None) -> Self:
        return cls("", "skipped", printable(reason), cause=cause)

    def own_output(self, path: Path) -> Fingerprint | None:
        """The fingerprint of the file at `path`, if the batch wrote it and nobody has edited it."""
        for fingerprint in (self.output, self.replaced):
            if fingerprint and fingerprint.fits(path):
                return fingerprint
        return None


class _Versioned(msgspec.Struct):
    format_version: int


class _Document(_Versioned):
    complete: bool
    summary: dict[str, int]
    files: list[Entry]


def printable(text: object) -> str:
    """Names from old archives need not be valid UTF-8."""
    return os.fsencode(str(text)).decode(errors="backslashreplace")


class Manifest:
    def __init__(self, folder: Path) -> None:
        self.path = folder / MANIFEST
        self._journal = folder / JOURNAL
        entries: list[Entry] = []
        try:
            if self.path.exists():
                text = self.path.read_text(encoding="utf-8-sig")
                if msgspec.json.decode(text, type=_Versioned).format_version > FORMAT_VERSION:
                    raise UnspeckleError(f"{self.path} comes from a newer unspeckle; upgrade to resume it")
                entries = msgspec.json.decode(text, type=_Document).files
            if self._journal.exists():
                whole_lines = self._journal.read_bytes().split(b"\n")[:-1]  # a kill may have cut the last
                entries += [msgspec.json.decode(line, type=Entry) for line in whole_lines]
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UnspeckleError(f"{self.path} or its journal is damaged; delete both, and add --overwrite") from error
        self.entries = {entry.path: entry for entry in entries}

    def record(self, entry: Entry) -> None:
        self.entries[entry.path] = entry
        with self._journal.open("ab") as journal:
            journal.write(msgspec.json.encode(entry) + b"\n")

    def save(self, *, complete: bool) -> None:
        files = sorted(self.entries.values(), key=lambda entry: entry.path)
        summary = Counter[str](entry.outcome for entry in files)
        document = _Document(FORMAT_VERSION, complete, dict(summary), files)
        write_atomically(self.path, msgspec.json.format(msgspec.json.encode(document)))
        self._journal.unlink(missing_ok=True)
