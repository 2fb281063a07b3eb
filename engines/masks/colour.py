"""Finds coloured pixels on a picture that may itself be tinted."""

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from .regions import Box

BAND = 16  # grey levels
SAMPLES = 3000
OFF_TINT = 11  # in chroma levels; JPEG's noise stays below it


def _tint(samples: Pixels) -> Pixels:
    """The tissue's chroma at each luma, as (256, 2).

    A tint is an unbroken curve from black. Following it upwards passes Doppler by, even where
    Doppler has most of the pixels.
    """
    points = [np.zeros(3)]
    bands = samples[:, 0] // BAND
    for band in range(256 // BAND):
        found = samples[bands == band]
        if len(found) < 5:
            continue
        last = points[-1]
        expected = last[1:] * np.minimum(found[:, :1] / max(last[0], BAND), 2)
        reach = OFF_TINT + 0.6 * band * BAND * (len(points) == 1)  # a picture may have no dark tissue to start from
        distances = np.abs(found[:, 1:] - expected).max(1)
        anchor = np.argpartition(distances, len(found) // 8)[len(found) // 8]  # in the nearest sizeable cluster
        if distances[anchor] <= reach:
            points.append(found[np.abs(found[:, 1:] - found[anchor, 1:]).max(1) <= 3 + band / 2].mean(0))
    luma, *chroma = np.transpose(points)
    return np.stack([np.interp(np.arange(256), luma, each) for each in chroma], 1)


class Tint:
    """The tissue's own colour at each brightness, which is none on a grey picture."""

    def __init__(self, rgb: Pixels, tissue: Pixels) -> None:
        step = max(1, int((tissue.size / SAMPLES) ** 0.5))
        samples, beside = rgb[:-2:step, :-2:step], rgb[2::step, 2::step]
        picked = samples[
            (tissue[:-2:step, :-2:step] > 0) & (samples != beside).any(2)
        ]  # background and panels are flat
        curve, noise = np.zeros((256, 2)), 0.0
        if (picked != picked[:, :1]).any():
            samples = cv2.cvtColor(picked[None], cv2.COLOR_RGB2YCrCb)[0] - np.array([0.0, 128, 128])
            curve = _tint(samples)
            # Codecs keep chroma at half size, so on a tint it lags the speckle.
            strays = np.abs(samples[:, 1:] - curve[samples[:, 0].astype(int)]).max(1)
            noise = float(np.percentile(np.append(strays[strays < OFF_TINT], 0), 35))
        self.table = (np.rint(curve + 128).clip(0, 255) @ (1, 256)).astype(np.int32)
        self.limit = int(OFF_TINT + 5 * noise)

    def coloured(self, frame: Pixels, box: Box, luma: Pixels) -> Pixels:
        """255 where an 8-bit pixel in the box is off the tint."""
        from .loops import off_tint

        found = np.empty_like(luma)
        off_tint(frame.reshape(len(frame), -1), box.x, box.y, luma, self.table, self.limit, found)
        return found
