"""Finds coloured pixels on a picture that may itself be tinted."""

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .regions import Box

BAND = 16  # grey levels
SAMPLES = 3000
OFF_TINT = 11  # in chroma levels; JPEG's noise stays below it
FEWEST_IN_BAND = 5
CLUSTER_SHARE = 8  # one sample in so many of a band makes a cluster
FIRST_REACH_PER_LEVEL = 0.6  # a picture may have no dark tissue to start from, so its first band may be further off
NOISE_PERCENTILE, LIMIT_PER_NOISE = 35, 5
MID_GREYS = (40, 180)  # every tint shows in these, though it starts at black and may end at white
GREY_CHROMA, GREY_SHARE = 2, 0.15  # if so many of them have no more chroma than this, the B-mode is grey
NEW_TINT_SHARE = 0.01  # if so many more samples are off the tint, it may have changed
WATCHED_EVERY = 4  # one sample in so many is looked at in every frame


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


def _has_grey_part(samples: Pixels) -> bool:
    """Where grey tissue shows beside tinted tissue, the tint is a contrast picture's or a colour map's."""
    middle = samples[(samples[:, 0] >= MID_GREYS[0]) & (samples[:, 0] <= MID_GREYS[1])]
    return bool(np.count_nonzero(np.abs(middle[:, 1:]).max(1) <= GREY_CHROMA) > GREY_SHARE * len(middle))


def _sample_places(rgb: Pixels, tissue: Pixels) -> tuple[Pixels, Pixels]:
    """Rows and columns, spread over the tissue. None is where it is flat, as a given region may take in a panel."""
    stride = max(1, int((tissue.size / SAMPLES) ** 0.5))
    is_varied = (rgb[:-2:stride, :-2:stride] != rgb[2::stride, 2::stride]).any(2)
    rows, columns = np.nonzero(is_varied & (tissue[:-2:stride, :-2:stride] > 0))
    return stride * rows, stride * columns


def _sampled(rgb: Pixels, bits: int, rows: Pixels, columns: Pixels) -> Pixels:
    """As (N, 3): luma, Cr and Cb, with 0 for no chroma."""
    if not len(rows):
        return np.zeros((0, 3), np.int16)
    converted = cv2.cvtColor(eight_bit(rgb[rows, columns], bits)[None], cv2.COLOR_RGB2YCrCb)[0]
    return np.asarray(converted - np.array([0, 128, 128], np.int16))


class Tint:
    """The tissue's own colour at each brightness, which is none on a grey picture."""

    def __init__(self, rgb: Pixels, bits: int, tissue: Pixels) -> None:
        rows, columns = _sample_places(rgb, tissue)
        samples = _sampled(rgb, bits, rows, columns)
        self._curve = np.zeros((256, 2))
        noise = 0.0
        if samples[:, 1:].any():
            if not _has_grey_part(samples):
                self._curve = _tint_curve(samples)
            # Codecs keep chroma at half size, so on a tint it lags the speckle.
            strays = self._strays(samples[samples[:, 0] >= BAND])
            noise = float(np.percentile(np.append(strays[strays < OFF_TINT], 0), NOISE_PERCENTILE))
        self.table = (np.rint(self._curve + 128).clip(0, 255) @ (1, 256)).astype(np.int32)  # Cr + 256 · Cb by luma
        self.limit = int(OFF_TINT + LIMIT_PER_NOISE * noise)
        self._watched = (rows[::WATCHED_EVERY], columns[::WATCHED_EVERY])
        self._most_off = self._count_off(samples[::WATCHED_EVERY]) + NEW_TINT_SHARE * len(rows) / WATCHED_EVERY

    def suits(self, rgb: Pixels, bits: int) -> bool:
        """Whether it still holds for a later frame of the same box."""
        return self._count_off(_sampled(rgb, bits, *self._watched)) <= self._most_off

    def _strays(self, samples: Pixels) -> Pixels:
        """How far each sample's chroma is from the tint's."""
        return np.asarray(np.maximum(*np.abs(samples[:, 1:] - self._curve[samples[:, 0]]).T))

    def _count_off(self, samples: Pixels) -> int:
        return int(np.count_nonzero(self._strays(samples) > self.limit))

    def coloured(self, frame: Pixels, box: Box, luma: Pixels) -> Pixels:
        """255 where an 8-bit pixel in the box is off the tint."""
        from .loops import off_tint

        found = np.empty_like(luma)
        off_tint(frame.reshape(len(frame), -1), box.x, box.y, luma, self.table, self.limit, found)
        return found
