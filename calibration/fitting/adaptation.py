"""Trains `prssd` on, for one scanner."""

import copy
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace

from ...engines.catalogue import DEFAULT_ENGINE, find_network
from ...engines.pixels.arrays import Pixels
from ..export.onnx_file import export_with_memory, load_exported
from ..networks.memory import MemoryUNet
from ..networks.on_frame import on_cine, on_frame
from ..recipe import MemoryRecipe, load_recipe
from ..training.devices import Devices
from ..training.tasks.memory import MemoryTask
from ..training.trainer import Trainer
from .footage import MaskedFrame
from .twin import SimulatedScanner

LEARNING_RATE = 0.0007
DETAIL = 10.0  # well over the recipe's: removing more speckle must not cost lesions
SCENES_IN_PLAY, STEPS_PER_SCENE = 80, 6
MOST_STEPS = 2500  # further from the general weights, a part of the way is no longer a working network
CROP_PX, CROPS_PER_FRAME = 96, 12


def _tissue_crops(shots: Sequence[MaskedFrame], side_px: int) -> list[Pixels]:
    """The ones with least of the screen in them."""
    rng, crops = np.random.default_rng(0), []
    for shot in shots:
        grey, tissue = (
            np.pad(
                plane[shot.mask.box.slices], [(0, max(0, side_px - side)) for side in shot.mask.tissue.shape], "reflect"
            )
            for plane in (shot.grey, shot.tissue)
        )
        corners = rng.integers(np.array(grey.shape) - side_px + 1, size=(4 * CROPS_PER_FRAME, 2))
        boxes = [np.s_[top : top + side_px, left : left + side_px] for top, left in corners]
        crops += [grey[box].copy() for box in sorted(boxes, key=lambda box: -tissue[box].mean())[:CROPS_PER_FRAME]]
    return crops


def _recipe() -> MemoryRecipe:
    """That of the general network, with batches that a CPU gets through in minutes."""
    recipe = load_recipe(f"{DEFAULT_ENGINE}-memory-finish")
    assert isinstance(recipe, MemoryRecipe)
    data = replace(
        recipe.data,
        crop_px=CROP_PX,
        scenes_in_play=SCENES_IN_PLAY,
        steps_per_scene=STEPS_PER_SCENE,
        simulated_crops=10,
        real_crops=2,
    )
    # In coarse grain the smallest events cannot be told from chance, so on stills they would teach false spots.
    cines = replace(recipe.cines, frames=3, crops=3, stills=2, frames_as_stills=0)
    loss = replace(recipe.loss, detail=DETAIL)
    return replace(recipe, learning_rate=LEARNING_RATE, steps=MOST_STEPS, data=data, cines=cines, loss=loss)


class Adaptation:
    """Trains for up to `seconds`. The result can be taken in part, as the whole of it may fade small lesions more."""

    def __init__(
        self,
        twin: SimulatedScanner,
        shots: Sequence[MaskedFrame],
        seconds: float,
        devices: Devices,
        advance: Callable[[], None],
    ) -> None:
        recipe = _recipe()
        shape = recipe.network
        self._general = MemoryUNet(shape.widths, shape.depths, shape.decoder_depths)
        load_exported(self._general, find_network(DEFAULT_ENGINE))

        def task(recipe: MemoryRecipe, scans: Sequence[Pixels], device: torch.device) -> MemoryTask:
            matched = MemoryTask(recipe, scans, device, twin.scene)
            matched.network.load_state_dict(self._general.state_dict())
            return matched

        trainer = Trainer(recipe, _tissue_crops(shots, CROP_PX), None, devices, task)
        for _ in trainer.steps(seconds):
            advance()
        self.steps = trainer.steps_done
        self._adapted = trainer.network.cpu().state_dict()

    def _network(self, share: float, strength: float) -> MemoryUNet:
        network = copy.deepcopy(self._general).eval()
        network.load_state_dict(
            {name: each.lerp(self._adapted[name], share) for name, each in network.state_dict().items()}
        )
        network.unet.head.weight.data *= strength  # the head gives the change to the input
        return network

    def method(self, share: float, strength: float) -> Callable[[Pixels], Pixels]:
        return partial(on_frame, self._network(share, strength).still)

    def cine_method(self, share: float, strength: float) -> Callable[[Pixels], Iterable[Pixels]]:
        return partial(on_cine, self._network(share, strength))

    def exported(self, share: float, strength: float) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            return export_with_memory(self._network(share, strength), Path(scratch, "adapted.onnx")).read_bytes()
