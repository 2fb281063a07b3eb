"""Despeckles a live feed within its budget: the cine, the engine that runs, and the frames that it runs on."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from msgspec.structs import replace

from ...engines.pixels.arrays import Pixels, same_pixels
from ...engines.settings import Settings
from ...engines.step import Step
from ..frame import EngineChoice, Facts, FilteredArea, FilterStatus, Frame
from .ladder import Ladder
from .pacer import Pacer
from .switcher import EngineSwitcher
from .trials import Trial, now_ms


class LiveFilter:
    """For each frame, the worker calls `should_skip`, then `process`, and `review` once the result has left."""

    def __init__(self, settings: Settings, budget_ms: float, fallback: bool) -> None:
        self._switcher = EngineSwitcher(settings, budget_ms, fallback, ThreadPoolExecutor(1, "trials"), now_ms)
        self._pacer = Pacer(budget_ms)
        self._cine = self._switcher.first.cine(live=True)
        self._first_strength = settings.strength
        self._was_started_to_filter = bool(self._switcher.first.loaded and settings.strength)
        self._ladder: Ladder | None = None  # on which the last frame ran
        self._choice: EngineChoice | None = None
        self._previous: Frame | None = None
        self._still_picture: Pixels | None = None
        self._still_since_ms = 0.0

    def should_skip(self, facts: Facts) -> bool:
        if self._previous is None or self._previous.facts.warm_up:
            return False
        return self._pacer.should_skip(_age_ms(facts), _gap_ms(self._previous.facts, facts))

    def process(self, frame: Frame, choice: EngineChoice | None) -> Frame:
        facts = frame.facts
        follows_warm_up = self._previous is not None and self._previous.facts.warm_up
        is_new_feed = self._previous is not None and self._previous.facts.tally.feed != facts.tally.feed
        if follows_warm_up or is_new_feed or facts.hints != self._cine.declared:
            self._cine = self._switcher.first.cine(facts.hints, live=True)
        self._choice = choice
        ladder = self._switcher.ladder(self._chosen_engine, partial(self._trial, frame))
        self._ladder = ladder
        ladder.set_strength(choice.strength if choice else self._first_strength)
        self._cine.despeckler = ladder.engine

        step_before = self._cine.last
        step = self._cine.step(frame.pixels, facts.used_bits)
        if step.geometry and (step_before is None or step.geometry != step_before.geometry):
            ladder.expect_compiling()

        area = None
        if step.mask:
            area = FilteredArea(step.mask.box, frame.pixels[step.mask.box.slices], np.packbits(step.mask.tissue))
        self._watch_for_freeze(area.original if area else frame.pixels)
        facts = replace(
            facts, filter_status=self._status(step, ladder), stamps_ns={**facts.stamps_ns, **step.stamps_ns}
        )
        return Frame(step.pixels, facts.stamped("post"), area)

    def review(self, frame: Frame, downstream_ms: float) -> None:
        """`frame` is the one that `process` was last given. `downstream_ms` runs from the worker to the sinks."""
        # A repeat costs next to nothing, so it says nothing of what a new picture costs.
        is_new_picture = self._cine.last is not None and not self._cine.last.is_repeat
        if self._previous is not None and not self._previous.facts.warm_up and is_new_picture:
            self._observe(self._previous.facts, frame.facts, downstream_ms)
        self._switcher.tend(self._chosen_engine, partial(self._trial, frame))
        self._previous = frame

    @property
    def _chosen_engine(self) -> str | None:
        return self._choice.engine if self._choice else None

    def _observe(self, before: Facts, facts: Facts, downstream_ms: float) -> None:
        assert self._ladder
        stride = facts.tally.captured - before.tally.captured
        if stride <= 0:  # the source has started again
            return
        age_ms = _age_ms(facts)
        step_ms = (time.monotonic_ns() - facts.stamps_ns["to_worker"]) / 1e6
        self._pacer.observe(age_ms, step_ms + downstream_ms, _gap_ms(before, facts), stride)
        self._ladder.observe(age_ms + step_ms + downstream_ms, step_ms, self._pacer.interval_ms)

    def _trial(self, frame: Frame) -> Trial:
        frame_before = self._previous.pixels if self._previous else None
        return Trial(self._cine, frame.pixels, frame_before, frame.facts.used_bits)

    def _watch_for_freeze(self, image_area: Pixels) -> None:
        """In the image area alone, as a frozen scanner's clock runs on."""
        if self._still_picture is None or not same_pixels(self._still_picture, image_area):
            self._still_picture = image_area
            self._still_since_ms = now_ms()

    def _status(self, step: Step, ladder: Ladder) -> FilterStatus:
        engine = ladder.engine
        loaded = engine.loaded or ladder.chosen.loaded
        return FilterStatus(
            engine=engine.engine,
            strength=engine.strength,
            runtime=step.runtime,
            engines=self._switcher.offered,
            filtered=step.mask is not None,
            unchanged_ms=now_ms() - self._still_since_ms,
            chosen=ladder.chosen.engine,
            source_fps=1000 / self._pacer.interval_ms,
            share_shown=self._pacer.share_shown,
            share_filtered=step.share_filtered,
            is_left_unfiltered=self._was_started_to_filter and not (engine.loaded and engine.strength),
            choice=self._choice,
            gpu_failure=loaded.gpu_failure[:255] if loaded else "",
            not_adapted=engine.why_not_adapted(step)[:255],
            provenance=engine.provenance,
            strips=step.strips,
        )


def _age_ms(facts: Facts) -> float:
    """When the frame reached the worker."""
    return (facts.stamps_ns["to_worker"] - facts.captured_ns) / 1e6


def _gap_ms(earlier: Facts, later: Facts) -> float:
    return (later.captured_ns - earlier.captured_ns) / 1e6
