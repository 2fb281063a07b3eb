"""The recording that `--record` makes. If it fails, the feed says so, and the picture goes on without it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...engines.errors import UnspeckleError
from ..files.contract import Fields
from ..frame import Frame
from ..publisher import Feed

log = logging.getLogger(__name__)


class RawRecording:
    def __init__(self, path: Path, feed: Feed, *, may_number: bool) -> None:
        from ..files.recorder import Recorder  # only now, as it loads FFmpeg

        self._recorder = Recorder(path, lossless_only=True, may_number=may_number)
        self._feed = feed

    def add(self, frame: Frame, fields: Fields) -> None:
        if self._feed.recording_failure:
            return
        with self._noting_failure():
            had_room = self._recorder.add(frame, fields)
            if not had_room:
                self._feed.unrecorded += 1

    def finish_file(self) -> None:
        self._recorder.finish_file()

    def close(self) -> None:
        with self._noting_failure():
            self._recorder.close()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except UnspeckleError as error:
            if not self._feed.recording_failure:
                log.warning("--record has stopped: %s", error)
            self._feed.recording_failure = error.cause[-255:]
