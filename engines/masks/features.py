"""What the overlay network sees. Graphics are sharp to the pixel, and echoes never are."""

import cv2
import numpy as np

from ..pixels.arrays import Pixels

STRIDE = 16
THIN_PX = 5  # what is bright and narrower than this is thin
_ROOT = np.rint(np.sqrt(np.arange(256) * 255)).astype(np.uint8)


def overlay_features(luma: Pixels) -> Pixels:
    """Brightness, thinness and the steps across and down, each as its maximum over 2×2 pixels."""
    height, width = luma.shape
    # Mirrored, as a repeated edge would draw streaks that look like lettering.
    padded = cv2.copyMakeBorder(luma, 0, -height % STRIDE + 1, 0, -width % STRIDE + 1, cv2.BORDER_REFLECT_101)
    luma = padded[:-1, :-1]
    thin = cv2.morphologyEx(luma, cv2.MORPH_TOPHAT, np.ones((THIN_PX, THIN_PX), np.uint8))
    step_across, step_down = cv2.absdiff(luma, padded[:-1, 1:]), cv2.absdiff(luma, padded[1:, :-1])
    planes = (luma, thin, step_across, step_down)
    # The maximum of each two rows, and then of each two columns.
    pairs = cv2.merge([cv2.max(plane[::2], plane[1::2]) for plane in planes])
    pairs = pairs.view(np.uint32)[..., 0]  # so that NumPy moves four planes at a time
    left, right = (np.ascontiguousarray(pairs[:, start::2]).view(np.uint8) for start in (0, 1))
    return np.asarray(cv2.LUT(cv2.max(left, right), _ROOT)).reshape(len(pairs), -1, 4)
