"""The crops for each training step. They depend on the seed and the step alone, so a run resumes exactly."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ...engines.catalogue import find_network
from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.scanner import Scan
from ..recipe import Data
from .grain import grain_filters
from .scenes import SceneShares, training_scene

_SCENES, _CROPS, _REAL = 0, 1, 2  # independent random streams
MIRRORED_SHARE, UPSIDE_DOWN_SHARE, ON_ITS_SIDE_SHARE = 0.5, 0.2, 0.04  # some clips are stored so
BLIND_SHARE = 0.02
BLIND_REACH_PX = 2


class RealBatch(NamedTuple):
    """Each is (N, 1, H, W), on a scale of 0 to 1."""

    scans: Tensor
    masked: Tensor
    blind_spots: Tensor


def check_crop(data: Data, stride: int) -> None:
    if data.crop_px % stride:
        raise UnspeckleError(f"crop_px must be a multiple of this network's stride, {stride}")


def scene_shares(data: Data) -> SceneShares:
    return SceneShares(
        data.even_share,
        data.reflector_share,
        data.real_grain_share,
        data.faint_share,
        data.harsh_phantoms,
        data.low_contrast_share,
        data.small_lesion_share,
        data.enlarged_share,
    )


def _teacher(engine: str) -> Callable[[Pixels], Floats]:
    # From a file, it runs at the scene's own scale. In 16 bits, its estimate is not rounded to grey levels.
    despeckle = Despeckler(find_network(engine), "openvino", strength=1, threads=1, region="all")
    return lambda speckled: despeckle(speckled * np.uint16(257)) / np.float32(257)


class SimulatedCrops:
    """`scene` replaces the general simulator."""

    def __init__(
        self, data: Data, seed: int, scans: Sequence[Pixels], scene: Callable[[Generator], Scan] | None = None
    ) -> None:
        self._data, self._seed = data, seed
        self._make = scene or partial(training_scene, grains=grain_filters(scans), shares=scene_shares(data))
        self._teacher = _teacher(data.teacher) if data.teacher else None
        self._scene = lru_cache(2 * data.scenes_in_play)(self._simulate)

    def _simulate(self, index: int) -> Floats:
        scene = self._make(np.random.default_rng([self._seed, _SCENES, index]))
        target = scene.truth
        if self._teacher:  # its estimate holds only what the picture can tell, which is quicker to learn
            target = target + self._data.teacher_share * (self._teacher(scene.speckled) - target)
        return np.stack([scene.speckled, target], dtype=np.float32) / 255

    def at(self, step: int) -> list[Floats]:
        """Each is (2, H, W) from 0 to 1: the speckled crop and its truth."""
        data, rng = self._data, np.random.default_rng([self._seed, _CROPS, step])
        # A sliding window of scenes: each is simulated once and cropped many times.
        scenes = int(step // data.steps_per_scene) + rng.integers(data.scenes_in_play, size=data.simulated_crops)
        return [random_crop(rng, self._scene(int(index)), data.crop_px) for index in scenes]


class RealCrops:
    def __init__(self, data: Data, seed: int, scans: Sequence[Pixels], device: torch.device) -> None:
        self._data, self._seed, self._device = data, seed, device
        self._scans = [scan for scan in scans if min(scan.shape) >= data.crop_px]
        if not self._scans:
            raise UnspeckleError(f"no scan is at least {data.crop_px} pixels each way; add larger ones")
        if not (data.simulated_crops and data.real_crops):
            raise UnspeckleError("this network needs both simulated_crops and real_crops; set each to 1 or more")

    def at(self, step: int) -> RealBatch:
        rng = np.random.default_rng([self._seed, _REAL, step])
        chosen = rng.integers(len(self._scans), size=self._data.real_crops)
        crops = [random_crop(rng, self._scans[index][None], self._data.crop_px) for index in chosen]
        scans = np.stack(crops) / np.float32(255)
        masked, blind_spots = mask_blind_spots(rng, scans)
        return RealBatch(*(torch.from_numpy(each).to(self._device) for each in (scans, masked, blind_spots)))


def random_crop(rng: Generator, planes: Pixels, side_px: int) -> Pixels:
    top, left = (rng.integers(side - side_px + 1) for side in planes.shape[1:])
    crop = planes[:, top : top + side_px, left : left + side_px]
    crop = crop[:, :, :: 1 if rng.random() < 1 - MIRRORED_SHARE else -1]
    crop = crop[:, :: 1 if rng.random() < 1 - UPSIDE_DOWN_SHARE else -1]
    return crop.swapaxes(1, 2) if rng.random() < ON_ITS_SIDE_SHARE else crop


def mask_blind_spots(rng: Generator, images: Floats, share: float = BLIND_SHARE) -> tuple[Floats, Pixels]:
    """Noise2Void's masking: a few pixels take the value of a neighbour. Also returns which ones."""
    blind = rng.random(images.shape) < share
    image, channel, row, column = np.nonzero(blind)
    reach = range(-BLIND_REACH_PX, BLIND_REACH_PX + 1)
    down, across = rng.choice([(y, x) for y in reach for x in reach if y or x], len(row)).T

    def moved(start: Pixels, offset: Pixels, side: int) -> Pixels:
        return np.where((start + offset < 0) | (start + offset >= side), start - offset, start + offset)

    masked = images.copy()
    masked[blind] = images[image, channel, moved(row, down, images.shape[2]), moved(column, across, images.shape[3])]
    return masked, blind
