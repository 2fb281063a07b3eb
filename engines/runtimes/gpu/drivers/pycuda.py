"""The driver through PyCUDA, for programs that already use it. It has no graphs."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
from pycuda import driver as cuda

from ..kernels import cubin
from .contract import BLOCK, Argument, Bytes, Kernel, NoGpuError, gpu_failure, grid


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except cuda.Error as error:
        raise gpu_failure(str(error), out_of_memory=isinstance(error, cuda.MemoryError)) from error


@cache
def _primary_context() -> Any:
    """Kept for good: PyCUDA detaches a context when its wrapper is collected, which a primary one refuses."""
    return cuda.Device(0).retain_primary_context()


class Adapter:
    name = "pycuda"

    def __init__(self) -> None:
        try:
            cuda.init()
            device = cuda.Device(0)
        except cuda.Error as error:
            raise NoGpuError(f"the NVIDIA driver finds no usable GPU ({error})", "check nvidia-smi") from error
        with _translated():
            self.cuda_version: int = cuda.get_driver_version()
            self.device_name: str = device.name()
            major, minor = device.compute_capability()
            self._context = _primary_context()
        self.sm: int = 10 * major + minor
        self._module: Any = None
        with self.current():
            self._stream = cuda.Stream(1)  # non-blocking
        self.stream: int = self._stream.handle

    def with_own_stream(self, owner: ExitStack) -> Self:
        other = copy.copy(self)
        other._module, other._stream = self._loaded_module(), cuda.Stream(1)
        other.stream = other._stream.handle
        owner.callback(delattr, other, "_stream")  # PyCUDA destroys a stream when it is collected
        return other

    def _loaded_module(self) -> Any:
        self._module = self._module or cuda.module_from_buffer(cubin(self.sm))
        return self._module

    @contextmanager
    def current(self) -> Iterator[None]:
        with _translated():
            self._context.push()
            try:
                yield
            finally:
                cuda.Context.pop()

    def allocate(self, size: int, owner: ExitStack) -> int:
        allocation = cuda.mem_alloc(size)
        owner.callback(allocation.free)
        return int(allocation)

    def allocate_pinned(self, size: int, owner: ExitStack) -> Bytes:
        pinned: Bytes = cuda.pagelocked_empty(size, np.uint8)
        owner.callback(pinned.base.free)  # type: ignore[union-attr]
        return pinned

    def upload(self, pinned: Bytes, address: int) -> None:
        cuda.memcpy_htod_async(address, pinned, self._stream)

    def download(self, address: int, pinned: Bytes) -> None:
        cuda.memcpy_dtoh_async(pinned, address, self._stream)

    def kernel(self, name: str) -> Kernel:
        function = self._loaded_module().get_function(name)

        def launch(rows: int, columns: int, arguments: Sequence[Argument]) -> None:
            function(*arguments, grid=grid(rows, columns), block=(*BLOCK, 1), stream=self._stream)

        return launch

    def synchronize(self) -> None:
        self._stream.synchronize()

    def record(self, enqueue: Callable[[], None], owner: ExitStack) -> Callable[[], None]:
        return enqueue

    def time_ms(self, steps: Sequence[Callable[[], None]]) -> list[float]:
        events = [cuda.Event() for _ in range(len(steps) + 1)]
        events[0].record(self._stream)
        for step, after in zip(steps, events[1:], strict=True):
            step()
            after.record(self._stream)
        self.synchronize()
        return [after.time_since(before) for before, after in pairwise(events)]
