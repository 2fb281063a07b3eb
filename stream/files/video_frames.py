"""Between FFmpeg's frames and ours."""

import math
from typing import Any

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from ...engines.pixels.arrays import Pixels
from .contract import grey_if_colourless
from .video_colours import as_ordinary

# Without these, swscale's shortcuts darken the picture by a level or two.
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# For `av.open`. PyAV 18, the last for Python 3.11, refuses a title that is not UTF-8 unless it is given this option.
# Later versions accept such text, and refuse the option.
LENIENT_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
BITS_TAG = "BITS_STORED"  # on a 16-bit stream of ours, if its source declared them
ASPECT_TAG = "PIXEL_ASPECT"  # as a fraction, since FFV1 has no place for it
FIELDS_TAG = "SOURCE_FIELDS"  # on a raw recording whose frames are, or may be, interlaced
_PLANAR = ("yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p")
_QUICK = (*_PLANAR, "nv12", "yuyv422", "uyvy422")  # what codecs and grabbers give
_BT_709, _UNSPECIFIED, _BT_470BG, _SMPTE_170M = 1, 2, 5, 6  # FFmpeg's codes for colour spaces
_LUMA_SHARES = {_BT_709: (0.2126, 0.0722), _BT_470BG: (0.299, 0.114), _SMPTE_170M: (0.299, 0.114)}  # of red and blue
_BUILT_IN = {  # OpenCV's, for BT.601 in limited range
    "yuv420p": cv2.COLOR_YUV2RGB_I420,
    "nv12": cv2.COLOR_YUV2RGB_NV12,
    "yuyv422": cv2.COLOR_YUV2RGB_YUYV,
    "uyvy422": cv2.COLOR_YUV2RGB_UYVY,
}
_LIMITED_TO_FULL = np.rint((np.arange(256) - 16) * 255 / 219).clip(0, 255).astype(np.uint8)


def usual_colorspace(width: int, height: int) -> Colorspace:
    """What players take a video of this size for, if it does not say."""
    return Colorspace.ITU709 if width >= 1280 or height > 576 else Colorspace.ITU601


def stated_bits(frame: av.VideoFrame) -> int | None:
    """Video uses its whole range, but for the two formats in which recordings keep a scanner's own values."""
    if frame.format.components[0].bits <= 8 or frame.format.name.startswith(("gray16", "gbrp16")):
        return None
    return 16


def _rows(plane: VideoPlane) -> Pixels:
    """Its bytes, with the padding that FFmpeg puts after each row."""
    return np.asarray(plane).reshape(-1, plane.line_size)[: plane.height]


def _packed(frame: av.VideoFrame) -> Pixels:
    """Two bytes for each pixel, in whole pairs of pixels."""
    (plane,) = frame.planes
    width = frame.width + frame.width % 2
    return _rows(plane)[:, : 2 * width].reshape(-1, width, 2)


def _yuv_planes(frame: av.VideoFrame) -> tuple[Pixels, Pixels, Pixels]:
    name = frame.format.name
    if name in _PLANAR:
        luma, blue, red = (_rows(plane)[:, : plane.width] for plane in frame.planes)
        return luma, blue, red
    pairs = math.ceil(frame.width / 2)  # of pixels, which share one blue and one red
    if name == "nv12":
        luma = _rows(frame.planes[0])
        chroma = _rows(frame.planes[1])[:, : 2 * pairs]
    elif name == "yuyv422":
        luma, chroma = cv2.split(_packed(frame))
    else:
        chroma, luma = cv2.split(_packed(frame))
    blue, red = cv2.split(chroma.reshape(-1, pairs, 2))
    return luma[:, : frame.width], blue, red


def _yuv_to_rgb_matrix(colorspace: int, full_range: bool) -> NDArray[np.float64]:
    """Three rows of three factors and an offset, as `cv2.transform` takes them."""
    red_share, blue_share = _LUMA_SHARES[colorspace]
    green_share = 1 - red_share - blue_share
    to_red = 2 * (1 - red_share)
    to_blue = 2 * (1 - blue_share)
    matrix = np.array(
        [
            [1, 0, to_red],
            [1, -to_blue * blue_share / green_share, -to_red * red_share / green_share],
            [1, to_blue, 0],
        ]
    )
    black = [0, 128, 128]
    if not full_range:  # where luma has 219 steps from 16, and chroma 224
        matrix *= 255 / np.array([219, 224, 224])
        black = [16, 128, 128]
    return np.column_stack([matrix, -matrix @ black])


def _rgb(frame: av.VideoFrame, full_range: bool) -> Pixels:
    """As exact as swscale's slow path, in a third to a tenth of its time."""
    name = frame.format.name
    height, width = frame.height, frame.width
    is_even = width % 2 == 0 and height % 2 == 0
    if name in _BUILT_IN and frame.colorspace != _BT_709 and not full_range and is_even:
        stored = frame.to_ndarray() if name in ("yuv420p", "nv12") else _packed(frame)
        return np.asarray(cv2.cvtColor(stored, _BUILT_IN[name]))
    luma, blue, red = _yuv_planes(frame)
    down = 2 if blue.shape[0] < height else 1
    across = 2 if blue.shape[1] < width else 1
    chroma = [cv2.resize(plane, None, fx=across, fy=down)[:height, :width] for plane in (blue, red)]
    return np.asarray(cv2.transform(cv2.merge([luma, *chroma]), _yuv_to_rgb_matrix(frame.colorspace, full_range)))


def _display_matrix(frame: av.VideoFrame) -> tuple[int, int, int, int]:
    """The part that turns and flips: a player shows the stored pixel (x, y) at (a·x + c·y, b·x + d·y)."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if not stored:
        return 1, 0, 0, 1
    (a, b), (c, d) = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2].tolist()
    return a, b, c, d


class FrameReader:
    """Gives upright, full-range pixels without HDR: grey until the first frame with colour, and RGB from then on."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._colour = False
        self._matrix: tuple[int, int, int, int] | None = None  # that of the first frame
        self.mirrored = False
        self.transposed = False

    def pixels(self, frame: av.VideoFrame) -> Pixels:
        self._matrix = self._matrix or _display_matrix(frame)
        a, b, c, d = self._matrix
        self.mirrored = a * d < b * c
        self.transposed = abs(b) > abs(a)
        pixels = as_ordinary(self._unrotated(frame), frame)
        rightward, downward = a, d
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
            rightward, downward = c, b
        if downward < 0:
            pixels = pixels[::-1]
        if rightward < 0:
            pixels = pixels[:, ::-1]
        return np.ascontiguousarray(pixels)

    def _unrotated(self, frame: av.VideoFrame) -> Pixels:
        name = frame.format.name
        if frame.colorspace == _UNSPECIFIED:
            frame.colorspace = usual_colorspace(frame.width, frame.height)
        if name in ("gray", "gray16le", "gray16be"):
            return np.array(frame.to_ndarray(), np.uint8 if name == "gray" else np.uint16)
        if name in _QUICK and frame.colorspace in _LUMA_SHARES:
            full_range = name.startswith("yuvj") or frame.color_range == ColorRange.JPEG
            if not self._colour:
                luma, *chroma = _yuv_planes(frame)
                if all(cv2.minMaxLoc(plane)[:2] == (128, 128) for plane in chroma):
                    return luma.copy() if full_range else cv2.LUT(luma, _LIMITED_TO_FULL)
            self._colour = True
            return _rgb(frame, full_range)
        deep = frame.format.components[0].bits > 8
        rgb = self._reformatter.reformat(
            frame,
            format="rgb48le" if deep else "rgb24",
            interpolation=EXACT,
            src_color_range=frame.color_range,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        ).to_ndarray()
        pixels = np.array(rgb) if self._colour else np.array(grey_if_colourless(rgb))
        self._colour = pixels.ndim == 3
        return pixels
