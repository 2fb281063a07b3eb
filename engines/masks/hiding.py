"""Hides graphics from an engine, which would smear them into the tissue around as a halo."""

import cv2
import numpy as np

from ..arrays import Pixels

COARSENESS = 4


def without_graphics(image: Pixels, graphics: Pixels) -> Pixels:
    """`image` with its graphics replaced by the mean of what is near them."""
    x, y, width, height = cv2.boundingRect(graphics)
    if not width:
        return image
    margin = 4 * COARSENESS
    near = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
    result = image.copy()
    patch, hidden = result[near], graphics[near]
    seen = (hidden[::2, ::2] == 0).astype(np.float32)
    samples = np.atleast_3d(patch[::2, ::2])
    size = tuple(max(1, side // COARSENESS) for side in hidden.shape[::-1])
    weights, *sums = (
        cv2.resize(plane[: 2 * size[1], : 2 * size[0]], size, interpolation=cv2.INTER_AREA)  # exact halves are quick
        for plane in (seen, *(samples[..., channel] * seen for channel in range(samples.shape[2])))
    )

    def spread(plane: Pixels) -> Pixels:
        """Close neighbours where there are some, else wider ones."""
        return np.asarray(cv2.blur(plane, (3, 3)) + 0.02 * cv2.blur(plane, (11, 11)) + 1e-4 * plane.mean())

    weights = spread(weights) + 1e-12
    means = cv2.merge([np.rint(spread(each) / weights).clip(0).astype(image.dtype) for each in sums])
    cv2.copyTo(cv2.resize(means, hidden.shape[::-1]), hidden, patch)
    return result
