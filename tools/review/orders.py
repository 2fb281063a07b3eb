"""What a server asks of a `Reviewer`, which may be in another process."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Seek:
    engine: str  # a name, or a file
    strength: float
    index: int


@dataclass(frozen=True)
class Export:
    engine: str
    beside: str | None
    strength: float
    frames: range
    suffix: str | None  # None for the scan's own kind
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / "export"

    @property
    def ticket(self) -> Path:
        """The export goes on for as long as this file exists, so removing the folder cancels it."""
        return self.folder / "wanted"
