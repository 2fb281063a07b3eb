"""Between FFmpeg's frames and ours."""

from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from ...engines.pixels.arrays import Pixels
from .contract import grey_if_colourless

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
# The shares of red and blue in luma, by FFmpeg's codes for BT.709, BT.470BG and SMPTE 170M.
_LUMA_SHARES = {1: (0.2126, 0.0722), **dict.fromkeys((5, 6), (0.299, 0.114))}
_UNSPECIFIED = 2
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
    return None if frame.format.name.startswith(("gray16", "gbrp16")) or frame.format.components[0].bits <= 8 else 16


def _packed(frame: av.VideoFrame) -> Pixels:
    """Two bytes for each pixel, in whole pairs of pixels."""
    (plane,), width = frame.planes, frame.width + frame.width % 2
    return np.asarray(plane).reshape(-1, plane.line_size)[: frame.height, : 2 * width].reshape(-1, width, 2)


def _yuv_planes(frame: av.VideoFrame) -> tuple[Pixels, Pixels, Pixels]:
    name, pairs = frame.format.name, -(-frame.width // 2)
    rows = [np.asarray(plane).reshape(-1, plane.line_size)[: plane.height] for plane in frame.planes]
    if name == "nv12":
        return rows[0][:, : frame.width], *cv2.split(rows[1][:, : 2 * pairs].reshape(-1, pairs, 2))  # type: ignore[return-value]
    if name in ("yuyv422", "uyvy422"):
        luma, chroma = cv2.split(_packed(frame))[:: 1 if name == "yuyv422" else -1]
        return luma[:, : frame.width], *cv2.split(chroma.reshape(-1, pairs, 2))  # type: ignore[return-value]
    luma, blue, red = (each[:, : plane.width] for each, plane in zip(rows, frame.planes, strict=True))
    return luma, blue, red


def _rgb(frame: av.VideoFrame, full_range: bool) -> Pixels:
    """As exact as swscale's slow path, in a third to a tenth of its time."""
    (red_share, blue_share), height, width = _LUMA_SHARES[frame.colorspace], frame.height, frame.width
    name, is_usual = frame.format.name, frame.colorspace != 1 and not (full_range or width % 2 or height % 2)
    if is_usual and name in _BUILT_IN:
        stored = frame.to_ndarray() if name in ("yuv420p", "nv12") else _packed(frame)
        return np.asarray(cv2.cvtColor(stored, _BUILT_IN[name]))
    luma, blue, red = _yuv_planes(frame)
    down, across = (1 + (small < whole) for small, whole in zip(blue.shape, luma.shape, strict=True))
    chroma = (cv2.resize(plane, None, fx=across, fy=down)[:height, :width] for plane in (blue, red))
    to_red, to_blue, green_share = 2 * (1 - red_share), 2 * (1 - blue_share), 1 - red_share - blue_share
    to_green = [1, -to_blue * blue_share / green_share, -to_red * red_share / green_share]
    matrix = np.array([[1, 0, to_red], to_green, [1, to_blue, 0]]) * (
        1 if full_range else 255 / np.array([219, 224, 224])
    )
    offsets = -matrix @ [0 if full_range else 16, 128, 128]
    return np.asarray(cv2.transform(cv2.merge([luma, *chroma]), np.column_stack([matrix, offsets])))


class FrameReader:
    """Gives upright, full-range pixels: grey until the first frame with colour, and RGB from then on."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._colour = self.mirrored = self.transposed = False
        self._matrix: list[int] | None = None  # by which players turn and flip the picture

    def pixels(self, frame: av.VideoFrame) -> Pixels:
        if self._matrix is None:
            stored = frame.side_data.get("DISPLAYMATRIX")
            self._matrix = np.frombuffer(bytes(stored), np.int32)[[0, 1, 3, 4]].tolist() if stored else [1, 0, 0, 1]
        (a, b, c, d), pixels = self._matrix, self._unrotated(frame)
        self.mirrored, self.transposed = a * d < b * c, abs(b) > abs(a)
        if self.transposed:
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])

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
