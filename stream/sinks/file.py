"""Records the despeckled picture."""

from pathlib import Path

from ..files.recorder import Recorder
from ..frame import Frame
from .contract import Sink, SinkContext


class FileSink(Sink):
    saves_on_close = True

    def __init__(self, name: str, context: SinkContext) -> None:
        self._recorder = Recorder(Path(name), may_number=context.options.numbers_recordings)
        self._statistics = context.statistics

    def show(self, frame: Frame) -> None:
        if not self._recorder.add(frame):
            self._statistics.skip("recording")

    def end_feed(self, *, is_last: bool) -> None:
        self._recorder.finish_file()

    def close(self) -> None:
        self._recorder.close()
