"""A blind estimate of an image's speckle."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..pixels.arrays import Floats, Pixels

BLOCK = 16
FLAT_POWER = 0.05  # a block whose steps down or across have less is background or a bar
NEARLY_WHITE = 250
DARK_PERCENTILE, CALM_PERCENTILE, USUAL_PERCENTILES = 30, 60, (15, 70)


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
    grey = _block_means(image).ravel()
    power = _block_power(image - cv2.blur(image, (BLOCK + 1, BLOCK + 1)))
    power_down = _block_power(padded[1:, :-1] - image)
    power_across = _block_power(padded[:-1, 1:] - image)

    usable = (np.minimum(power_down, power_across) > FLAT_POWER) & (grey < NEARLY_WHITE)
    if tissue is not None:
        inside = usable & (_block_means(tissue).ravel() > NEARLY_WHITE)
        if inside.any():
            usable = inside
    if not usable.any():
        return Noise(sigma=0, grey=0, step_down=1, step_across=1, unevenness=1)
    usable &= grey >= np.percentile(grey[usable], DARK_PERCENTILE, method="lower")
    weak, strong = np.percentile(power[usable], USUAL_PERCENTILES)
    usable &= power <= np.percentile(power[usable], CALM_PERCENTILE, method="higher")

    sigma, down, across = (float(np.sqrt(each[usable].mean())) for each in (power, power_down, power_across))
    return Noise(
        sigma,
        grey=float(grey[usable].mean()),
        step_down=down / max(sigma, 1e-3),
        step_across=across / max(sigma, 1e-3),
        unevenness=float(strong / max(weak, 1e-3)) ** 0.5,
    )


def _block_power(detail: Floats) -> Floats:
    return _block_means(detail * detail).ravel()
