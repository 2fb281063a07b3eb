"""The conditional DDPM, the teacher of `ddpm`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ....engines.pixels.arrays import Pixels
from ...data.batches import check_crop
from ...data.pairs import Pairs
from ...networks.ddpm import GAIN, Diffusion, smooth_l1
from ...networks.diffusion import DIFFUSION_STEPS
from ...recipe import DdpmRecipe
from ..losses import detail_weight, grain_of

# Shares of the compact model's crops that are trained as the engines will meet them.
FIRST_STEP_SHARE = 0.45
LATER_STEP_SHARE = 0.2


class DdpmTask:
    def __init__(self, recipe: DdpmRecipe, scans: Sequence[Pixels], device: torch.device) -> None:
        self.network = Diffusion(recipe.network)
        check_crop(recipe.data, self.network.unet.stride)
        self._recipe = recipe
        self._pairs = Pairs(recipe.data, recipe.seed, scans, device)

    def loss(self, step: int) -> Tensor:
        scan, truth = self._pairs.at(step)
        rng = np.random.default_rng([self._recipe.seed, 3, step])
        noise = torch.from_numpy(rng.standard_normal(tuple(scan.shape), np.float32)).to(scan.device)
        model = self.network
        start = truth.clone()
        # Only near the end does the diffused image tell the compact model more than the scan does.
        spread = (1 - rng.random(len(scan))) ** (2 if model.unet.compact else 1)
        times = (np.ceil(spread * DIFFUSION_STEPS) / DIFFUSION_STEPS).tolist()
        if model.predicts_noise:
            return smooth_l1(model.errors(scan, truth, start, times, noise))
        # The engines' path has no noise, and carries the model's own estimate. A model that never met that would take
        # its estimate for evidence, and fade faint lesions a little more at every step.
        first = int(FIRST_STEP_SHARE * len(scan))  # the crops before this index take a first step
        later = int((FIRST_STEP_SHARE + LATER_STEP_SHARE) * len(scan))  # and those from there to here a later one
        order = rng.permutation(len(scan))
        scan, truth, start = scan[order], truth[order], start[order]
        times[:first] = [1.0] * first
        noise[:later] = 0
        start[:first] = scan[:first]
        if later > first:
            start[first:later] = model.deterministic(scan[first:later], 1)
        errors = model.errors(scan, truth, start, times, noise)
        grain = grain_of(scan, truth)
        return smooth_l1(errors / (2 * GAIN * grain), detail_weight(truth, grain, self._recipe.detail))

    def export(self, path: Path) -> list[Path]:
        return []  # a thousand steps make no engine; `distill` takes the checkpoint
