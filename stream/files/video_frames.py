"""Between FFmpeg's frames and ours."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from ...engines.arrays import Pixels
from .contract import grey_if_colourless

# Without these, swscale's shortcuts darken the picture by a level or two.
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_PLANAR = ("yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p")
_BT601 = (2, 5, 6)  # FFmpeg's codes for unspecified, BT.470BG and SMPTE 170M
_LIMITED_TO_FULL = np.rint((np.arange(256) - 16) * 255 / 219).clip(0, 255).astype(np.uint8)


class FrameReader:
    """Gives upright, full-range pixels: grey until the first frame with colour, and RGB from then on."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._colour = self.mirrored = False
        self._matrix: list[int] | None = None  # by which players turn and flip the picture

    def pixels(self, frame: av.VideoFrame) -> Pixels:
        if self._matrix is None:
            stored = frame.side_data.get("DISPLAYMATRIX")
            self._matrix = np.frombuffer(bytes(stored), np.int32)[[0, 1, 3, 4]].tolist() if stored else [1, 0, 0, 1]
        (a, b, c, d), pixels = self._matrix, self._unrotated(frame)
        self.mirrored = a * d < b * c
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])

    def _unrotated(self, frame: av.VideoFrame) -> Pixels:
        name = frame.format.name
        if name in ("gray", "gray16le", "gray16be"):
            return np.array(frame.to_ndarray(), np.uint8 if name == "gray" else np.uint16)
        if name in _PLANAR and not self._colour:
            luma, *chroma = (
                np.asarray(plane).reshape(-1, plane.line_size)[: plane.height, : plane.width] for plane in frame.planes
            )
            if all(cv2.minMaxLoc(plane)[:2] == (128, 128) for plane in chroma):
                full_range = name.startswith("yuvj") or frame.color_range == ColorRange.JPEG
                return luma.copy() if full_range else cv2.LUT(luma, _LIMITED_TO_FULL)
        usual = name == "yuv420p" and frame.color_range != ColorRange.JPEG and frame.colorspace in _BT601
        if usual and not (
            frame.width % 2 or frame.height % 2
        ):  # as exact as swscale's slow path, in a tenth of its time
            self._colour = True
            return cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_YUV2RGB_I420)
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
