"""The list of all that a GPU does for one frame, and the networks that can go into it."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from .drivers.contract import Argument, Driver

Size = tuple[int, int]  # height and width
FLOAT_BYTES = 4


class Address(int):
    """On the device."""


NULL = Address(0)


@dataclass(frozen=True)
class BoundNetwork:
    enqueue: Callable[[], None]
    capturable: Callable[[], bool]


class GpuNetwork(Protocol):
    real_bits: int  # of its tensors: 16 or 32
    sampler_steps: int  # 0 for a plain network
    has_memory: bool

    def bind(
        self, size: Size, sources: Sequence[int], targets: Sequence[int], driver: Driver, owner: ExitStack
    ) -> BoundNetwork:
        """Readies the network for images of this size at these device addresses."""


@dataclass
class WorkList:
    """Copies, kernels and networks, by name and in order. Their memory belongs to `owner`."""

    driver: Driver
    owner: ExitStack
    items: list[tuple[str, Callable[[], None]]] = field(default_factory=list)
    networks: list[BoundNetwork] = field(default_factory=list)
    buffers: dict[str, Address] = field(default_factory=dict)

    def buffer(self, name: str, size: Size, item_bytes: int = 1) -> Address:
        self.buffers[name] = Address(self.driver.allocate(size[0] * size[1] * item_bytes, self.owner))
        return self.buffers[name]

    def add(self, name: str, enqueue: Callable[[], None]) -> None:
        self.items.append((name, enqueue))

    def launch(self, name: str, over: Size, *values: Address | int | float) -> None:
        """Adds the kernel of this name, with a thread for each place of `over`."""
        kernel = self.driver.kernel(name)
        arguments = [_as_argument(value) for value in values]
        self.add(name, lambda: kernel(*over, arguments))

    def bind(
        self, network: GpuNetwork, size: Size, sources: Sequence[Address], targets: Sequence[Address]
    ) -> Callable[[], None]:
        """Gives what runs the network, to be added once or more."""
        bound = network.bind(size, sources, targets, self.driver, self.owner)
        self.networks.append(bound)
        return bound.enqueue

    def enqueue(self) -> None:
        for _, enqueue in self.items:
            enqueue()


def divided(size: Size, down: int, across: int) -> Size:
    """How many cells of so many pixels cover it."""
    return math.ceil(size[0] / down), math.ceil(size[1] / across)


def _as_argument(value: Address | int | float) -> Argument:
    if isinstance(value, Address):
        return np.uint64(value)
    if isinstance(value, int):
        return np.int32(value)
    return np.float32(value)
