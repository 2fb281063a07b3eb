"""What is compared: engines and peers, which can be run on anything, and results that were made elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...engines.despeckler import Despeckler
from ...engines.pixels.arrays import Pixels
from .archive import Excerpt
from .peers import Method
from .results import ResultsFolder

Role = Literal["input", "engine", "peer", "folder"]


@dataclass(frozen=True)
class Filter:
    name: str
    role: Role
    method: Method

    @property
    def strength(self) -> float | None:
        return self.method.strength if isinstance(self.method, Despeckler) else None

    def through(self, frames: Pixels, count: int) -> Iterator[Pixels]:
        """The results for at least the last `count` frames of a cine. Only an engine has use for those before."""
        if isinstance(self.method, Despeckler):
            return self.method.video(frames)
        return map(self.method, frames[-count:])

    def last_results(self, excerpt: Excerpt, count: int) -> Pixels:
        return np.stack(list(self.through(excerpt.frames, count))[-count:])


Contender = Filter | ResultsFolder
INPUT = Filter("input", "input", np.copy)
