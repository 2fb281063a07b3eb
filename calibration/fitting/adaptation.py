"""Trains `prssd` on, for one scanner."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from msgspec.structs import replace

from ...engines.arrays import Pixels
from ...engines.catalogue import DEFAULT_ENGINE, find_network
from ..export import export_despeckler
from ..networks.prssd import CONTRAST_GAIN, RealTimeUNet
from ..recipe import PrssdRecipe, load_recipe
from ..rig import Rig
from ..tasks.prssd import PrssdTask
from ..training import Trainer
from .footage import Shot
from .twin import Twin

LEARNING_RATE = 0.001
SCENES_IN_PLAY, STEPS_PER_SCENE = 80, 6
CROPS_PER_FRAME = 12


def load_exported(network: RealTimeUNet, path: Path) -> None:
    """Exporting keeps the layers' names, but for the first and last, whose gains it folds in."""
    graph = onnx.load(path).graph
    weights = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer}
    first, *_, last = (node.input[1] for node in graph.node if node.op_type == "Conv")
    weights |= {"stem.weight": weights[first] / CONTRAST_GAIN, "head.weight": weights[last] * CONTRAST_GAIN}
    network.load_state_dict({name: weights[name] for name in network.state_dict()})


def _tissue_crops(shots: Sequence[Shot], side_px: int) -> list[Pixels]:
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


def adapt(
    twin: Twin, shots: Sequence[Shot], seconds: float, rig: Rig, output: Path, advance: Callable[[], None]
) -> int:
    """Writes the network, and returns how many steps there was time for."""
    recipe = load_recipe(DEFAULT_ENGINE)
    assert isinstance(recipe, PrssdRecipe)
    data = replace(
        recipe.data, scenes_in_play=SCENES_IN_PLAY, steps_per_scene=STEPS_PER_SCENE, simulated_crops=12, real_crops=2
    )
    recipe = replace(
        recipe, learning_rate=LEARNING_RATE, data=data, network=replace(recipe.network, factored=False), steps=10**9
    )

    def task(recipe: PrssdRecipe, scans: Sequence[Pixels], device: torch.device) -> PrssdTask:
        matched = PrssdTask(recipe, scans, device, twin.scene)
        load_exported(matched.network, find_network(DEFAULT_ENGINE))
        return matched

    trainer = Trainer(recipe, _tissue_crops(shots, data.crop_px), None, rig, task)
    for _ in trainer.steps(seconds):
        advance()
    export_despeckler(trainer.network, output)
    return trainer.steps_done
