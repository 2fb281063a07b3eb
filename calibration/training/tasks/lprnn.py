"""LPRNN's three losses (equation 13), on simulated speckle."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from ....engines.pixels.arrays import Pixels
from ...data.batches import SimulatedCrops, check_crop
from ...export.onnx_file import export_despeckler
from ...networks.lprnn import Lprnn, critic
from ...networks.prssd import CONTRAST_GAIN
from ...recipe import LprnnRecipe
from ..losses import detail_weight, grain_of


def edge_errors(output: Tensor, truth: Tensor) -> Tensor:
    """Between the vertical gradients."""
    return (output - truth).diff(dim=2).abs()


class Contest(nn.Module):
    def __init__(self, recipe: LprnnRecipe) -> None:
        super().__init__()
        self.generator = Lprnn(recipe.network.widths, recipe.network.depths)
        self.critic = critic()


class LprnnTask:
    def __init__(self, recipe: LprnnRecipe, scans: Sequence[Pixels], device: torch.device) -> None:
        self.network = Contest(recipe)
        check_crop(recipe.data, self.network.generator.stride)
        self._recipe = recipe
        self._device = device
        self._crops = SimulatedCrops(recipe.data, recipe.seed, scans)

    def loss(self, step: int) -> Tensor:
        recipe = self._recipe
        judge = self.network.critic
        pairs = torch.from_numpy(np.stack(self._crops.at(step))).to(self._device)
        speckled, truth = pairs[:, :1].contiguous(), pairs[:, 1:].contiguous()
        output = self.network.generator(speckled)
        grain = grain_of(speckled, truth)
        made, real = (CONTRAST_GAIN * (each - truth.mean((2, 3), keepdim=True)) for each in (output, truth))
        # Each side's loss reaches its own weights only, so one backward pass trains both.
        fixed = {name: weight.detach() for name, weight in judge.named_parameters()}
        fooling = functional.softplus(-functional_call(judge, fixed, (made,))).mean()
        judging = functional.softplus(judge(made.detach())).mean() + functional.softplus(-judge(real)).mean()
        total: Tensor = (
            ((output - truth).abs() * detail_weight(truth, grain, recipe.detail) / grain).mean()
            + recipe.edge * (edge_errors(output, truth) / grain).mean()
            + recipe.adversarial * (fooling + judging)
        )
        return total

    def export(self, path: Path) -> list[Path]:
        plain = self.network.generator
        enhanced = copy.deepcopy(plain)
        enhanced.enhanced = True
        return [export_despeckler(plain, path), export_despeckler(enhanced, path.with_stem(f"{path.stem}-enhanced"))]
