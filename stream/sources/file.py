"""A recording, played with its own timing."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from threading import Event

import cv2

from ...engines.pixels.arrays import Pixels
from ..files import open_recording
from ..files.contract import ASSUMED_FPS, Picture
from .contract import Capture, Playback
from .pacing import paced


class FileSource:
    def __init__(self, name: str, playback: Playback) -> None:
        cv2.setNumThreads(1)  # the cores are for the worker
        self._recording = open_recording(Path(name))
        self._playback = playback
        self.hints = self._recording.hints

    def preview(self) -> Pixels:
        return next(self._recording.pictures()).pixels

    def captures(self, stop: Event) -> Iterator[Capture]:
        return paced(self._timeline(), stop)

    def _timeline(self) -> Iterator[Picture]:
        fps = self._playback.fps
        start_s = 0.0  # of this pass through the file
        while True:
            for index, picture in enumerate(self._recording.pictures()):
                time_s = start_s + (index / fps if fps else picture.time_s)
                yield replace(picture, time_s=time_s)
            if not self._playback.loop:
                return
            start_s = time_s + 1 / (fps or self._recording.fps or ASSUMED_FPS)
