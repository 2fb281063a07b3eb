"""What the trainer needs to know of a network, and which recipe makes which."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from ..engines.arrays import Pixels
from .export import Signature
from .overlay_task import OverlayTask
from .prssd_task import PrssdTask
from .recipe import OverlayRecipe, Recipe


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...

    @property
    def signature(self) -> Signature: ...

    def loss(self, step: int) -> Tensor:
        """On data that depends on the seed and the step alone, so that a run resumes exactly."""


def make_task(recipe: Recipe, scans: Sequence[Pixels], device: torch.device) -> Task:
    if isinstance(recipe, OverlayRecipe):
        return OverlayTask(recipe, scans, device)
    return PrssdTask(recipe, scans, device)
