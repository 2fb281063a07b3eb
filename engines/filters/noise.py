"""A blind estimate of an image's speckle."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..pixels.arrays import Floats, Pixels

BLOCK = 16


@dataclass(frozen=True)
class Noise:
    sigma: float  # in grey levels
    grey: float  # of the tissue that has it
    step_down: float  # the RMS step to the next pixel, over sigma: √2 for white noise, less for coarse grain
    step_across: float
    unevenness: float  # the strongest over the weakest of the usual blocks: near 1 for speckle alone


def _block_means(plane: Floats) -> Floats:
    rows, columns = (max(1, side // BLOCK) for side in plane.shape)
    return np.asarray(
        cv2.resize(plane[: rows * BLOCK, : columns * BLOCK], (columns, rows), interpolation=cv2.INTER_AREA)
    )


def estimate_noise(image: Floats, tissue: Pixels | None = None) -> Noise:
    """From the brighter blocks, as speckle fades in the dark, and of those the calmer, as the rest hold edges."""
    padded = np.pad(image, ((0, 1), (0, 1)), "edge")
    details = (image - cv2.blur(image, (BLOCK + 1, BLOCK + 1)), padded[1:, :-1] - image, padded[:-1, 1:] - image)
    grey, *powers = (_block_means(plane).ravel() for plane in (image, *(each * each for each in details)))
    usable = (np.minimum(powers[1], powers[2]) > 0.05) & (grey < 250)
    if tissue is not None and (inside := usable & (_block_means(tissue).ravel() > 250)).any():
        usable = inside
    if not usable.any():
        return Noise(0, 0, 1, 1, 1)
    usable &= grey >= np.percentile(grey[usable], 30, method="lower")
    weak, strong = np.percentile(powers[0][usable], [15, 70])
    usable &= powers[0] <= np.percentile(powers[0][usable], 60, method="higher")
    sigma, down, across = (float(np.sqrt(power[usable].mean())) for power in powers)
    return Noise(
        sigma,
        float(grey[usable].mean()),
        down / max(sigma, 1e-3),
        across / max(sigma, 1e-3),
        float(strong / max(weak, 1e-3)) ** 0.5,
    )
