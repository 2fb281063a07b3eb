"""Lends each cine a frame sequence on the GPU.

Each sequence has two TensorRT contexts, which take much memory. So one that is given back is kept only until a cine
needs another size: the next still of a batch, or the next trial of a live run, is likely to have the same.
"""

import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from ...compute.background import finished, in_background
from ...storage.cache import digest
from ..contract import Draft, Geometry, Job, Session
from .drivers.contract import Driver, GpuError
from .kernels import compiler_version, source
from .sequence import FrameSequence
from .work import GpuNetwork


class GpuNetworks(Protocol):
    """What runs the engine and the overlay network."""

    note: str
    identity: tuple[object, ...]

    def for_geometry(self, geometry: Geometry) -> tuple[GpuNetwork, GpuNetwork]: ...

    def prepared(self) -> None:
        """A new size has had its first run."""


@dataclass(frozen=True, eq=False)
class _Allocation:
    geometry: Geometry
    sequence: FrameSequence
    owner: ExitStack


class GpuSession:
    """Its sequence goes back to the runtime when it is dropped. After a failure it is of no further use."""

    def __init__(self, runtime: "GpuRuntime", allocation: _Allocation) -> None:
        self._runtime = runtime
        self._allocation = allocation
        self._give_back = weakref.finalize(self, runtime.idle.append, allocation)
        self.forget()

    def start(self, job: Job) -> Draft:
        with self._on_device() as sequence:
            return sequence.start(job)

    def forget(self) -> None:
        self._allocation.sequence.forget()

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
    def __init__(self, driver: Driver, networks: GpuNetworks) -> None:
        self.driver = driver
        self.note = f"{driver.device_name}, {networks.note}"
        card = (driver.device_name, driver.sm, driver.cuda_version, driver.name)
        # All that its results depend on.
        self.identity = (*card, compiler_version(), digest(source()), *networks.identity)
        self.idle: list[_Allocation] = []
        self._networks = networks
        self._preparing = threading.Lock()
        weakref.finalize(self, _free, driver, self.idle)

    def open(self, geometry: Geometry) -> Future[Session]:
        """An idle sequence is ready at once, and a new one is prepared in the background."""
        for allocation in [each for each in self.idle if each.geometry == geometry]:
            with suppress(ValueError):  # another thread has just taken or freed it
                self.idle.remove(allocation)
                return finished(GpuSession(self, allocation))
        return in_background(partial(self.prepare, geometry), "compiler")

    def prepare(self, geometry: Geometry) -> Session:
        with self._preparing, self.driver.current(), ExitStack() as owner:
            self.free_idle()
            network, overlays = self._networks.for_geometry(geometry)
            sequence = FrameSequence(self.driver, network, overlays, geometry, owner)
            self._networks.prepared()
            return GpuSession(self, _Allocation(geometry, sequence, owner.pop_all()))

    def free_idle(self) -> None:
        _free(self.driver, self.idle)


def _free(driver: Driver, allocations: list[_Allocation]) -> None:
    with suppress(GpuError, IndexError), driver.current():  # another thread may take the last one
        while allocations:
            allocations.pop().owner.close()
