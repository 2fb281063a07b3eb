"""What every runtime computes. `reference.py` spells it out in plain NumPy.

A network maps (1, 1, H, W) luma from 0 to 1 to the same, with H and W multiples of STRIDE. With Y the frame's luma
and c each of its channels:

    estimate = enlarged(steadied(network(scan)))
    change   = (estimate − Y) · strength, in tissue only
    c'       = c + change · (c + TINT_FLOOR) / (Y + TINT_FLOOR)

So luma moves by exactly `change`, a tint keeps its hue, and grey stays grey.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..masks.plan import Mask, Plan
from ..masks.regions import Box
from ..pixels.arrays import Layout, Pixels
from ..pixels.scale import working_side

GPU_RUNTIME = "tensorrt"
STRIDE = 32
SHAPES_KEPT = 4
TINT_FLOOR = 1 / 16  # near black the ratio of channels is only codec noise

Stamp = Callable[[str], None]  # notes that a stage of the step has ended


@dataclass(frozen=True)
class Geometry:
    """All that decides the sizes of a cine's buffers."""

    area: Layout  # of the frame's box
    scale: float = 1.0
    spares_graphics: bool = True

    @property
    def working_size(self) -> tuple[int, int]:
        return working_side(self.area.height, self.scale), working_side(self.area.width, self.scale)

    @property
    def padded_size(self) -> tuple[int, int]:
        height, width = self.working_size
        return padded(height), padded(width)


class Blend(NamedTuple):
    strength: float
    steadies: bool  # if not, the temporal stage starts afresh


@dataclass(frozen=True)
class Work:
    """One frame's share. `luma` and `tissue` cover the box."""

    box: Box
    luma: Pixels
    tissue: Pixels  # 0 keeps a pixel exact
    scan: Pixels  # the luma at the working scale, without its graphics
    white: int
    strength: float
    tolerance: float  # of the temporal stage, as a share of white. With 0 it starts afresh.


class Session(Protocol):
    """One cine's buffers on the CPU. They hold its previous estimate."""

    def run(self, work: Work, frame: Pixels, stamp: Stamp) -> None:
        """Despeckles the box of `frame`, in place. After a failure, the session is of no further use."""


class Runtime(Protocol):
    name: str

    def open(self, geometry: Geometry, *, wait: bool = True) -> Session:
        """A new shape compiles. Without `wait` that is done in the background, and frames run more slowly meanwhile."""

    def prepare_for_any_shape(self) -> None:
        """Does now what opening without `wait` would otherwise have to."""


class DeviceSession(Protocol):
    """One cine's buffers on a GPU, which makes the masks too."""

    def run(self, plan: Plan, frame: Pixels, bits: int, blend: Blend, stamp: Stamp) -> tuple[Pixels, Mask]:
        """After a failure, the session is of no further use."""


class DeviceRuntime(Protocol):
    note: str  # the card and the library
    identity: tuple[object, ...]  # all that its results depend on

    def open(self, geometry: Geometry) -> Future[DeviceSession]:
        """A new shape is prepared in the background."""


def padded(side: int) -> int:
    return side + -side % STRIDE
