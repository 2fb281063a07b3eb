"""The engines that a worker holds, and the changeover when a viewer chooses another."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import replace

from ...engines.catalogue import ENGINES, fallbacks
from ...engines.despeckler import Despeckler
from ...engines.filters import compile_elsewhere
from ...engines.settings import Settings
from .ladder import Ladder
from .trials import Clock, Trial

log = logging.getLogger(__name__)


class EngineSwitcher:
    """A newly chosen engine warms up in the background while the old one runs on, so a change costs no frame.

    An engine serves one frame at a time, so nothing in the background may use the one that is running. To that end a
    changeover times no engine of the ladder in use, and no trial starts during it. `background` must have one thread:
    every earlier trial has then ended when the new ladder is ready.
    """

    def __init__(
        self, settings: Settings, budget_ms: float, fallback: bool, background: Executor, clock: Clock
    ) -> None:
        self._settings = settings
        self._budget_ms = budget_ms
        self._fallback = fallback
        self._background = background
        self._clock = clock
        self.first = settings.despeckler()
        self._loaded = {self.first.engine: self.first}
        self._load_with_fallbacks(self.first.engine)
        self.offered = tuple(dict.fromkeys([*ENGINES, self.first.engine]))  # so a viewer can never name a file
        self._ladder: Ladder | None = None
        self._next: tuple[str, Future[Ladder]] | None = None  # the engine that is warming up, and its ladder to come

    def ladder(self, chosen: str | None, new_trial: Callable[[], Trial]) -> Ladder:
        """Before a frame: the ladder to run it on. The first call warms up the first engine, and no later one waits."""
        if self._next is not None and self._next[0] == chosen and self._next[1].done():
            self._change_over(*self._next)
        if self._ladder is None:
            self._ladder = self._warm_up(self.first.engine, new_trial(), known_ms={})
        return self._ladder

    def tend(self, chosen: str | None, new_trial: Callable[[], Trial]) -> None:
        """After a frame: starts to warm up a newly chosen engine, or else sees to the governor's trials."""
        assert self._ladder
        if chosen is None or chosen == self._ladder.chosen.engine or chosen not in self.offered:
            self._next = None
            self._ladder.tend_trials(new_trial)
        elif self._next is None or self._next[0] != chosen:
            known_ms = dict(self._ladder.steps_ms)
            self._next = (chosen, self._background.submit(self._warm_up, chosen, new_trial(), known_ms))

    def _change_over(self, name: str, warmed: Future[Ladder]) -> None:
        self._next = None
        if error := warmed.exception():
            log.warning("%s is not available: %s", name, error)
            self.offered = tuple(each for each in self.offered if each != name)
        else:
            self._ladder = warmed.result()

    def _warm_up(self, name: str, trial: Trial, known_ms: Mapping[str, float]) -> Ladder:
        return Ladder(self._load_with_fallbacks(name), trial, known_ms, self._budget_ms, self._background, self._clock)

    def _load_with_fallbacks(self, name: str) -> list[Despeckler]:
        names = [name, *fallbacks(name)] if self._fallback else [name]
        for each in names:
            if each not in self._loaded:
                if ENGINES[each].is_filter:
                    compile_elsewhere()
                self._loaded[each] = replace(self._settings, engine=each).despeckler()
        return [self._loaded[each] for each in names]
