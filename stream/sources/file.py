"""A recording, played with its own timing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from threading import Event

import cv2

from ...engines.pixels.arrays import Pixels
from ..files import open_recording
from ..files.contract import ASSUMED_FPS, Picture
from ..files.sweep import Sweep
from ..igtl.image import size_to_state, sweep_envelope
from ..igtl.transform import encode_transform
from .contract import Arrival, Capture, Playback, Tracking
from .pacing import paced


class FileSource:
    is_file = True

    def __init__(self, name: str, playback: Playback) -> None:
        cv2.setNumThreads(1)  # the cores are for the worker
        self._recording = open_recording(Path(name), echoes=playback.echoes)
        self._playback = playback
        self.hints = self._recording.hints

    def preview(self) -> Pixels:
        return next(self._recording.pictures()).pixels

    def captures(self, stop: Event) -> Iterator[Arrival]:
        captures = paced(self._timeline(), stop)
        if sweep := self._recording.sweep:
            for index, capture in zip(cycle(range(self._recording.count_frames())), captures):
                yield from _with_poses(capture, sweep, index)
        else:
            yield from captures

    def _timeline(self) -> Iterator[Picture]:
        """In a loop, both our clock and the scanner's run on from one pass to the next."""
        fps = self._playback.fps
        start_s = 0.0  # of this pass through the file
        scanner_shift_s = 0.0
        while True:
            first_scanner_s = None
            for index, picture in enumerate(self._recording.pictures()):
                time_s = start_s + (index / fps if fps else picture.time_s)
                scanner_s = None if picture.source_time_s is None else picture.source_time_s + scanner_shift_s
                if index == 0:
                    first_scanner_s = scanner_s
                yield replace(picture, time_s=time_s, source_time_s=scanner_s)
            if not self._playback.loop:
                return
            own_step_s = 1 / (self._recording.fps or ASSUMED_FPS)
            start_s = time_s + (1 / fps if fps else own_step_s)
            if first_scanner_s is not None and scanner_s is not None:
                scanner_shift_s += scanner_s - first_scanner_s + own_step_s


def _with_poses(capture: Capture, sweep: Sweep, index: int) -> Iterator[Arrival]:
    """The poses and then the frame, with one time."""
    size = size_to_state(capture.spacing, capture.pixel_aspect)
    envelope = sweep_envelope(
        capture.pixels,
        size,
        capture.source_time_s or 0.0,
        is_mirrored=sweep.is_mirrored,
        is_upside_down=sweep.is_upside_down,
    )
    for name, matrix in sweep.poses.get(index, {}).items():
        yield Tracking(encode_transform(name, matrix, envelope.timestamp))
    yield replace(capture, igtl=envelope)
