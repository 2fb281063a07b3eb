"""Trains `prssd` on, for one scanner."""

import copy
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import asdict, replace

from ...engines.catalogue import DEFAULT_ENGINE, find_network
from ...engines.pixels.arrays import Pixels
from ..export.onnx_file import export_despeckler, load_exported
from ..networks.on_frame import on_frame
from ..networks.prssd import RealTimeUNet
from ..recipe import PrssdRecipe, load_recipe
from ..training.devices import Devices
from ..training.tasks.prssd import PrssdTask
from ..training.trainer import Trainer
from .footage import MaskedFrame
from .twin import SimulatedScanner

LEARNING_RATE = 0.0007
DETAIL = 10.0  # well over the recipe's: removing more speckle must not cost lesions
SCENES_IN_PLAY, STEPS_PER_SCENE = 80, 6
MOST_STEPS = 2500  # further from the general weights, a part of the way is no longer a working network
CROPS_PER_FRAME = 12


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
        recipe = load_recipe(DEFAULT_ENGINE)
        assert isinstance(recipe, PrssdRecipe)
        data = replace(
            recipe.data,
            scenes_in_play=SCENES_IN_PLAY,
            steps_per_scene=STEPS_PER_SCENE,
            simulated_crops=12,
            real_crops=2,
            teacher="",  # it knows this scanner no better than the general weights do
        )
        shape, loss = replace(recipe.network, factored=False), replace(recipe.loss, detail=DETAIL)
        recipe = replace(recipe, learning_rate=LEARNING_RATE, data=data, network=shape, loss=loss, steps=MOST_STEPS)
        self._general = RealTimeUNet(**asdict(shape))
        load_exported(self._general, find_network(DEFAULT_ENGINE))

        def task(recipe: PrssdRecipe, scans: Sequence[Pixels], device: torch.device) -> PrssdTask:
            matched = PrssdTask(recipe, scans, device, twin.scene)
            matched.network.load_state_dict(self._general.state_dict())
            return matched

        trainer = Trainer(recipe, _tissue_crops(shots, data.crop_px), None, devices, task)
        for _ in trainer.steps(seconds):
            advance()
        self.steps, self._adapted = trainer.steps_done, trainer.network.cpu().state_dict()

    def _network(self, share: float, strength: float) -> RealTimeUNet:
        network = copy.deepcopy(self._general).eval()
        network.load_state_dict(
            {name: each.lerp(self._adapted[name], share) for name, each in network.state_dict().items()}
        )
        network.head.weight.data *= strength  # the head gives the change to the input
        return network

    def method(self, share: float, strength: float) -> Callable[[Pixels], Pixels]:
        return partial(on_frame, self._network(share, strength))

    def exported(self, share: float, strength: float) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            return export_despeckler(self._network(share, strength), Path(scratch, "adapted.onnx")).read_bytes()
