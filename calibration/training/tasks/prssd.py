"""What a `prssd` without memory is trained to do: the weighted sum of the loss terms."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import asdict, replace
from torch import Tensor

from ....engines.pixels.arrays import Pixels
from ...data.batches import RealBatch, RealCrops, SimulatedCrops, check_crop
from ...export.onnx_file import export_despeckler
from ...networks.prssd import RealTimeUNet
from ...recipe import Loss, PrssdRecipe
from ..losses import blind_spot_loss, brightness_loss, flatness_loss, rayleigh_loss, simulated_loss, ssim_loss


def loss_on_stills(
    despeckle: Callable[[Tensor], Tensor], speckled: Tensor, truth: Tensor, real: RealBatch, weights: Loss
) -> Tensor:
    results = despeckle(torch.cat([speckled, real.masked]))
    on_simulated, on_real = torch.split(results, [len(speckled), len(real.masked)])
    self_supervised = blind_spot_loss(on_real, real.scans, real.blind_spots)
    self_supervised = self_supervised + weights.rayleigh * rayleigh_loss(on_real, real.scans)
    return (
        simulated_loss(on_simulated, speckled, truth, weights.detail)
        # Against the truth: against the scan itself, SSIM would reward speckle.
        + weights.ssim * ssim_loss(on_simulated, truth)
        + weights.flatness * flatness_loss(on_simulated, speckled)
        + weights.real_scans * self_supervised
        + weights.brightness * brightness_loss(on_real, real.scans)
    )


class PrssdTask:
    def __init__(self, recipe: PrssdRecipe, scans: Sequence[Pixels], device: torch.device) -> None:
        self.network = RealTimeUNet(**asdict(recipe.network))
        check_crop(recipe.data, self.network.stride)
        self._shape, self._weights = recipe.network, recipe.loss
        self._device = device
        self._real = RealCrops(recipe.data, recipe.seed, scans, device)
        self._simulated = SimulatedCrops(recipe.data, recipe.seed, scans)

    def loss(self, step: int) -> Tensor:
        speckled, truth = torch.from_numpy(np.stack(self._simulated.at(step))).to(self._device).chunk(2, 1)
        return loss_on_stills(self.network, speckled, truth, self._real.at(step), self._weights)

    def export(self, path: Path) -> list[Path]:
        plain = RealTimeUNet(**asdict(replace(self._shape, factored=False)))
        plain.load_state_dict(self.network.plain_weights())
        return [export_despeckler(plain, path)]
