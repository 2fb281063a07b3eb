"""The phantom with the time in its corner, to measure latency from glass to glass."""

import time
from collections.abc import Iterator
from threading import Event

import cv2
import numpy as np

from ...engines.pixels.arrays import Pixels
from .contract import Capture, Playback
from .phantom import PhantomSource

MODULE_PX = 5
PERIOD_MS = 10**8  # eight digits


def with_time(pixels: Pixels, at_ns: int) -> Pixels:
    code: Pixels = cv2.QRCodeEncoder.create().encode(f"{at_ns // 1_000_000 % PERIOD_MS:08d}")
    code = np.kron(np.pad(code, 1, constant_values=255), np.ones((MODULE_PX, MODULE_PX), np.uint8))
    pixels[: len(code), : len(code)] = code
    return pixels


def read_time_ms(pixels: Pixels) -> int | None:
    """A QR code is found at any place, size and angle, and its checksum refuses one torn between two frames."""
    text = cv2.QRCodeDetector().detectAndDecode(pixels)[0]
    return int(text) if len(text) == 8 and text.isdecimal() else None


class TimecodeSource(PhantomSource):
    def __init__(self, name: str, playback: Playback) -> None:
        super().__init__("phantom", playback)

    def captures(self, stop: Event) -> Iterator[Capture]:
        for capture in super().captures(stop):
            now_ns = time.monotonic_ns()
            yield Capture(with_time(capture.pixels, now_ns), now_ns, capture.source_time_s)
