"""Finds coloured pixels on a picture that may itself be tinted."""

import cv2
import numpy as np

from ..arrays import Pixels

BAND = 16  # grey levels
SAMPLES = 3000
FRINGE_SHARE = 0.005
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


def coloured(rgb: Pixels, tissue: Pixels) -> Pixels:
    """255 where an 8-bit pixel is off the tissue's tint, or touches one that is."""
    image = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
    step = max(1, int((tissue.size / SAMPLES) ** 0.5))
    samples = image[::step, ::step][tissue[::step, ::step] > 0] - np.array([0.0, 128, 128])
    if not len(samples):
        return np.zeros_like(tissue)
    tint = _tint(samples)
    # Codecs keep chroma at half size, so on a tint it lags the speckle.
    strays = np.abs(samples[:, 1:] - tint[samples[:, 0].astype(int)]).max(1)
    noise = np.percentile(np.append(strays[strays < OFF_TINT], 0), 35)
    luma, *chroma = cv2.split(image)
    tables = np.ascontiguousarray(np.rint(tint.T + 128), np.uint8)
    off = cv2.max(*(cv2.absdiff(plane, cv2.LUT(luma, table)) for plane, table in zip(chroma, tables, strict=True)))
    found: Pixels = cv2.threshold(off, OFF_TINT + 5 * noise, 255, cv2.THRESH_BINARY)[1]
    return np.asarray(found | cv2.dilate(cv2.bitwise_and(found, tissue), np.ones((3, 3), np.uint8)))


def coloured_on_grey(rgb: Pixels, tissue: Pixels) -> Pixels | None:
    """The same, far more quickly, if the tissue is plain grey but for the fringes of coloured graphics."""
    red, green, blue = cv2.split(rgb)
    off = cv2.max(cv2.absdiff(red, green), cv2.absdiff(blue, green))
    found = cv2.dilate(cv2.threshold(off, 2 * OFF_TINT, 255, cv2.THRESH_BINARY)[1], np.ones((3, 3), np.uint8))
    rest = cv2.subtract(tissue, found)
    grey, fringes = cv2.countNonZero(rest), cv2.countNonZero(cv2.min(off, rest))
    return np.asarray(found) if fringes < FRINGE_SHARE * grey and 2 * grey > cv2.countNonZero(tissue) else None
