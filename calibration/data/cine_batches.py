"""The crops of cines for each training step. They depend on the seed and the step alone, so a run resumes exactly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...engines.pixels.arrays import Pixels
from ...engines.runtimes.memory.contract import MOTION_CELL_PX
from ..recipe import MemoryRecipe
from .batches import MIRRORED_SHARE, ON_ITS_SIDE_SHARE, UPSIDE_DOWN_SHARE
from .cine_feed import CineSource, cines_from
from .cines import SceneMaker, SimulatedCine
from .scenes import SCENE_PX

CUT_SHARE, JUMP_SHARE = 0.04, 0.05  # of the crops, which go on in another cine, or at another place in their own
LONGEST_JUMP_PX = 24


class CineBatch(NamedTuple):
    """Pictures are from 0 to 1. The first four are (frames, N, ...), and the stills (N, 1, H, W)."""

    speckled: Tensor
    truth: Tensor
    tissue: Tensor
    places: Tensor  # for each pixel, the (x, y) from −1 to 1 where its tissue was found in the frame before
    still: Tensor
    still_truth: Tensor


class _Crops(NamedTuple):
    """Where each pixel of a batch comes from."""

    slots: Tensor  # (frames, N)
    points: Tensor  # (frames, N, H, W, 2) of whole (x, y)
    axes: Tensor  # (N, 2, 2): the scene's (x, y) for a step across the crop, and for one down


class CineCrops:
    """A sliding window of cines is kept on the device. Each is simulated once and cropped many times."""

    def __init__(self, recipe: MemoryRecipe, make_scene: SceneMaker, device: torch.device) -> None:
        self._recipe, self._device = recipe, device
        self._source = CineSource(make_scene, recipe.cines.frames, recipe.cines.events, recipe.seed)
        slots, frames, cells = recipe.data.scenes_in_play, recipe.cines.frames, SCENE_PX // MOTION_CELL_PX
        planes = (slots, frames + 1, SCENE_PX, SCENE_PX)
        self._speckled = torch.empty(planes, dtype=torch.uint8, device=device)
        self._truth = torch.empty(planes, dtype=torch.float16, device=device)
        self._tissue = torch.empty(planes, dtype=torch.uint8, device=device)
        self._motion = torch.empty((slots, frames, 2, cells, cells), device=device)
        self._held = range(0)
        self._feed: Iterator[SimulatedCine] = iter(())

    def _slide_to(self, first: int) -> None:
        slots = len(self._speckled)
        wanted = range(first, first + slots)
        if not self._held.start <= first < self._held.stop:
            # A GPU leaves the CPU's cores free to simulate.
            workers = torch.get_num_threads() - 1 if self._device.type == "cuda" else 0
            self._feed, self._held = cines_from(self._source, first, workers), range(first, first)
        for index in range(self._held.stop, wanted.stop):
            cine = next(self._feed)
            self._speckled[index % slots] = torch.from_numpy(cine.speckled)
            self._truth[index % slots] = torch.from_numpy(cine.truth)
            self._tissue[index % slots] = torch.from_numpy(cine.tissue)
            self._motion[index % slots] = torch.from_numpy(cine.motion)
        self._held = wanted

    def at(self, step: int) -> CineBatch:
        data, cines = self._recipe.data, self._recipe.cines
        self._slide_to(int(step // data.steps_per_scene))
        rng = np.random.default_rng([self._recipe.seed, 1, step])
        moving, still = self._draw(rng, cines.frames, cines.crops), self._draw(rng, 1, data.simulated_crops)
        return CineBatch(
            _cropped(self._speckled, moving) / 255,
            _cropped(self._truth, moving) / 255,
            _cropped(self._tissue, moving) / 255,
            self._places(moving),
            _cropped(self._speckled[:, -1:], still)[0] / 255,
            _cropped(self._truth[:, -1:], still)[0] / 255,
        )

    def _draw(self, rng: Generator, frames: int, count: int) -> _Crops:
        side_px = self._recipe.data.crop_px
        later = np.arange(frames)[:, None] >= rng.integers(1, max(2, frames), count)
        slot, other_slot = rng.integers(len(self._speckled), size=(2, count))
        slots = np.where(later & (rng.random(count) < CUT_SHARE), other_slot, slot)
        jumps = rng.integers(-LONGEST_JUMP_PX, LONGEST_JUMP_PX + 1, (count, 2)) * (rng.random((count, 1)) < JUMP_SHARE)
        corners = rng.integers(SCENE_PX - side_px + 1, size=(count, 2)) + later[..., None] * jumps
        axes = _random_axes(rng, count)
        origins = corners.clip(0, SCENE_PX - side_px) + (side_px - 1) * (axes.sum(1) < 0)
        return self._crops_from(*(torch.from_numpy(each).to(self._device) for each in (slots, origins, axes)))

    def _crops_from(self, slots: Tensor, origins: Tensor, axes: Tensor) -> _Crops:
        steps = torch.arange(self._recipe.data.crop_px, device=self._device)
        offsets = steps[:, None] * axes[:, None, None, 0] + steps[:, None, None] * axes[:, None, None, 1]
        return _Crops(slots, origins[:, :, None, None] + offsets, axes)

    def _places(self, crops: _Crops) -> Tensor:
        frames, count, side_px = crops.points.shape[:3]
        cells = self._motion[crops.slots, torch.arange(frames, device=self._device)[:, None]]
        in_scene = (crops.points.flatten(0, 1) + 0.5) * (2 / SCENE_PX) - 1
        motion = functional.grid_sample(cells.flatten(0, 1), in_scene, "bilinear", "border", align_corners=False)
        motion = motion.view(frames, count, 2, side_px, side_px)
        across, down = ((motion * axis[:, :, None, None]).sum(2) for axis in crops.axes.unbind(1))
        middles = torch.arange(side_px, device=self._device) + 0.5
        return torch.stack([middles + across, middles[:, None] + down], -1) * (2 / side_px) - 1


def _random_axes(rng: Generator, count: int) -> Pixels:
    """Mirrored and turned as often as `random_crop` does it."""
    axes = np.zeros((count, 2, 2), np.int64)
    axes[:, 0, 0] = np.where(rng.random(count) < MIRRORED_SHARE, -1, 1)
    axes[:, 1, 1] = np.where(rng.random(count) < UPSIDE_DOWN_SHARE, -1, 1)
    return np.where(rng.random((count, 1, 1)) < ON_ITS_SIDE_SHARE, axes[:, ::-1], axes)


def _cropped(planes: Tensor, crops: _Crops) -> Tensor:
    frames = torch.arange(len(crops.slots), device=planes.device)[:, None, None, None]
    x, y = crops.points.unbind(-1)
    return planes[crops.slots[..., None, None], frames, y, x].unsqueeze(2).float()
