"""Makes HDR and wide-gamut video, as phones film it, into the ordinary video that every output and screen shows."""

from functools import cache

import av
import cv2
import numpy as np

from ...engines.pixels.arrays import Floats, Pixels

HDR_NAMES = {16: "PQ", 18: "HLG"}  # by FFmpeg's code for the transfer function
_DISPLAY_GAMMA = 2.4  # ITU-R BT.1886
_WHITE_NITS = 203  # of paper in HDR, by ITU-R BT.2408
_KNEE = 0.6  # of that white. Brighter tones are squeezed and never clipped, so that bright echoes stay apart.
# Linear RGB to that of BT.709, by FFmpeg's code for the primaries: BT.2020, and Display P3.
_TO_BT_709 = {
    9: np.array([[1.6605, -0.5876, -0.0729], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1188]], np.float32),
    12: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]], np.float32),
}


def as_ordinary(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    """`pixels` are the frame's, in grey or RGB and in full range."""
    is_hdr = frame.color_trc in HDR_NAMES
    to_bt_709 = _TO_BT_709.get(frame.color_primaries) if pixels.ndim == 3 else None
    if not is_hdr and to_bt_709 is None:
        return pixels
    white = np.iinfo(pixels.dtype).max
    light = _light_of_codes(int(frame.color_trc), white)[pixels]
    if to_bt_709 is not None:
        light = cv2.transform(light, to_bt_709)
    light = light.clip(min=0)
    if is_hdr:
        above = (light - _KNEE).clip(min=0) / (1 - _KNEE)
        light = np.minimum(light, _KNEE) + (1 - _KNEE) * above / (1 + above)
    return np.asarray(np.rint(cv2.pow(light.clip(max=1), 1 / _DISPLAY_GAMMA) * white), pixels.dtype)


@cache
def _light_of_codes(transfer: int, white: int) -> Floats:
    """What a display gives off for each code, where ordinary white is 1. The HDR curves are those of ITU-R BT.2100."""
    signal = np.arange(white + 1) / white
    name = HDR_NAMES.get(transfer)
    if name == "PQ":
        root = signal ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    elif name == "HLG":
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2  # on the standard's reference display. It is exact for greys.
    else:
        nits = _WHITE_NITS * signal**_DISPLAY_GAMMA
    return np.asarray(nits / _WHITE_NITS, np.float32)
