"""What the DDPM learns from: simulated speckle, and real scans under the paper's augmentations and degradation."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import log_uniform
from ..recipe import Data
from .batches import SimulatedCrops, random_crop
from .protocols import DDPM_SIDE_PX, resized, with_mixed_noise


def augmented(rng: Generator, image: Floats) -> Floats:
    """Brightness, contrast and rotation. Cropping adds the flips."""
    middle = (len(image) - 1) / 2
    turn = cv2.getRotationMatrix2D((middle, middle), rng.uniform(-20, 20), 1)
    if rng.random() < 0.5:
        image = cv2.warpAffine(image, turn, image.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101)
    mean = image.mean()
    return np.asarray((mean + (image - mean) * rng.uniform(0.8, 1.25)) * rng.uniform(0.7, 1.4), np.float32).clip(0, 1)


class Pairs:
    def __init__(self, data: Data, seed: int, scans: Sequence[Pixels], device: torch.device) -> None:
        self._data, self._seed, self._device = data, seed, device
        self._simulated = SimulatedCrops(data, seed, scans)
        sides_px = [side for side in (DDPM_SIDE_PX, 2 * DDPM_SIDE_PX) if side >= data.crop_px]  # the paper used both
        self._images = [resized(scan, side) for scan in scans for side in sides_px]

    def at(self, step: int) -> tuple[Tensor, Tensor]:
        """Noisy and clean images, each (N, 1, H, W)."""
        rng = np.random.default_rng([self._seed, 2, step])
        pairs = self._simulated.at(step)
        for index in rng.integers(len(self._images), size=self._data.real_crops):
            clean = augmented(rng, self._images[index])
            noisy = with_mixed_noise(rng, clean, log_uniform(rng, 0.5, 1.5))
            pairs.append(random_crop(rng, np.stack([noisy, clean]), self._data.crop_px))
        both = torch.from_numpy(np.stack(pairs)).to(self._device)
        return both[:, :1].contiguous(), both[:, 1:].contiguous()
