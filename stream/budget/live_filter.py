"""Despeckles a live feed within its budget: the cine, the engine that runs, and the frames that it runs on."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from msgspec.structs import replace

from ...engines.pixels.arrays import Pixels, same_pixels
from ...engines.settings import Settings
from ..frame import EngineChoice, Facts, FilteredArea, FilterStatus, Frame
from .ladder import Ladder
from .pacer import Pacer
from .switcher import EngineSwitcher
from .trials import Trial, now_ms


class LiveFilter:
    def __init__(self, settings: Settings, budget_ms: float, fallback: bool) -> None:
        self._switcher = EngineSwitcher(settings, budget_ms, fallback, ThreadPoolExecutor(1, "trials"), now_ms)
        self._pacer, self._strength = Pacer(budget_ms), settings.strength
        self._cine = self._switcher.first.cine(live=True)
        self._is_to_filter = bool(self._switcher.first.loaded and settings.strength)
        self._ladder: Ladder | None = None
        self._previous: Frame | None = None
        self._still: tuple[Pixels, float] | None = None

    def should_skip(self, facts: Facts) -> bool:
        if not self._previous or self._previous.facts.warm_up:
            return False
        gap_ms = (facts.captured_ns - self._previous.facts.captured_ns) / 1e6
        return self._pacer.should_skip((facts.stamps_ns["to_worker"] - facts.captured_ns) / 1e6, gap_ms)

    def process(self, frame: Frame, choice: EngineChoice | None) -> Frame:
        pixels, facts = frame.pixels, frame.facts
        if facts.hints != self._cine.declared or (self._previous and self._previous.facts.warm_up):
            self._cine = self._switcher.first.cine(facts.hints, live=True)
        ladder = self._ladder = self._switcher.ladder(choice.engine if choice else None, partial(self._trial, frame))
        engine = self._cine.despeckler = ladder.engine
        engine.strength = ladder.chosen.strength = choice.strength if choice else self._strength
        geometry = self._cine.last.geometry if self._cine.last else None
        step = self._cine.step(pixels, facts.used_bits)
        clean, mask = step.pixels, step.mask
        if step.geometry and step.geometry != geometry:
            ladder.expect_compiling()
        area = FilteredArea(mask.box, pixels[mask.box.slices], np.packbits(mask.tissue)) if mask else None
        status = FilterStatus(
            engine.engine,
            engine.strength,
            step.runtime,
            self._switcher.offered,
            filtered=mask is not None,
            unchanged_ms=self._unchanged_ms(area.original if area else pixels),
            chosen=ladder.chosen.engine,
            source_fps=1000 / self._pacer.interval_ms,
            share_shown=self._pacer.share_shown,
            share_filtered=step.share_filtered,
            is_lapse=self._is_to_filter and not (engine.loaded and engine.strength),
            choice=choice,
            gpu_failure=loaded.gpu_failure[:255] if (loaded := engine.loaded or ladder.chosen.loaded) else "",
            provenance=ladder.chosen.provenance,
        )
        stamps_ns = {**facts.stamps_ns, **step.stamps_ns}
        return Frame(clean, replace(facts, filter_status=status, stamps_ns=stamps_ns).stamped("post"), area)

    def review(self, frame: Frame, downstream_ms: float) -> None:
        """Tells the pacer and the governor how the frame that `process` was last given has fared."""
        facts, before = frame.facts, self._previous.facts if self._previous else None
        if (
            self._ladder
            and before
            and not before.warm_up
            and (steps := facts.tally.captured - before.tally.captured) > 0
        ):
            age_ms = (facts.stamps_ns["to_worker"] - facts.captured_ns) / 1e6
            work_ms = (time.monotonic_ns() - facts.stamps_ns["to_worker"]) / 1e6
            last = self._cine.last
            if last and not (last.is_repeat and last.mask):  # a repeat says nothing of what the next frame costs
                gap_ms = (facts.captured_ns - before.captured_ns) / 1e6
                self._pacer.observe(age_ms, work_ms + downstream_ms, gap_ms, steps)
            latency_ms = age_ms + work_ms + downstream_ms
            self._ladder.review(latency_ms, work_ms, self._pacer.interval_ms, partial(self._trial, frame))
        self._previous = frame

    def _trial(self, frame: Frame) -> Trial:
        return Trial(self._cine, frame.pixels, self._previous.pixels if self._previous else None, frame.facts.used_bits)

    def _unchanged_ms(self, image_area: Pixels) -> float:
        """Of the image area alone, as a frozen scanner's clock runs on."""
        if self._still is None or not same_pixels(self._still[0], image_area):
            self._still = (image_area, now_ms())
        return now_ms() - self._still[1]
