"""Lends each cine a frame sequence. New ones are prepared aside, and a few idle ones are kept."""

import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from ...compute.background import finished, in_background
from ...masks.plan import Mask, Plan
from ...pixels.arrays import Pixels
from ...storage.cache import digest
from ..contract import SHAPES_KEPT, Blend, DeviceSession, Geometry, Stamp
from .drivers.contract import Driver, GpuError
from .kernels import compiler_version, source
from .sequence import FrameSequence
from .steps import Network


class Networks(Protocol):
    """What runs the engine and the overlay network."""

    note: str
    identity: tuple[object, ...]

    def for_geometry(self, geometry: Geometry) -> tuple[Network, Network]: ...

    def prepared(self) -> None:
        """A new shape has had its first run."""


@dataclass(frozen=True, eq=False)
class _Allocation:
    geometry: Geometry
    sequence: FrameSequence
    owner: ExitStack


class GpuSession:
    def __init__(self, runtime: "GpuRuntime", allocation: _Allocation) -> None:
        self._runtime, self._allocation = runtime, allocation
        self._give_back = weakref.finalize(self, runtime.idle.append, allocation)
        allocation.sequence.forget()

    def run(self, plan: Plan, frame: Pixels, bits: int, blend: Blend, stamp: Stamp) -> tuple[Pixels, Mask]:
        with self._on_device() as sequence:
            return sequence.run(plan, frame, bits, blend, stamp)

    def stages_ms(self) -> dict[str, float]:
        with self._on_device() as sequence:
            return sequence.stages_ms()

    @contextmanager
    def _on_device(self) -> Iterator[FrameSequence]:
        try:
            with self._runtime.driver.current():
                yield self._allocation.sequence
        except GpuError:
            self._give_back.detach()  # half-run work must not leak into another frame
            _free(self._runtime.driver, [self._allocation])
            raise


class GpuRuntime:
    def __init__(self, driver: Driver, networks: Networks) -> None:
        self.driver, self._networks = driver, networks
        self.note = f"{driver.device_name}, {networks.note}"
        card = (driver.device_name, driver.sm, driver.cuda_version, driver.name)
        self.identity = (*card, compiler_version(), digest(source()), *networks.identity)
        self.idle: list[_Allocation] = []  # the most recently used comes last
        self._preparing = threading.Lock()
        weakref.finalize(self, _free, driver, self.idle)

    def open(self, geometry: Geometry) -> Future[DeviceSession]:
        for allocation in [each for each in self.idle if each.geometry == geometry]:
            with suppress(ValueError):  # it has just been freed
                self.idle.remove(allocation)
                return finished(GpuSession(self, allocation))
        return in_background(partial(self._prepare, geometry), "compiler")

    def _prepare(self, geometry: Geometry) -> DeviceSession:
        with self._preparing, self.driver.current(), ExitStack() as owner:
            while len(self.idle) >= SHAPES_KEPT:
                _free(self.driver, [self.idle.pop(0)])
            sequence = FrameSequence(self.driver, *self._networks.for_geometry(geometry), geometry, owner)
            self._networks.prepared()
            return GpuSession(self, _Allocation(geometry, sequence, owner.pop_all()))


def _free(driver: Driver, allocations: list[_Allocation]) -> None:
    with suppress(GpuError), driver.current():
        while allocations:
            allocations.pop().owner.close()
