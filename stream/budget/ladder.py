"""A chosen engine and the cheaper ones below it. It warms them up, and carries out what the governor decides."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future

from ...engines.catalogue import DEFAULT_ENGINE, ENGINES, UNFILTERED
from ...engines.despeckler import Despeckler
from .governor import Governor
from .trials import Clock, Trial

log = logging.getLogger(__name__)

BUDGETS_TO_START = 1.3  # the first timings run high, as the other stages are still loading
HOPELESS_BUDGETS = 4  # an engine that is estimated to need more is never run, as even a trial would hog the CPU
FRAMES_TO_COMPILE = 6


class Ladder:
    def __init__(
        self,
        engines: Sequence[Despeckler],
        trial: Trial,
        known_ms: Mapping[str, float],
        budget_ms: float,
        background: Executor,
        clock: Clock,
    ) -> None:
        """`engines` starts with the chosen one. Those that `known_ms` has no time for are warmed up and timed."""
        self.chosen = engines[0]
        self._has_fallback = len(engines) > 1
        self._budget_ms = budget_ms
        self._background = background
        self._clock = clock
        self.steps_ms = {  # the latest time of each engine's step
            each.engine: known_ms[each.engine] if each.engine in known_ms else self._time(each, trial)
            for each in engines
        }
        self._rungs = [self.chosen, *filter(self._is_cheaper, engines[1:])]
        self._governor = Governor(budget_ms, len(self._rungs), self._first_rung(), clock())
        self._trial: tuple[int, Future[float]] | None = None  # the rung that is being tried, and its time to come
        self._frames_to_ignore = 0
        self._warnings: set[str] = set()

    @property
    def engine(self) -> Despeckler:
        """The one to run now."""
        return self._rungs[self._governor.rung]

    def set_strength(self, strength: float) -> None:
        for rung in self._rungs:
            rung.strength = strength

    def expect_compiling(self) -> None:
        """A new shape slows a few frames, which is not the engine's fault."""
        self._frames_to_ignore = FRAMES_TO_COMPILE

    def observe(self, latency_ms: float, step_ms: float, interval_ms: float) -> None:
        """Tells the governor how a new picture fared."""
        if self._frames_to_ignore:
            self._frames_to_ignore -= 1
            return
        self._governor.observe(self._clock(), latency_ms, step_ms, interval_ms)
        if (usual_ms := self._governor.usual_step_ms) is not None:
            self.steps_ms[self.engine.engine] = usual_ms
        if self._has_fallback and self._governor.out_of_reach:
            best = f"even unfiltered frames take {self._governor.best_latency_ms:.1f} ms"
            remedy = "Raise --budget-ms, or add --no-fallback"
            self._warn_once("budget", f"Nothing meets a budget of {self._budget_ms:g} ms: {best}. {remedy}")

    def tend_trials(self, new_trial: Callable[[], Trial]) -> None:
        """Starts a trial that is due, or gives the governor the result of one that has ended. It never waits."""
        if self._trial is None:
            due = self._governor.trial_due(self._clock())
            if due is not None:
                self._trial = (due, self._background.submit(self._time, self._rungs[due], new_trial()))
            return
        rung, outcome = self._trial
        if outcome.done():
            self._trial = None
            self._governor.tried(self._clock(), rung, self._result_ms(rung, outcome))

    def _result_ms(self, rung: int, outcome: Future[float]) -> float:
        """A trial that raised has failed, and the picture goes on with the engine in use."""
        name = self._rungs[rung].engine
        if error := outcome.exception():
            self._warn_once(name, f"A trial of {name} failed, so {self.engine.engine} stays in use: {error}")
            return math.inf
        self.steps_ms[name] = outcome.result()
        return outcome.result()

    def _time(self, engine: Despeckler, trial: Trial) -> float:
        is_real_time = engine.engine in ENGINES and ENGINES[engine.engine].real_time
        if self._has_fallback and not is_real_time:
            estimate_ms = trial.estimate_ms(engine)
            if estimate_ms > HOPELESS_BUDGETS * self._budget_ms:
                return estimate_ms
        return trial.step_ms(engine)

    def _is_cheaper(self, engine: Despeckler) -> bool:
        """Than the chosen one. The default's own fallbacks always are, whatever a busy moment makes of them."""
        if engine.engine == UNFILTERED or self.chosen.engine == DEFAULT_ENGINE:
            return True
        return self.steps_ms[engine.engine] < self.steps_ms[self.chosen.engine]

    def _first_rung(self) -> int:
        names = [rung.engine for rung in self._rungs]
        first = next((name for name in names if self.steps_ms[name] <= BUDGETS_TO_START * self._budget_ms), names[-1])
        if first != names[0]:
            log.info(
                "%s needs about %.0f ms, over the budget; starting on %s", names[0], self.steps_ms[names[0]], first
            )
        return names.index(first)

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warnings:
            self._warnings.add(topic)
            log.warning("%s", message)
