"""The options that mean the same in every command."""

from dataclasses import dataclass

from .catalogue import DEFAULT_ENGINE
from .despeckler import Despeckler


@dataclass(frozen=True)
class Settings:
    engine: str = DEFAULT_ENGINE
    runtime: str = "auto"
    strength: float = 1.0
    threads: int | None = None
    region: str = "auto"
    temporal: bool = True
    scanner: str | None = None

    def despeckler(self) -> Despeckler:
        return Despeckler(
            self.engine,
            self.runtime,
            self.strength,
            self.threads,
            self.region,
            temporal=self.temporal,
            scanner=self.scanner,
        )
