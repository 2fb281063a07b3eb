"""One line that names all that decides a result's pixels. Outputs and manifests carry it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from ... import __version__
from ..catalogue import WEIGHTS, Engine
from ..masks.regions import Region
from ..scanner.file import read_scanner
from ..storage.cache import digest

MASK_NETWORKS = ("overlays.onnx", "layout.onnx")


@dataclass(frozen=True)
class Provenance:
    """The part that needs files to be read, and never changes."""

    start: str

    @classmethod
    def of(cls, engine: Engine, scanner: Path | None, region: Region) -> Self:
        parts = [f"unspeckle {__version__}", f"engine {engine.name}"]
        if engine.file:
            parts.append(f"weights sha256 {digest(engine.file.read_bytes())}")
            parts.append(f"masks sha256 {digest(b''.join((WEIGHTS / name).read_bytes() for name in MASK_NETWORKS))}")
        if scanner:
            parts.append(f"scanner sha256 {digest(msgspec.json.encode(read_scanner(scanner)))} where it fits")
        return cls(", ".join([*parts, f"region {region}"]))

    def line(self, runtime: str, strength: float, temporal: bool) -> str:
        return f"{self.start}, runtime {runtime}, strength {strength:g}, temporal {'on' if temporal else 'off'}"
