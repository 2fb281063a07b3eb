"""A trained DDPM, loaded from its checkpoint."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ..networks.ddpm import Diffusion
from ..networks.on_frame import on_frame
from ..recipe import DdpmRecipe, kind_of
from .checkpoint import read_checkpoint

DETERMINISTIC_STEPS = 8  # as the shipped distillation starts from


def load_teacher(path: Path) -> Diffusion:
    remedy = "give the .checkpoint.safetensors of `unspeckle train --recipe ddpm`"
    stored = read_checkpoint(path, remedy)
    recipe = stored.run.recipe
    if not isinstance(recipe, DdpmRecipe):
        raise UnspeckleError(f"{path} holds a {kind_of(recipe)} network, not a ddpm; {remedy}")
    if stored.step < recipe.steps:
        raise UnspeckleError(f"{path} is at step {stored.step} of {recipe.steps}; finish its training first")
    teacher = Diffusion(recipe.network)
    stored.fill({f"network.{name}": tensor for name, tensor in teacher.state_dict().items()})
    return teacher


def teacher_methods(path: Path, samples: int, threads: int) -> dict[str, Callable[[Pixels], Pixels]]:
    """Its deterministic estimate and, if there are `samples`, the full ancestral sampler."""
    torch.set_num_threads(threads)
    teacher = load_teacher(path).eval()

    def mean_sample(count: int, scan: Tensor) -> Tensor:
        return teacher.ancestral(scan.expand(count, -1, -1, -1), torch.Generator().manual_seed(0)).mean(0, keepdim=True)

    networks: dict[str, Callable[[Tensor], Tensor]] = {
        f"teacher, deterministic in {DETERMINISTIC_STEPS} steps": partial(
            teacher.deterministic, steps=DETERMINISTIC_STEPS
        )
    }
    if samples:
        networks["teacher, one sample"] = partial(mean_sample, 1)
    if samples > 1:
        networks[f"teacher, mean of {samples} samples"] = partial(mean_sample, samples)
    return {name: partial(on_frame, network) for name, network in networks.items()}
