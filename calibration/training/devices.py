"""Where training runs: the device, its precision, and the other ranks under `torchrun`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import cv2
import torch
from torch import Tensor, distributed

from ...engines.errors import UnspeckleError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Devices:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    precision: torch.dtype = torch.float32
    rank: int = 0
    ranks: int = 1

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """In place, over all ranks, in one message."""
        if self.ranks > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.ranks
            distributed.all_reduce(flat)
            for tensor, mean in zip(tensors, torch.split(flat, [tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(mean.view(tensor.shape))

    def any(self, flag: bool) -> bool:
        self.average([votes := torch.tensor([float(flag)], device=self.device)])
        return bool(votes > 0)


@contextmanager
def open_devices(device: str, precision: str, threads: int | None) -> Iterator[Devices]:
    cv2.setNumThreads(1)  # its pool would fight torch's over small images
    torch.set_flush_denormal(True)  # dead channels' momenta decay into them, which CPUs take slowly
    if threads:
        torch.set_num_threads(threads)
    if device == "cuda" and not torch.cuda.is_available():
        raise UnspeckleError("torch sees no CUDA device; install a CUDA build of torch, or use --device cpu")
    cuda = device != "cpu" and torch.cuda.is_available()
    place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if cuda else torch.device("cpu")
    if cuda:
        torch.cuda.set_device(place)
    if precision == "auto":
        precision = "fp32" if not cuda else "bf16" if torch.cuda.is_bf16_supported(False) else "fp16"
    if not distributed.is_torchelastic_launched():
        yield Devices(place, PRECISIONS[precision])
        return
    distributed.init_process_group("nccl" if cuda else "gloo")
    try:
        yield Devices(place, PRECISIONS[precision], distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
