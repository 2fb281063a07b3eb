"""What `prssd` is trained to do: the weighted sum of the loss terms."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..engines.arrays import Pixels
from ..engines.errors import UnspeckleError
from ..engines.runtimes.contract import STRIDE
from .batches import Batches
from .export import Signature
from .losses import blind_spot_loss, brightness_loss, rayleigh_loss, simulated_loss, ssim_loss
from .networks.prssd import RealTimeUNet
from .recipe import PrssdRecipe


class PrssdTask:
    signature = Signature("image", "despeckled", (1, 1, None, None), STRIDE)

    def __init__(self, recipe: PrssdRecipe, scans: Sequence[Pixels], device: torch.device) -> None:
        self.network = RealTimeUNet(recipe.network.widths, recipe.network.depths, recipe.network.residual)
        if recipe.data.crop_px % self.network.stride:
            raise UnspeckleError(f"crop_px must be a multiple of this network's stride, {self.network.stride}")
        self._weights = recipe.loss
        self._batches = Batches(recipe.data, recipe.seed, scans, device)

    def loss(self, step: int) -> Tensor:
        batch, weights = self._batches.at(step), self._weights
        outputs = self.network(torch.cat([batch.speckled, batch.real_masked]))
        simulated, real = outputs.split([len(batch.speckled), len(batch.real)])
        self_supervised = blind_spot_loss(real, batch.real, batch.blind_spots)
        self_supervised += weights.rayleigh * rayleigh_loss(real, batch.real)
        return (
            simulated_loss(simulated, batch.speckled, batch.truth, weights.detail)
            # Against the truth: against the scan itself, SSIM would reward speckle.
            + weights.ssim * ssim_loss(simulated, batch.truth)
            + weights.real_scans * self_supervised
            + weights.brightness * brightness_loss(real, batch.real)
        )
