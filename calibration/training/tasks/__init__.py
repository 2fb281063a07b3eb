"""What each network is trained to do, and which recipe makes which."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ....engines.pixels.arrays import Pixels
from ...recipe import (
    DdpmRecipe,
    LayoutRecipe,
    LprnnRecipe,
    MemoryRecipe,
    OverlayRecipe,
    PaperRecipe,
    PrssdRecipe,
    Schedule,
    StripsRecipe,
)
from .contract import Task
from .ddpm import DdpmTask
from .layout import LayoutTask
from .lprnn import LprnnTask
from .memory import MemoryTask
from .overlays import OverlayTask
from .paper import PaperTask
from .prssd import PrssdTask

TASKS: dict[type[Schedule], Callable[[Any, Sequence[Pixels], torch.device], Task]] = {
    PrssdRecipe: PrssdTask,
    MemoryRecipe: MemoryTask,
    PaperRecipe: PaperTask,
    DdpmRecipe: DdpmTask,
    LprnnRecipe: LprnnTask,
    OverlayRecipe: OverlayTask,
    LayoutRecipe: LayoutTask,
    StripsRecipe: LayoutTask,
}
