"""Finds coloured pixels on a picture that may itself be tinted."""

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from .regions import Box

BAND = 16  # grey levels
SAMPLES = 3000
OFF_TINT = 11  # in chroma levels; JPEG's noise stays below it
FEWEST_IN_BAND = 5
CLUSTER_SHARE = 8  # one sample in so many of a band makes a cluster
FIRST_REACH_PER_LEVEL = 0.6  # a picture may have no dark tissue to start from, so its first band may be further off
NOISE_PERCENTILE, LIMIT_PER_NOISE = 35, 5


def _tint_curve(samples: Pixels) -> Pixels:
    """The tissue's chroma at each luma, as (256, 2). Each sample is luma, Cr and Cb, with 0 for no chroma.

    A tint is an unbroken curve from black. Following it upwards passes Doppler by, even where
    Doppler has most of the pixels.
    """
    points = [np.zeros(3)]
    bands = samples[:, 0] // BAND
    for band in range(256 // BAND):
        found = samples[bands == band]
        if len(found) < FEWEST_IN_BAND:
            continue
        luma, chroma = found[:, :1], found[:, 1:]
        last_luma, last_chroma = points[-1][0], points[-1][1:]
        expected = last_chroma * np.minimum(luma / max(last_luma, BAND), 2)  # chroma grows with luma
        reach: float = OFF_TINT
        if len(points) == 1:
            reach += FIRST_REACH_PER_LEVEL * band * BAND
        distances = np.abs(chroma - expected).max(1)
        rank = len(found) // CLUSTER_SHARE
        anchor = np.argpartition(distances, rank)[rank]  # a sample of the nearest cluster
        if distances[anchor] <= reach:
            cluster_radius = 3 + band / 2
            points.append(found[np.abs(chroma - chroma[anchor]).max(1) <= cluster_radius].mean(0))
    lumas, *chromas = np.transpose(points)
    return np.stack([np.interp(np.arange(256), lumas, each) for each in chromas], 1)


def _tissue_samples(rgb: Pixels, tissue: Pixels) -> Pixels:
    """As (N, 3), without the background and panels, which are flat."""
    stride = max(1, int((tissue.size / SAMPLES) ** 0.5))
    samples, beside = rgb[:-2:stride, :-2:stride], rgb[2::stride, 2::stride]
    is_flat = (samples == beside).all(2)
    return np.asarray(samples[(tissue[:-2:stride, :-2:stride] > 0) & ~is_flat])


class Tint:
    """The tissue's own colour at each brightness, which is none on a grey picture."""

    def __init__(self, rgb: Pixels, tissue: Pixels) -> None:
        picked = _tissue_samples(rgb, tissue)
        curve = np.zeros((256, 2))
        noise = 0.0
        is_grey = (picked == picked[:, :1]).all()
        if not is_grey:
            samples = cv2.cvtColor(picked[None], cv2.COLOR_RGB2YCrCb)[0] - np.array([0.0, 128, 128])
            curve = _tint_curve(samples)
            # Codecs keep chroma at half size, so on a tint it lags the speckle.
            strays = np.abs(samples[:, 1:] - curve[samples[:, 0].astype(int)]).max(1)
            noise = float(np.percentile(np.append(strays[strays < OFF_TINT], 0), NOISE_PERCENTILE))
        self.table = (np.rint(curve + 128).clip(0, 255) @ (1, 256)).astype(np.int32)  # Cr + 256 · Cb for each luma
        self.limit = int(OFF_TINT + LIMIT_PER_NOISE * noise)

    def coloured(self, frame: Pixels, box: Box, luma: Pixels) -> Pixels:
        """255 where an 8-bit pixel in the box is off the tint."""
        from .loops import off_tint

        found = np.empty_like(luma)
        off_tint(frame.reshape(len(frame), -1), box.x, box.y, luma, self.table, self.limit, found)
        return found
