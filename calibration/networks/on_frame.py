"""Runs a torch network on a frame, as an engine would."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...engines.pixels.arrays import Layout, Pixels
from ...engines.runtimes.contract import Geometry
from ...engines.runtimes.reference import ReferenceEstimator, run_whole


@torch.no_grad()
def on_frame(network: Callable[[Tensor], Tensor], frame: Pixels) -> Pixels:
    geometry = Geometry(Layout.of(frame))
    estimator = ReferenceEstimator(lambda image: network(torch.from_numpy(image)[None, None])[0, 0].numpy())
    return run_whole(estimator, geometry, frame)
