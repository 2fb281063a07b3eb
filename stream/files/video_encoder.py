"""Encodes frames into an open container."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, VideoReformatter

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ...engines.pixels.depth import BitDepth
from .contract import Picture
from .video_frames import ASPECT_TAG, BITS_TAG, EXACT, FIELDS_TAG, usual_colorspace

_LOSSLESS_H264 = {"qp": "0", "preset": "ultrafast", "tune": "zerolatency"}
_SQUARE_ONLY = ("gif", "libvpx-vp9", "wmv2", "mpeg2video")  # so other pixels are stretched for them


class Codec(NamedTuple):
    name: str
    options: dict[str, str]
    whole_frames: bool = False  # its container counts time in frames
    keeps_grey: bool = False  # for when no colour frame can follow a grey one


class VideoEncoder:
    """The video stream of an open container."""

    def __init__(self, container: OutputContainer, codec: Codec, first: Picture, fps: float, description: str) -> None:
        self._container, container.metadata["comment"] = container, description
        (height, width), aspect = first.pixels.shape[:2], Fraction(first.pixel_aspect).limit_denominator(1000)
        # PyAV cannot give a container the shape of pixels, so that rests on the codec.
        if aspect != 1 and codec.name == "ffv1" and first.pixels.dtype == np.uint8:
            codec = codec._replace(name="libx264rgb", options=_LOSSLESS_H264, keeps_grey=False)
        is_television = codec.name == "mpeg2video" and round(float(aspect) * width / height, 2) in (1.33, 1.78)
        if codec.name in _SQUARE_ONLY and not is_television:
            width, aspect = max(1, round(width * aspect)), Fraction(1)
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream(codec.name, rate, codec.options)
        assert isinstance(stream, av.VideoStream)
        self.stream = stream
        self._size, stream.height, stream.width = first.pixels.shape[:2], height, width
        self._colorspace = usual_colorspace(stream.width, stream.height)
        if codec.keeps_grey and first.pixels.ndim == 2:
            stream.pix_fmt = "gray" if first.pixels.dtype == np.uint8 else "gray16le"
        elif codec.name == "ffv1":
            stream.pix_fmt = "bgr0" if first.pixels.dtype == np.uint8 else "gbrp16le"
        elif codec.name == "libx264rgb":
            stream.pix_fmt = "rgb24"
        elif codec.name == "gif":
            stream.pix_fmt = "pal8"
        else:
            odd = codec.name == "libx264" and (stream.height % 2 or stream.width % 2)  # which 4:2:0 refuses
            stream.pix_fmt = "yuv444p" if odd else "yuv420p"
            stream.color_range, stream.colorspace = ColorRange.MPEG, self._colorspace
        if first.bits and stream.pix_fmt in ("gray16le", "gbrp16le"):
            stream.metadata[BITS_TAG] = str(first.bits)
        if first.fields != "progressive":
            stream.metadata[FIELDS_TAG] = first.fields
        if aspect != 1:
            stream.codec_context.sample_aspect_ratio = aspect
            stream.metadata[ASPECT_TAG] = str(aspect)
        self._tick = (
            1 / rate if codec.whole_frames else Fraction(1, 1000 if container.format.name == "matroska" else 90_000)
        )
        stream.codec_context.time_base = self._tick
        self._interval = round(1 / rate / self._tick)
        self._reformatter = VideoReformatter()
        self._last_pts = -1
        self._depth = BitDepth()
        self._durations: dict[int | None, int] = {}

    def add(self, picture: Picture) -> None:
        if picture.pixels.shape[:2] != self._size:
            raise UnspeckleError("the frame size changes, which a video cannot hold; write frames/%04d.png instead")
        if self.stream.width != self._size[1]:
            size = (self.stream.width, self.stream.height)
            picture = replace(picture, pixels=cv2.resize(picture.pixels, size, interpolation=cv2.INTER_CUBIC))
        frame = self._frame(picture)
        frame.pts = self._last_pts = max(round(picture.time_s / self._tick), self._last_pts + 1)
        frame.time_base = self._tick
        self._durations[frame.pts] = round((picture.duration_s or 0) / self._tick)
        self._mux(frame)

    def finish(self) -> None:
        self._mux(None)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            # Without one, players skip the last frame.
            packet.duration = self._durations.pop(packet.pts, 0) or self._interval
            self._container.mux(packet)

    def _frame(self, picture: Picture) -> av.VideoFrame:
        pixels, target = picture.pixels, self.stream.pix_fmt
        if target in ("gray", "gray16le"):
            return av.VideoFrame.from_ndarray(pixels, target)
        if target == "pal8":
            return _paletted(picture.eight_bit(self._depth))
        pixels = pixels if target == "gbrp16le" else picture.eight_bit(self._depth)
        rgb = np.ascontiguousarray(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3))
        frame = av.VideoFrame.from_ndarray(rgb, "rgb24" if rgb.dtype == np.uint8 else "rgb48le")
        return self._reformatter.reformat(
            frame,
            format=target,
            interpolation=EXACT,
            dst_colorspace=self._colorspace,
            dst_color_range=self.stream.color_range,
            threads=1,
        )


def _paletted(pixels: Pixels) -> av.VideoFrame:
    from PIL import Image

    image = Image.fromarray(pixels)
    image = image.convert("P") if pixels.ndim == 2 else image.quantize(256)  # FFmpeg's fixed palette has 4 greys
    palette = np.full((256, 4), 255, np.uint8)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(image), palette), "pal8")  # type: ignore[arg-type]
