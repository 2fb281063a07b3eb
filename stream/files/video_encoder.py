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
from .contract import Picture, as_rgb
from .video_frames import ASPECT_TAG, BITS_TAG, EXACT, FIELDS_TAG, usual_colorspace

_LOSSLESS_H264 = {"qp": "0", "preset": "ultrafast", "tune": "zerolatency"}
_SQUARE_ONLY = ("gif", "libvpx-vp9", "wmv2")
_TELEVISION_ASPECTS = (1.33, 1.78)  # 4:3 and 16:9, the shapes of picture that MPEG-2 can state


class Codec(NamedTuple):
    name: str
    options: dict[str, str]
    whole_frames: bool = False  # its container counts time in frames
    keeps_grey: bool = False  # for when no colour frame can follow a grey one


def _keeping_aspect(codec: Codec, first: Picture, aspect: Fraction) -> Codec:
    """PyAV cannot give a container the shape of pixels, so that rests on the codec, and FFV1 has no place for it."""
    if aspect != 1 and codec.name == "ffv1" and first.pixels.dtype == np.uint8:
        return codec._replace(name="libx264rgb", options=_LOSSLESS_H264, keeps_grey=False)
    return codec


def _can_state_aspect(codec: Codec, display_aspect: float) -> bool:
    if codec.name == "mpeg2video":
        return round(display_aspect, 2) in _TELEVISION_ASPECTS
    return codec.name not in _SQUARE_ONLY


def _pixel_format(codec: Codec, pixels: Pixels) -> str:
    is_eight_bit = pixels.dtype == np.uint8
    if codec.keeps_grey and pixels.ndim == 2:
        return "gray" if is_eight_bit else "gray16le"
    if codec.name == "ffv1":
        return "bgr0" if is_eight_bit else "gbrp16le"
    if codec.name == "libx264rgb":
        return "rgb24"
    if codec.name == "gif":
        return "pal8"
    height, width = pixels.shape[:2]
    if codec.name == "libx264" and (height % 2 or width % 2):  # which it refuses in 4:2:0
        return "yuv444p"
    return "yuv420p"


def _tick_s(container: OutputContainer, codec: Codec, rate: Fraction) -> Fraction:
    """The unit in which the file counts time."""
    if codec.whole_frames:
        return 1 / rate
    if container.format.name == "matroska":
        return Fraction(1, 1000)
    return Fraction(1, 90_000)


class VideoEncoder:
    """The video stream of an open container."""

    def __init__(self, container: OutputContainer, codec: Codec, first: Picture, fps: float, description: str) -> None:
        self._container = container
        container.metadata["comment"] = description
        height, width = first.pixels.shape[:2]
        self._given_size = (height, width)
        aspect = Fraction(first.pixel_aspect).limit_denominator(1000)
        codec = _keeping_aspect(codec, first, aspect)
        if not _can_state_aspect(codec, float(aspect) * width / height):  # so the picture is stretched
            width = max(1, round(width * aspect))
            aspect = Fraction(1)

        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream(codec.name, rate, codec.options)
        assert isinstance(stream, av.VideoStream)
        self.stream = stream
        self._tick_s = _tick_s(container, codec, rate)
        self._colorspace = usual_colorspace(width, height)
        self._pixel_format = _pixel_format(codec, first.pixels)

        context = self._context = stream.codec_context
        context.height, context.width = height, width
        context.time_base = self._tick_s
        context.pix_fmt = self._pixel_format
        if self._pixel_format.startswith("yuv"):
            context.color_range = ColorRange.MPEG
            context.colorspace = self._colorspace
        if first.bits and self._pixel_format in ("gray16le", "gbrp16le"):
            stream.metadata[BITS_TAG] = str(first.bits)
        if first.fields != "progressive":
            stream.metadata[FIELDS_TAG] = first.fields
        if aspect != 1:
            context.sample_aspect_ratio = aspect
            stream.metadata[ASPECT_TAG] = str(aspect)

        self._usual_duration = round(1 / rate / self._tick_s)
        self._durations: dict[int | None, int] = {}  # in ticks, by pts, of the frames that the codec still holds
        self._last_pts = -1
        self._reformatter = VideoReformatter()
        self._depth = BitDepth()

    def add(self, picture: Picture) -> None:
        if picture.pixels.shape[:2] != self._given_size:
            raise UnspeckleError("the frame size changes, which a video cannot hold; write frames/%04d.png instead")
        if self._context.width != self._given_size[1]:
            size = (self._context.width, self._context.height)
            picture = replace(picture, pixels=cv2.resize(picture.pixels, size, interpolation=cv2.INTER_CUBIC))
        self._last_pts = max(round(picture.time_s / self._tick_s), self._last_pts + 1)
        frame = self._frame(picture)
        frame.pts = self._last_pts
        frame.time_base = self._tick_s
        self._durations[frame.pts] = round((picture.duration_s or 0) / self._tick_s)
        self._mux(frame)

    def finish(self) -> None:
        self._mux(None)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            # Without one, players skip the last frame.
            packet.duration = self._durations.pop(packet.pts, 0) or self._usual_duration
            self._container.mux(packet)

    def _frame(self, picture: Picture) -> av.VideoFrame:
        target = self._pixel_format
        if target in ("gray", "gray16le"):
            return av.VideoFrame.from_ndarray(picture.pixels, target)
        if target == "pal8":
            return _paletted(picture.eight_bit(self._depth))
        pixels = picture.pixels if target == "gbrp16le" else picture.eight_bit(self._depth)
        rgb = np.ascontiguousarray(as_rgb(pixels))
        frame = av.VideoFrame.from_ndarray(rgb, "rgb24" if rgb.dtype == np.uint8 else "rgb48le")
        return self._reformatter.reformat(
            frame,
            format=target,
            interpolation=EXACT,
            dst_colorspace=self._colorspace,
            dst_color_range=self._context.color_range,
            threads=1,
        )


def _paletted(pixels: Pixels) -> av.VideoFrame:
    from PIL import Image

    image = Image.fromarray(pixels)
    image = image.convert("P") if pixels.ndim == 2 else image.quantize(256)  # FFmpeg's fixed palette has 4 greys
    palette = np.full((256, 4), 255, np.uint8)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(image), palette), "pal8")  # type: ignore[arg-type, unused-ignore]
