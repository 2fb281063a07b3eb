"""Records the despeckled picture."""

from pathlib import Path

from ..frame import Frame
from ..recorder import Recorder
from .contract import Sink, Stage


class FileSink(Sink):
    def __init__(self, name: str, stage: Stage) -> None:
        self._recorder, self._statistics = Recorder(Path(name)), stage.statistics

    def show(self, frame: Frame) -> None:
        if not self._recorder.add(frame.pixels, frame.facts.captured_ns):
            self._statistics.skip("recording")

    def close(self) -> None:
        self._recorder.close()
