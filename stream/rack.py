"""The engines that a worker holds, and the changeover between them."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ..engines.arrays import Pixels, same_pixels
from ..engines.catalogue import ENGINES
from ..engines.despeckler import Cine, Despeckler
from ..engines.errors import UnspeckleError
from ..engines.settings import Settings
from .frame import Change, Frame, Treatment, Wish

log = logging.getLogger(__name__)


class Rack:
    """A newly chosen engine warms up aside while the old one runs on, so a change costs no frame."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._current = settings.despeckler()
        # A viewer can choose among these only, never name a file.
        self._offered = {name: name for name in ENGINES} | {self._current.engine: settings.engine}
        self._loaded: dict[str, Future[Despeckler]] = {self._current.engine: Future()}
        self._loaded[self._current.engine].set_result(self._current)
        self._loader = ThreadPoolExecutor(1, "engine-loader")
        self._cine = Cine()
        self._still: tuple[Pixels, float] | None = None

    def process(self, frame: Frame, wish: Wish | None) -> tuple[Pixels, Change | None, Treatment]:
        pixels = frame.pixels
        if frame.facts.hints != self._cine.hints:
            self._cine = Cine(frame.facts.hints)
        if wish:
            self._change_to(wish.engine, pixels)
            self._current.strength = wish.strength
        engine = self._current
        clean, mask = engine.step(pixels, self._cine), self._cine.mask
        change = Change(mask.box, pixels[mask.box.slices], np.packbits(mask.tissue)) if mask else None
        # Of the image area alone, as a frozen scanner's clock runs on.
        watched, now = change.original if change else pixels, time.monotonic()
        if self._still is None or not same_pixels(self._still[0], watched):
            self._still = (watched, now)
        facts = (tuple(self._offered), mask is not None, 1000 * (now - self._still[1]))
        return clean, change, Treatment(engine.engine, engine.strength, engine.runtime, *facts)

    def _change_to(self, name: str, pixels: Pixels) -> None:
        if name not in self._offered:
            return
        if name not in self._loaded:
            self._loaded[name] = self._loader.submit(self._load, name, pixels)
        if self._loaded[name].done():
            try:
                self._current = self._loaded[name].result()
            except UnspeckleError as error:
                log.warning("%s is not available: %s", name, error)
                del self._offered[name]

    def _load(self, name: str, pixels: Pixels) -> Despeckler:
        despeckler = replace(self._settings, engine=self._offered[name]).despeckler()
        despeckler(pixels)
        return despeckler
