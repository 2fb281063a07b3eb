"""The simulated phantom, as a scanner that never stops."""

from collections.abc import Iterator
from itertools import count
from threading import Event

import cv2

from ...engines.pixels.arrays import Pixels, check_size
from ..files.contract import ASSUMED_FPS, Picture
from ..simulation.phantom import HEIGHT, WIDTH, Phantom
from .contract import Capture, Playback
from .pacing import paced


class PhantomSource:
    def __init__(self, name: str, playback: Playback) -> None:
        cv2.setNumThreads(1)  # the cores are for the worker
        size = name.partition(":")[2]
        width, height = map(int, size.split("x")) if size else (WIDTH, HEIGHT)
        check_size(width, height, name)
        self._phantom = Phantom(width, height)
        self._fps = playback.fps or ASSUMED_FPS

    def preview(self) -> Pixels:
        return self._phantom.frame(0)

    def captures(self, stop: Event) -> Iterator[Capture]:
        times_s = (index / self._fps for index in count())
        return paced((Picture(self._phantom.frame(time_s), time_s) for time_s in times_s), stop)
