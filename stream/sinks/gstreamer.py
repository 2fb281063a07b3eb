"""Feeds any GStreamer pipeline."""

from contextlib import closing
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...engines.pixels.depth import BitDepth
from ...engines.storage.atomic import create_unused
from ..endpoints.gstreamer import Pipeline
from ..frame import Frame
from ..supervision.run_state import was_restarted
from .contract import Sink, SinkContext

# It keeps only the newest frame, so a slow pipeline skips and never holds us up.
APP_SOURCE = (
    "appsrc name=ours is-live=true do-timestamp=true format=time max-bytes=0 max-buffers=1 leaky-type=downstream"
)
FINISH_S = 10.0  # an encoder with look-ahead holds seconds of video


class GstSink(Sink):
    saves_on_close = True

    def __init__(self, name: str, context: SinkContext) -> None:
        self._pipeline = Pipeline(f"{APP_SOURCE} ! videoconvert dither=none ! {name.removeprefix('gst:')}")
        self._depth = BitDepth()
        self._is_flowing = False
        if was_restarted():
            self._spare_earlier_files()
        self._pipeline.play()
        self._check()

    def _spare_earlier_files(self) -> None:
        """A filesink would truncate what it wrote before the restart."""
        for element in self._pipeline.elements():
            if element.get_factory().name == "filesink" and Path(element.props.location).is_file():
                element.props.location = str(create_unused(Path(element.props.location)))

    def _check(self, patience_s: float = 0) -> None:
        if failure := self._pipeline.failure(patience_s):
            self._is_flowing = False
            raise UnspeckleError(f"the GStreamer sink failed ({failure})", "try it with gst-launch-1.0")

    def show(self, frame: Frame) -> None:
        self._check()
        self._pipeline.push(self._depth.eight_bit(frame.pixels, frame.facts.used_bits), frame.facts.pixel_aspect)
        self._is_flowing = True

    def close(self) -> None:
        with closing(self._pipeline):
            if self._is_flowing and not self._pipeline.ended:
                self._pipeline.ours.end_of_stream()  # muxers finish their files on this
                self._check(FINISH_S)
                if not self._pipeline.ended:
                    cause = f"the GStreamer sink had not finished {FINISH_S:g} s after the last frame"
                    raise UnspeckleError(cause, "its output may be incomplete")
