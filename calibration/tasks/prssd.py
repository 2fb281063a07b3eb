"""What `prssd` is trained to do: the weighted sum of the loss terms."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from msgspec.structs import asdict, replace
from numpy.random import Generator
from torch import Tensor

from ...engines.arrays import Pixels
from ...engines.errors import UnspeckleError
from ...stream.simulation.scanner import Scan
from ..batches import Batches, SimulatedCrops, check_crop
from ..checkpoint import read_checkpoint
from ..export import export_despeckler
from ..losses import blind_spot_loss, brightness_loss, rayleigh_loss, simulated_loss, ssim_loss
from ..networks.prssd import RealTimeUNet
from ..recipe import PrssdRecipe, Recipe, kind_of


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


def continued_task(start: Path, recipe: Recipe, scans: Sequence[Pixels], device: torch.device) -> PrssdTask:
    """Starts from the weights of a checkpoint, whose network may have fewer levels or blocks."""
    remedy = "give a checkpoint of a prssd network that this recipe's contains"
    stored = read_checkpoint(start, remedy)
    if not isinstance(recipe, PrssdRecipe) or not isinstance(stored.run.recipe, PrssdRecipe):
        raise UnspeckleError(f"a {kind_of(recipe)} network cannot start from a {kind_of(stored.run.recipe)}; {remedy}")
    task = PrssdTask(recipe, scans, device)
    weights = {name.partition(".")[2]: each for name, each in stored.tensors.items() if name.startswith("network.")}
    own = task.network.state_dict()
    if any(name not in own or own[name].shape != each.shape for name, each in weights.items()):
        raise UnspeckleError(f"{start} holds layers that this network lacks; {remedy}")
    task.network.grow_from(weights)
    return task
