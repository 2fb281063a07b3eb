"""The crops of cines for each training step. They depend on the seed and the step alone, so a run resumes exactly."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...engines.runtimes.memory.contract import MOTION_CELL_PX
from ..recipe import MemoryRecipe
from .batches import MIRRORED_SHARE, ON_ITS_SIDE_SHARE, UPSIDE_DOWN_SHARE
from .cine_feed import CineSource, cines_from
from .cines import SceneMaker, SimulatedCine
from .scenes import SCENE_PX

CUT_SHARE, JUMP_SHARE = 0.06, 0.25  # of the crops, which go on in another cine, or at another place in their own
LONGEST_JUMP_PX = 24


class CineBatch(NamedTuple):
    """Pictures are from 0 to 1. The first four are (frames, N, ...), and the stills (N, 1, H, W)."""

    speckled: Tensor
    truth: Tensor
    tissue: Tensor
    places: Tensor  # for each pixel, the (x, y) from −1 to 1 where its tissue was found in the frame before
    still: Tensor
    still_truth: Tensor


class _Crop(NamedTuple):
    """Where one cine of a batch comes from, and how it is turned."""

    windows: list[tuple[int, int, slice, slice]]  # for each frame: its slot, its plane there, its rows and columns
    flipped_axes: list[int]
    is_on_its_side: bool

    def turned(self, planes: Tensor) -> Tensor:
        flipped = planes.flip(self.flipped_axes)
        return flipped.mT if self.is_on_its_side else flipped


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
        # Row i holds each cell's share in pixel i, for enlarging the motion along one side.
        self._enlarging = functional.interpolate(torch.eye(cells, device=device)[None], SCENE_PX, mode="linear")[0].T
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
        moving = [self._draw(rng, range(cines.frames)) for _ in range(cines.crops)]
        is_at_rest = rng.random(data.simulated_crops) >= cines.frames_as_stills
        planes = np.where(is_at_rest, cines.frames, rng.integers(cines.frames, size=data.simulated_crops))
        stills = [self._draw(rng, [plane]) for plane in planes.tolist()]
        with torch.autocast(self._device.type, enabled=False):  # a place must be right to a fraction of a pixel
            return CineBatch(
                _cropped(self._speckled, moving),
                _cropped(self._truth, moving),
                _cropped(self._tissue, moving),
                torch.stack([self._places(crop) for crop in moving], 1),
                _cropped(self._speckled, stills)[0],
                _cropped(self._truth, stills)[0],
            )

    def _draw(self, rng: Generator, planes: Sequence[int]) -> _Crop:
        """It is mirrored and turned as often as `random_crop` does it."""
        side_px, slots = self._recipe.data.crop_px, len(self._speckled)
        slot, corner = int(rng.integers(slots)), rng.integers(SCENE_PX - side_px + 1, size=2)
        surprise_at, windows = rng.integers(1, max(2, len(planes))), []
        for frame, plane in enumerate(planes):
            if frame == surprise_at and rng.random() < CUT_SHARE:
                slot = int(rng.integers(slots))
            if frame == surprise_at and rng.random() < JUMP_SHARE:
                corner = (corner + rng.integers(-LONGEST_JUMP_PX, LONGEST_JUMP_PX + 1, 2)).clip(0, SCENE_PX - side_px)
            top, left = corner.tolist()
            windows.append((slot, plane, slice(top, top + side_px), slice(left, left + side_px)))
        flipped_axes = [axis for axis, share in ((-1, MIRRORED_SHARE), (-2, UPSIDE_DOWN_SHARE)) if rng.random() < share]
        return _Crop(windows, flipped_axes, rng.random() < ON_ITS_SIDE_SHARE)

    def _places(self, crop: _Crop) -> Tensor:
        side_px, enlarging = self._recipe.data.crop_px, self._enlarging
        motion = [
            enlarging[rows] @ self._motion[slot, plane] @ enlarging[columns].T
            for slot, plane, rows, columns in crop.windows
        ]
        across, down = crop.turned(torch.stack(motion)).unbind(1)
        if -1 in crop.flipped_axes:
            across = -across
        if -2 in crop.flipped_axes:
            down = -down
        if crop.is_on_its_side:
            across, down = down, across
        middles = torch.arange(side_px, device=self._device) + 0.5
        return torch.stack([each * (2 / side_px) - 1 for each in (middles + across, middles[:, None] + down)], -1)


def _cropped(planes: Tensor, crops: list[_Crop]) -> Tensor:
    """From grey levels to (frames, N, 1, H, W) from 0 to 1."""
    cines = [crop.turned(torch.stack([planes[window] for window in crop.windows])) for crop in crops]
    return torch.stack(cines, 1).unsqueeze(2).float() / 255
