"""What `prssd` is trained to do: the weighted sum of the loss terms."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from msgspec.structs import asdict, replace
from numpy.random import Generator
from torch import Tensor

from ....engines.pixels.arrays import Pixels
from ....stream.simulation.scanner import Scan
from ...data.batches import Batches, SimulatedCrops, check_crop
from ...export.onnx_file import export_despeckler
from ...networks.prssd import RealTimeUNet
from ...recipe import PrssdRecipe
from ..losses import blind_spot_loss, brightness_loss, rayleigh_loss, simulated_loss, ssim_loss


class PrssdTask:
    def __init__(
        self,
        recipe: PrssdRecipe,
        scans: Sequence[Pixels],
        device: torch.device,
        scene: Callable[[Generator], Scan] | None = None,
    ) -> None:
        self.network = RealTimeUNet(**asdict(recipe.network))
        check_crop(recipe.data, self.network.stride)
        self._shape, self._weights = recipe.network, recipe.loss
        self._batches = Batches(
            SimulatedCrops(recipe.data, recipe.seed, scans, scene), recipe.data, recipe.seed, scans, device
        )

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

    def export(self, path: Path) -> list[Path]:
        plain = RealTimeUNet(**asdict(replace(self._shape, factored=False)))
        plain.load_state_dict(self.network.plain_weights())
        return [export_despeckler(plain, path)]
