"""Runs a torch network on a frame or a cine, as an engine would."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...engines.pixels.arrays import Floats, Layout, Pixels
from ...engines.runtimes.contract import Geometry
from ...engines.runtimes.memory.reference import ReferenceMemoryEstimator
from ...engines.runtimes.reference import ReferenceEstimator, run_whole
from .memory import MemoryUNet


@torch.no_grad()
def on_frame(network: Callable[[Tensor], Tensor], frame: Pixels) -> Pixels:
    geometry = Geometry(Layout.of(frame))
    estimator = ReferenceEstimator(lambda image: network(torch.from_numpy(image)[None, None])[0, 0].numpy())
    return run_whole(estimator, geometry, frame)


def on_cine(network: MemoryUNet, frames: Pixels) -> list[Pixels]:
    @torch.no_grad()
    def infer(image: Floats, past: Floats) -> tuple[Floats, Floats]:
        estimate, gates = network(torch.from_numpy(image)[None, None], torch.from_numpy(past)[None])
        return estimate[0, 0].numpy(), gates[0].numpy()

    geometry = Geometry(Layout.of(frames[0]))
    estimator = ReferenceMemoryEstimator(infer, geometry)
    return [run_whole(estimator, geometry, frame) for frame in frames]
