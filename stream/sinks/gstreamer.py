"""Feeds any GStreamer pipeline."""

from contextlib import closing
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...engines.pixels.depth import BitDepth
from ...engines.storage.atomic import create_next
from ..endpoints.gstreamer import Pipeline, Timing
from ..frame import Facts, Frame
from .contract import Sink, SinkContext

# It keeps only the newest frame, so a slow pipeline skips and never holds us up.
APP_SOURCE = "appsrc name=ours is-live=true format=time max-bytes=0 max-buffers=1 leaky-type=downstream"
FINISH_S = 10.0  # an encoder with look-ahead holds seconds of video
LONGEST_LEAP_NS = 10_000_000_000  # a source's clock that gains more than this on ours in one frame has been set
LATEST_TIME_S = 2**33  # GStreamer counts nanoseconds in 64 bits, from 0


class Timeline:
    """Stamps frames with the source's own time. When that clock jumps, a new segment lets the video run on."""

    def __init__(self) -> None:
        self._last: Timing | None = None
        self._last_captured_ns = 0

    def timing(self, facts: Facts, running_ns: int) -> Timing:
        """`running_ns` is the pipeline's running time now."""
        stamp_ns = max(0, facts.captured_ns)
        if facts.source_time_s is not None and 0 <= facts.source_time_s < LATEST_TIME_S:
            stamp_ns = round(facts.source_time_s * 1e9)
        gap_ns = max(1_000_000, facts.captured_ns - self._last_captured_ns)
        last = self._last
        if last is None:
            timing = Timing(stamp_ns, stamp_ns, running_ns)
        elif 0 < stamp_ns - last.stamp_ns < gap_ns + LONGEST_LEAP_NS:
            timing = last._replace(stamp_ns=stamp_ns)
        else:
            timing = Timing(stamp_ns, stamp_ns, last.running_ns + gap_ns)
        self._last = timing
        self._last_captured_ns = facts.captured_ns
        return timing


class GstSink(Sink):
    saves_on_close = True

    def __init__(self, name: str, context: SinkContext) -> None:
        start = f"{APP_SOURCE} handle-segment-change=true ! videoconvert dither=none"
        self._pipeline = Pipeline(f"{start} ! {name.removeprefix('gst:')}")
        self._timeline = Timeline()
        self._depth = BitDepth()
        self._is_flowing = False
        self._ignore_the_clock()
        if context.options.numbers_recordings:
            self._spare_earlier_files()
        self._pipeline.play()
        self._check()

    def _ignore_the_clock(self) -> None:
        """A scanner's clock drifts from ours, so a sink that kept time by it would hold frames back or drop them."""
        for element in self._pipeline.elements():
            if element.flags & self._pipeline.gst.ElementFlags.SINK and element.find_property("sync"):
                element.props.sync = False

    def _spare_earlier_files(self) -> None:
        """A filesink would truncate what an earlier run wrote."""
        for element in self._pipeline.elements():
            if element.get_factory().name == "filesink" and Path(element.props.location).is_file():
                path, _ = create_next(Path(element.props.location))
                element.props.location = str(path)

    def _check(self, patience_s: float = 0) -> None:
        if failure := self._pipeline.failure(patience_s):
            self._is_flowing = False
            raise UnspeckleError(f"the GStreamer sink failed ({failure})", "try it with gst-launch-1.0")

    def show(self, frame: Frame) -> None:
        self._check()
        facts = frame.facts
        timing = self._timeline.timing(facts, self._pipeline.running_time_ns())
        self._pipeline.push(self._depth.eight_bit(frame.pixels, facts.used_bits), facts.pixel_aspect, timing)
        self._is_flowing = True

    def close(self) -> None:
        with closing(self._pipeline):
            if self._is_flowing and not self._pipeline.ended:
                self._pipeline.ours.end_of_stream()  # muxers finish their files on this
                self._check(FINISH_S)
                if not self._pipeline.ended:
                    cause = f"the GStreamer sink had not finished {FINISH_S:g} s after the last frame"
                    raise UnspeckleError(cause, "its output may be incomplete")
