"""A frame's way through the GPU: one upload, two kernels around the network, one download."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...arrays import Layout, Pixels
from ...drivers.contract import Driver
from ..contract import padded

HEADER_BYTES = 256  # holds the strength, and keeps the frame after it aligned


@dataclass(frozen=True)
class BoundNetwork:
    enqueue: Callable[[], None]
    capturable: Callable[[], bool]


class Network(Protocol):
    real_bits: int

    def bind(self, size: tuple[int, int], source: int, target: int, stream: int, owner: ExitStack) -> BoundNetwork:
        """Readies the network for images of this height and width at these device addresses."""


class FrameSequence:
    """For one layout. All is allocated here, and belongs to `owner`."""

    def __init__(self, driver: Driver, network: Network, layout: Layout, owner: ExitStack) -> None:
        self._driver = driver
        height, width = layout.height, layout.width
        size = (padded(height), padded(width))
        tissue_at = HEADER_BYTES + layout.nbytes
        outgoing = driver.allocate_pinned(tissue_at + height * width, owner)
        incoming = driver.allocate_pinned(layout.nbytes, owner)
        self._strength = outgoing[:4].view(np.float32)
        self._frame = outgoing[HEADER_BYTES:tissue_at].view(layout.dtype).reshape(layout.shape)
        self._tissue = outgoing[tissue_at:].reshape(height, width)
        self._result = incoming.view(layout.dtype).reshape(layout.shape)

        uploaded, result = driver.allocate(outgoing.nbytes, owner), driver.allocate(incoming.nbytes, owner)
        source, target = (driver.allocate(size[0] * size[1] * network.real_bits // 8, owner) for _ in range(2))
        bound = network.bind(size, source, target, driver.stream, owner)
        frame, form = uploaded + HEADER_BYTES, (height, width, layout.channels, layout.bits)

        def launch(name: str, over: tuple[int, int], addresses: list[int], numbers: list[int]) -> Callable[[], None]:
            kernel, arguments = driver.kernel(name), [*map(np.uint64, addresses), *map(np.int32, numbers)]
            return lambda: kernel(*over, arguments)  # type: ignore[arg-type]

        self._steps: dict[str, Callable[[], None]] = {
            "upload": lambda: driver.upload(outgoing, uploaded),
            "prepare": launch("prepare", size, [frame, source], [*form, *size, network.real_bits]),
            "network": bound.enqueue,
            "finish": launch(
                "finish",
                (height, width),
                [frame, uploaded + tissue_at, uploaded, source, target, result],
                [*form, size[1], network.real_bits],
            ),
            "download": lambda: driver.download(result, incoming),
        }
        outgoing[:] = 0
        self._enqueue()  # TensorRT finishes setting up in its first run, which a graph cannot hold
        driver.synchronize()
        self._replay = driver.record(self._enqueue, owner) if bound.capturable() else self._enqueue

    def _enqueue(self) -> None:
        for step in self._steps.values():
            step()

    def run(self, frame: Pixels, strength: float, tissue: Pixels | None) -> Pixels:
        self._frame[:] = frame
        self._tissue[:] = 255 if tissue is None else tissue
        self._strength[:] = strength
        self._replay()
        self._driver.synchronize()
        return self._result.copy()

    def stages_ms(self) -> dict[str, float]:
        """Runs the last frame again, step by step."""
        return dict(zip(self._steps, self._driver.time_ms(list(self._steps.values())), strict=True))
