"""The driver through cuda-bindings, which needs no compiler and has graphs."""

import copy
import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import Any, Self

import numpy as np
from cuda.bindings import driver as cuda

from ..kernels import cubin
from .contract import BLOCK, Argument, Bytes, Kernel, NoGpuError, gpu_failure, grid


def _call(function: Any, *arguments: Any) -> Any:
    status, *values = function(*arguments)
    if status != cuda.CUresult.CUDA_SUCCESS:
        out_of_memory = status == cuda.CUresult.CUDA_ERROR_OUT_OF_MEMORY
        raise gpu_failure(f"{function.__name__} gave {status.name}", out_of_memory=out_of_memory)
    return values[0] if values else None


class Adapter:
    name = "cuda-bindings"

    def __init__(self) -> None:
        (status,) = cuda.cuInit(0)
        if status != cuda.CUresult.CUDA_SUCCESS:
            raise NoGpuError(f"the NVIDIA driver finds no usable GPU ({status.name})", "check nvidia-smi")
        self.cuda_version: int = _call(cuda.cuDriverGetVersion)
        device = _call(cuda.cuDeviceGet, 0)
        self.device_name: str = _call(cuda.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()
        attributes = cuda.CUdevice_attribute
        major = _call(cuda.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
        minor = _call(cuda.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
        self.sm: int = 10 * major + minor
        # The primary context is the one that TensorRT and torch use too.
        self._context = _call(cuda.cuDevicePrimaryCtxRetain, device)
        self._module: Any = None
        with self.current():
            self.stream = int(_call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING))

    def with_own_stream(self, owner: ExitStack) -> Self:
        other = copy.copy(self)
        other._module = self._loaded_module()
        other.stream = int(_call(cuda.cuStreamCreate, cuda.CUstream_flags.CU_STREAM_NON_BLOCKING))
        owner.callback(cuda.cuStreamDestroy, other.stream)
        return other

    def _loaded_module(self) -> Any:
        if self._module is None:
            self._module = _call(cuda.cuModuleLoadData, cubin(self.sm))
        return self._module

    @contextmanager
    def current(self) -> Iterator[None]:
        _call(cuda.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            cuda.cuCtxPopCurrent()

    def allocate(self, size: int, owner: ExitStack) -> int:
        address = _call(cuda.cuMemAlloc, size)
        owner.callback(cuda.cuMemFree, address)
        return int(address)

    def allocate_pinned(self, size: int, owner: ExitStack) -> Bytes:
        address = _call(cuda.cuMemHostAlloc, size, 0)
        owner.callback(cuda.cuMemFreeHost, address)
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))

    def upload(self, pinned: Bytes, address: int) -> None:
        _call(cuda.cuMemcpyHtoDAsync, address, pinned.ctypes.data, pinned.nbytes, self.stream)

    def download(self, address: int, pinned: Bytes) -> None:
        _call(cuda.cuMemcpyDtoHAsync, pinned.ctypes.data, address, pinned.nbytes, self.stream)

    def kernel(self, name: str) -> Kernel:
        function = _call(cuda.cuModuleGetFunction, self._loaded_module(), name.encode())

        def launch(rows: int, columns: int, arguments: Sequence[Argument]) -> None:
            values = [np.array(argument) for argument in arguments]
            addresses = np.array([value.ctypes.data for value in values], np.uint64)
            shape = (*grid(rows, columns), 1, *BLOCK, 1)
            _call(cuda.cuLaunchKernel, function, *shape, 0, self.stream, addresses.ctypes.data, 0)

        return launch

    def synchronize(self) -> None:
        _call(cuda.cuStreamSynchronize, self.stream)

    def record(self, enqueue: Callable[[], None], owner: ExitStack) -> Callable[[], None]:
        # Thread-local, so that another engine may load meanwhile.
        _call(cuda.cuStreamBeginCapture, self.stream, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        try:
            enqueue()
        except BaseException:
            status, graph = cuda.cuStreamEndCapture(self.stream)  # or the stream is lost for good
            if status == cuda.CUresult.CUDA_SUCCESS:
                cuda.cuGraphDestroy(graph)
            raise
        graph = _call(cuda.cuStreamEndCapture, self.stream)
        owner.callback(cuda.cuGraphDestroy, graph)
        executable = _call(cuda.cuGraphInstantiate, graph, 0)
        owner.callback(cuda.cuGraphExecDestroy, executable)
        return lambda: _call(cuda.cuGraphLaunch, executable, self.stream)

    def time_ms(self, steps: Sequence[Callable[[], None]]) -> list[float]:
        with ExitStack() as owner:
            events = []
            for _ in range(len(steps) + 1):
                events.append(_call(cuda.cuEventCreate, 0))
                owner.callback(cuda.cuEventDestroy, events[-1])
            _call(cuda.cuEventRecord, events[0], self.stream)
            for step, after in zip(steps, events[1:], strict=True):
                step()
                _call(cuda.cuEventRecord, after, self.stream)
            self.synchronize()
            return [_call(cuda.cuEventElapsedTime, *pair) for pair in pairwise(events)]
