"""The crops for each training step. They depend on the seed and the step alone, so a run resumes exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ..engines.arrays import Floats, Pixels
from ..engines.errors import UnspeckleError
from .grain import grain_filters
from .recipe import Data
from .scenes import training_scene

_SCENES, _CROPS = 0, 1  # independent random streams
BLIND_SHARE = 0.02
BLIND_REACH_PX = 2


@dataclass(frozen=True)
class Batch:
    """Each is (N, 1, H, W), on a scale of 0 to 1."""

    speckled: Tensor
    truth: Tensor
    real: Tensor
    real_masked: Tensor
    blind_spots: Tensor


class Batches:
    def __init__(self, data: Data, seed: int, scans: Sequence[Pixels], device: torch.device) -> None:
        self._data, self._seed, self._device = data, seed, device
        self._scans = [scan for scan in scans if min(scan.shape) >= data.crop_px]
        if not self._scans:
            raise UnspeckleError(f"no scan is at least {data.crop_px} pixels each way; add larger ones")
        self._grains = grain_filters(self._scans)
        self._scene = lru_cache(2 * data.scenes_in_play)(self._simulate)

    def _simulate(self, index: int) -> Floats:
        rng = np.random.default_rng([self._seed, _SCENES, index])
        scene = training_scene(rng, self._grains, self._data.real_grain_share)
        return np.stack([scene.speckled, scene.truth], dtype=np.float32)

    def at(self, step: int) -> Batch:
        data = self._data
        rng = np.random.default_rng([self._seed, _CROPS, step])
        # A sliding window of scenes: each is simulated once and cropped many times.
        scenes = step // data.steps_per_scene + rng.integers(data.scenes_in_play, size=data.simulated_crops)
        pairs = np.stack([self._crop(rng, self._scene(int(index))) for index in scenes])
        scans = rng.integers(len(self._scans), size=data.real_crops)
        real = np.stack([self._crop(rng, self._scans[index][None]) for index in scans], dtype=np.float32)
        masked, blind_spots = mask_blind_spots(rng, real)
        images = (torch.from_numpy(image / 255) for image in (pairs[:, :1], pairs[:, 1:], real, masked))
        return Batch(*(tensor.to(self._device) for tensor in (*images, torch.from_numpy(blind_spots))))

    def _crop(self, rng: Generator, planes: Pixels) -> Pixels:
        size = self._data.crop_px
        top, left = (rng.integers(side - size + 1) for side in planes.shape[1:])
        crop = planes[:, top : top + size, left : left + size]
        crop = crop[:, :, :: rng.choice([1, -1])][:, :: 1 if rng.random() < 0.8 else -1]
        return crop.swapaxes(1, 2) if rng.random() < 0.04 else crop  # some clips are stored on their side


def mask_blind_spots(rng: Generator, images: Floats) -> tuple[Floats, Pixels]:
    """Noise2Void's masking: a few pixels take the value of a neighbour. Also returns which ones."""
    blind = rng.random(images.shape) < BLIND_SHARE
    image, channel, row, column = np.nonzero(blind)
    reach = range(-BLIND_REACH_PX, BLIND_REACH_PX + 1)
    down, across = rng.choice([(y, x) for y in reach for x in reach if y or x], len(row)).T

    def moved(start: Pixels, offset: Pixels, side: int) -> Pixels:
        return np.where((start + offset < 0) | (start + offset >= side), start - offset, start + offset)

    masked = images.copy()
    masked[blind] = images[image, channel, moved(row, down, images.shape[2]), moved(column, across, images.shape[3])]
    return masked, blind
