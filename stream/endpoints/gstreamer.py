"""GStreamer pipelines, with our arrays going in or coming out."""

import os
import threading
from fractions import Fraction
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Layout, Pixels
from .addresses import redacted

INSTALL = (
    "on Debian or Ubuntu run: sudo apt-get install libgirepository1.0-dev libcairo2-dev pkg-config "
    "gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-{base,good,bad,ugly} gstreamer1.0-libav gstreamer1.0-x, "
    "then on any system, in the unspeckle folder: pip install '.[gstreamer]'"
)
STATE_CHANGE_S = 3.0
ROW_ALIGNMENT_BYTES = 4
STATED_FPS = 30  # encoders need a rate. The timestamps say when frames really come.
FORMATS = {"RGB": (3, 8), "GRAY8": (1, 8), "GRAY16_LE": (1, 16)}  # colour first, for sources that offer any


@cache
def load_gstreamer() -> tuple[Any, Any]:
    """Gst and GstVideo."""
    os.environ.setdefault("GST_DEBUG", "0")
    try:
        gi = import_module("gi")
        for name in ("Gst", "GstVideo", "GstApp"):
            gi.require_version(name, "1.0")
        gst, video, _ = (import_module(f"gi.repository.{name}") for name in ("Gst", "GstVideo", "GstApp"))
    except (ImportError, ValueError) as error:
        raise UnspeckleError(f"GStreamer is not installed; {INSTALL}") from error
    gst.init(None)
    return gst, video


def _caps(layout: Layout, pixel_aspect: float) -> str:
    name = next(name for name, form in FORMATS.items() if form == (layout.channels, layout.bits))
    aspect = Fraction(pixel_aspect).limit_denominator(1000)
    return (
        f"video/x-raw,format={name},width={layout.width},height={layout.height},"
        f"pixel-aspect-ratio={aspect.numerator}/{aspect.denominator},framerate={STATED_FPS}/1"
    )


class Timing(NamedTuple):
    """A frame's timestamp, and its segment: the stamp `start_ns` falls at the pipeline's running time `base_ns`."""

    stamp_ns: int
    start_ns: int
    base_ns: int

    @property
    def running_ns(self) -> int:
        return self.base_ns + self.stamp_ns - self.start_ns


class Pipeline:
    """`description` has one element named `ours`."""

    def __init__(self, description: str) -> None:
        self.gst, self._video = load_gstreamer()
        try:
            self.bin = self.gst.parse_launch_full(description, None, self.gst.ParseFlags.FATAL_ERRORS)
        except RuntimeError as error:  # GLib.Error
            cause = redacted(getattr(error, "message", ""))
            raise UnspeckleError(f"bad GStreamer pipeline: {cause}; try it with gst-launch-1.0") from None
        self.ours = self.bin.get_by_name("ours")
        self.ended = False
        self._form: tuple[Layout, float] | None = None

    def elements(self) -> list[Any]:
        found: list[Any] = []
        self.bin.iterate_recurse().foreach(found.append)
        return found

    def failure(self, patience_s: float = 0) -> str | None:
        """The first error that the pipeline has reported. This also empties its bus."""
        kinds = self.gst.MessageType
        message = self.bin.get_bus().timed_pop_filtered(int(patience_s * 1e9), kinds.ERROR | kinds.EOS)
        if message and message.type == kinds.ERROR:
            return redacted(f"{message.src.name}: {message.parse_error()[0].message}".rstrip("."))
        if message is not None:
            self.ended = True
        return None

    def pixels(self, sample: Any) -> tuple[Pixels, float, bool]:
        """A sample's frame, its pixel aspect, and whether it is declared interlaced."""
        info = self._video.VideoInfo.new_from_caps(sample.get_caps())
        buffer = sample.get_buffer()
        layout = Layout(info.height, info.width, *FORMATS[info.finfo.name])
        placement = self._video.buffer_get_video_meta(buffer) or info  # rows are padded
        stored = np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.uint8)
        row_bytes = layout.nbytes // layout.height
        rows = np.ndarray((layout.height, row_bytes), np.uint8, stored, placement.offset[0], (placement.stride[0], 1))
        interlaced = info.interlace_mode == self._video.VideoInterlaceMode.INTERLEAVED
        pixels = np.ascontiguousarray(rows).view(layout.dtype).reshape(layout.shape)
        return pixels, info.par_n / info.par_d or 1.0, interlaced

    def push(self, pixels: Pixels, pixel_aspect: float, timing: Timing | None = None) -> None:
        layout = Layout.of(pixels)
        if self._form != (layout, pixel_aspect):
            self._form = (layout, pixel_aspect)
            self.ours.set_caps(self.gst.Caps.from_string(_caps(layout, pixel_aspect)))
        rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(layout.height, -1)
        padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % ROW_ALIGNMENT_BYTES)))
        buffer = self.gst.Buffer.new_wrapped(padded.tobytes())
        if timing is None:
            self.ours.push_buffer(buffer)
            return
        buffer.pts = timing.stamp_ns
        buffer.duration = self.gst.SECOND // STATED_FPS  # without one, an MP4 file loses its last frame
        segment = self.gst.Segment()
        segment.init(self.gst.Format.TIME)
        segment.start = segment.position = timing.start_ns
        segment.base = segment.time = timing.base_ns
        self.ours.push_sample(self.gst.Sample.new(buffer, None, segment, None))

    def running_time_ns(self) -> int:
        """How long it has been playing."""
        clock = self.bin.get_clock()
        return max(0, clock.get_time() - self.bin.get_base_time()) if clock else 0

    def close(self) -> None:
        self._change_state(self.gst.State.NULL)

    def play(self) -> None:
        self._change_state(self.gst.State.PLAYING)

    def _change_state(self, state: Any) -> None:
        """In the background, as an element that is stuck in a read or a write holds the change up for ever."""
        changing = threading.Thread(target=self.bin.set_state, args=(state,), daemon=True)
        changing.start()
        changing.join(STATE_CHANGE_S)
