"""Any GStreamer pipeline that ends in raw video."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from threading import Event
from typing import Any, NamedTuple

from ..endpoints.gstreamer import FORMATS, Pipeline
from ..endpoints.latest import Latest
from .contract import Arrival, Capture, Dropped, Playback
from .reconnecting import ReconnectingSource, SourceLostError

REMEDY = "try it with gst-launch-1.0"
CHECK_EVERY_S = 0.05


class _Sample(NamedTuple):
    sample: Any  # GStreamer's
    arrived_ns: int
    number: int  # from 1


class GstSource(ReconnectingSource):
    def __init__(self, name: str, playback: Playback) -> None:
        caps = f"video/x-raw,format={{{','.join(FORMATS)}}}"
        ending = f"videoconvert dither=none ! {caps} ! appsink name=ours emit-signals=true max-buffers=1 drop=true"
        self._description = f"{name.removeprefix('gst:')} ! {ending}"
        self._loop = playback.loop

    def connection(self, stop: Event) -> Iterator[Arrival]:
        with closing(Pipeline(self._description)) as pipeline:
            newest = _start(pipeline)
            last_number = 0
            while not stop.is_set():
                _raise_any_failure(pipeline)
                if got := newest.take(CHECK_EVERY_S):
                    if missed := got.number - last_number - 1:
                        yield Dropped("source_busy", missed)
                    last_number = got.number
                    yield _capture(pipeline, got)
                elif pipeline.ended:
                    if self._loop or last_number == 0 or _has_network_source(pipeline):
                        raise SourceLostError("the GStreamer source has no more video", REMEDY)
                    return


def _start(pipeline: Pipeline) -> Latest[_Sample]:
    """Sets it playing, and gives the place where its newest sample waits."""
    gst = pipeline.gst
    newest: Latest[_Sample] = Latest()
    numbers = count(1)

    def on_sample(sink: Any) -> Any:
        newest.put(_Sample(sink.pull_sample(), time.monotonic_ns(), next(numbers)))
        return gst.FlowReturn.OK

    pipeline.ours.connect("new-sample", on_sample)
    is_live = pipeline.bin.set_state(gst.State.PAUSED) == gst.StateChangeReturn.NO_PREROLL
    pipeline.ours.props.sync = not is_live  # a live source is never held back, and any other is played by the clock
    _raise_any_failure(pipeline)
    pipeline.bin.set_state(gst.State.PLAYING)
    return newest


def _raise_any_failure(pipeline: Pipeline) -> None:
    if failure := pipeline.failure():
        raise SourceLostError(f"the GStreamer source failed ({failure})", REMEDY)


def _capture(pipeline: Pipeline, got: _Sample) -> Capture:
    pixels, aspect, is_interlaced = pipeline.pixels(got.sample)
    stamp_ns = got.sample.get_buffer().pts
    return Capture(
        pixels,
        got.arrived_ns,
        source_time_s=None if stamp_ns == pipeline.gst.CLOCK_TIME_NONE else stamp_ns / 1e9,
        is_stream_time=True,
        pixel_aspect=aspect,
        fields="interlaced" if is_interlaced else "unknown",
    )


def _has_network_source(pipeline: Pipeline) -> bool:
    """For those, the end of the stream is just the other side hanging up."""
    return any("Source/Network" in (element.get_metadata("klass") or "") for element in pipeline.elements())
