"""PyTorch in the place of TensorRT, so that `make gpu-check` can run the real sequence on a machine without it."""

import ctypes
import tomllib
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from ...engines.catalogue import DEFAULT_ENGINE, find_network
from ...engines.masks.overlays import NETWORK as OVERLAYS
from ...engines.runtimes.contract import Geometry
from ...engines.runtimes.gpu.drivers.contract import Driver
from ...engines.runtimes.gpu.masks import FEATURE_PLANES
from ...engines.runtimes.gpu.work import BoundNetwork, GpuNetwork, Size
from ...engines.runtimes.memory.contract import memory_shapes
from ..networks.memory import MemoryUNet
from ..networks.overlays import OverlayNet
from .onnx_file import load_exported


def _recipe(name: str) -> dict[str, Any]:
    """Without msgspec, which the machine may lack."""
    return tomllib.loads((Path(__file__).parents[1] / f"recipes/{name}.toml").read_text())


class _TorchNetwork:
    """On the device `cpu` it is for a driver whose memory is the host's."""

    sampler_steps = 0

    def __init__(self, module: nn.Module, device: str) -> None:
        self._device = device
        self.has_memory = isinstance(module, MemoryUNet)
        self.real_bits = 16 if device == "cuda" else 32
        self._module = module.to(device, torch.float16 if device == "cuda" else torch.float32).eval()

    def _at(self, address: int, shape: tuple[int, ...]) -> Tensor:
        if self._device == "cpu":
            memory = (ctypes.c_float * torch.Size(shape).numel()).from_address(address)
            return torch.frombuffer(memory, dtype=torch.float32).view(shape)
        interface = {"shape": shape, "typestr": "<f2", "data": (int(address), False), "version": 2}
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")

    def bind(
        self, size: Size, sources: Sequence[int], targets: Sequence[int], driver: Driver, owner: ExitStack
    ) -> BoundNetwork:
        shapes = memory_shapes(*size).values() if self.has_memory else [(1, *size, FEATURE_PLANES), (1, 1, *size)]
        tensors = [self._at(address, shape) for address, shape in zip([*sources, *targets], shapes, strict=True)]
        inputs, outputs = tensors[: len(sources)], tensors[len(sources) :]

        def in_order() -> AbstractContextManager[object]:
            if self._device == "cuda":
                return torch.cuda.stream(torch.cuda.ExternalStream(driver.stream))  # type: ignore[no-untyped-call]
            driver.synchronize()
            return nullcontext()

        def enqueue() -> None:
            with torch.no_grad(), in_order():
                results = self._module(*inputs)
                for output, result in zip(outputs, results if self.has_memory else [results], strict=True):
                    output.copy_(result)

        return BoundNetwork(enqueue, capturable=lambda: False)  # PyTorch allocates as it goes


class TorchNetworks:
    """The default engine and the overlay network, with their shipped weights."""

    note = "PyTorch standing in for TensorRT"
    identity: tuple[object, ...] = (note,)

    def __init__(self, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise ImportError("this torch has no CUDA")
        engine = MemoryUNet(**_recipe(f"{DEFAULT_ENGINE}-memory")["network"])
        overlays = OverlayNet(*_recipe("overlays")["widths"])
        load_exported(engine, find_network(DEFAULT_ENGINE))
        load_exported(overlays, OVERLAYS)
        self._networks = (_TorchNetwork(engine, device), _TorchNetwork(overlays, device))

    def for_geometry(self, geometry: Geometry) -> tuple[GpuNetwork, GpuNetwork]:
        return self._networks

    def prepared(self) -> None:
        pass
