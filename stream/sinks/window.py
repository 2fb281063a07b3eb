"""A native window, through GStreamer."""

import os
import sys
import threading
import time

import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ...engines.pixels.depth import BitDepth
from ..endpoints.gstreamer import INSTALL, Pipeline
from ..endpoints.latest import Latest
from ..frame import Frame
from .banners import Banners, with_banners
from .contract import Sink, SinkContext
from .gstreamer import APP_SOURCE

REDRAW_S = 0.1
SCREEN = "videoconvert ! videoscale ! autovideosink name=screen sync=false"


class WindowSink(Sink):
    has_banners = True

    def __init__(self, name: str, context: SinkContext) -> None:
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            raise UnspeckleError("there is no desktop for a window; use --to browser")
        self._pipeline = Pipeline(f"{APP_SOURCE} do-timestamp=true ! {SCREEN}")
        self._pipeline.play()
        if self._pipeline.failure() or "fake" in self._pipeline.bin.get_by_name("screen").children[0].name:
            raise UnspeckleError(f"GStreamer cannot open a window; check DISPLAY, or {INSTALL}")
        self._context = context
        self._closing = False
        self._newest: Latest[Frame] = Latest()
        self._thread = threading.Thread(target=self._paint, name="window", daemon=True)
        self._thread.start()

    def show(self, frame: Frame) -> None:
        self._newest.put(frame)

    def _paint(self) -> None:
        """Also without new frames, as that is when the banners matter most."""
        banners = Banners(self._context.statistics.budget_ms)
        depth = BitDepth()
        aspect = 1.0
        picture: Pixels = np.zeros((480, 640), np.uint8)
        try:
            while not self._closing and not self._pipeline.failure():
                if frame := self._newest.take(REDRAW_S):
                    banners.arrived(frame.facts, time.monotonic_ns())
                    picture = depth.eight_bit(frame.pixels, frame.facts.used_bits)
                    aspect = frame.facts.pixel_aspect
                names, age_ms = banners.at(time.monotonic_ns())
                if self._context.statistics.failures:
                    names.append("SINK STOPPED")
                self._pipeline.push(
                    with_banners(picture, names, age_ms) if self._context.options.banners else picture, aspect
                )
        finally:
            self._context.stop.set()  # the user closed it; and no window may stand without its banners

    def close(self) -> None:
        self._closing = True
        self._thread.join()
        self._pipeline.close()
