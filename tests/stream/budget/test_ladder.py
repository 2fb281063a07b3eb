"""The ladder and the changeover between engines, on a clock and a background thread that the test turns."""

from concurrent.futures import Future

import pytest

from unspeckle import UnspeckleError
from unspeckle.engines.settings import Settings
from unspeckle.stream.budget.switcher import EngineSwitcher

BUDGET_MS, INTERVAL_MS = 33, 40
FAILURES = [UnspeckleError("the GPU is out of memory"), RuntimeError("a library has failed")]


class Feed:
    """Stands for the clock, the trials and their thread. Each engine costs what `costs_ms` says."""

    def __init__(self, engine, fallback=True, **costs_ms):
        self.costs_ms = {"prssd": 12, "prssd-fast": 6, "none": 0} | costs_ms
        self.now_ms, self.timed, self.waiting = 0, [], []
        self.switcher = EngineSwitcher(Settings(engine, "openvino"), BUDGET_MS, fallback, self, lambda: self.now_ms)

    def estimate_ms(self, engine):
        if isinstance(cost_ms := self.costs_ms[engine.engine], Exception):
            raise cost_ms
        return cost_ms

    def step_ms(self, engine):
        self.timed.append(engine.engine)
        return self.estimate_ms(engine)

    def submit(self, task, *arguments):
        self.waiting.append((future := Future(), task, arguments))
        return future

    def finish_background(self):
        while self.waiting:
            future, task, arguments = self.waiting.pop(0)
            try:
                future.set_result(task(*arguments))
            except Exception as error:
                future.set_exception(error)

    def run(self, frames, chosen=None, background=True):
        """The engine of each frame."""
        engines = []
        for _ in range(frames):
            ladder = self.switcher.ladder(chosen, lambda: self)
            engines.append(ladder.engine.engine)
            self.now_ms += INTERVAL_MS
            ladder.observe(self.costs_ms[engines[-1]] + 1, self.costs_ms[engines[-1]], INTERVAL_MS)
            self.switcher.tend(chosen, lambda: self)
            if background:
                self.finish_background()
        return engines


@pytest.mark.parametrize("engine", ["ddpm", "lprnn"])
@pytest.mark.parametrize(("prssd_ms", "below"), [(12, "prssd"), (25, "prssd-fast")])
def test_the_published_networks_step_down_to_prssd_where_that_is_cheaper(engine, prssd_ms, below):
    feed = Feed(engine, prssd=prssd_ms, **{engine: 20})
    assert set(feed.run(10)) == {engine}
    feed.costs_ms[engine] = 50
    assert set(feed.run(60)[10:]) == {below}
    feed.costs_ms[engine] = 20
    assert feed.run(300)[-1] == engine


@pytest.mark.parametrize("engine", ["prssd-paper", "mlnlm", "hybrid"])
def test_a_hopeless_engine_never_sees_a_whole_frame(engine):
    feed = Feed(engine, **{engine: 5 * BUDGET_MS})
    assert set(feed.run(2000)) == {"prssd"}
    assert engine not in feed.timed


def test_a_pinned_engine_stays():
    assert set(Feed("prssd", fallback=False, prssd=200).run(50)) == {"prssd"}


def test_frames_that_compile_are_not_held_against_the_engine():
    feed = Feed("prssd")
    feed.switcher.ladder(None, lambda: feed).expect_compiling()
    feed.costs_ms["prssd"] = 200
    assert feed.run(9) == ["prssd"] * 8 + ["prssd-fast"]


def test_the_old_engine_runs_on_until_the_new_one_is_warm():
    feed = Feed("prssd", ddpm=15)
    assert set(feed.run(20, "ddpm", background=False)) == {"prssd"}
    assert (len(feed.waiting), "ddpm" in feed.timed) == (1, False)
    feed.finish_background()
    assert feed.run(2, "ddpm") == ["ddpm"] * 2


def test_the_last_choice_wins():
    feed = Feed("prssd", ddpm=15, lprnn=15)
    feed.run(1, "ddpm", background=False)
    assert feed.run(3, "lprnn") == ["prssd", "lprnn", "lprnn"]


def test_a_changeover_times_no_engine_that_the_picture_may_be_running_on():
    feed = Feed("prssd", ddpm=15)
    feed.run(1)
    feed.timed.clear()
    assert feed.run(3, "ddpm")[-1] == "ddpm"
    assert feed.run(3, "prssd-fast")[-1] == "prssd-fast"
    assert feed.timed == ["ddpm"]


def test_no_trial_is_left_to_run_on_the_engine_that_a_changeover_brings():
    feed = Feed("prssd", prssd=50)
    assert set(feed.run(1) + feed.run(200, "prssd-fast", background=False)) == {"prssd-fast"}
    assert len(feed.waiting) == 1  # the changeover alone, though a trial of prssd has long been due


def test_a_changeover_knows_what_the_running_engine_costs_by_now():
    feed = Feed("prssd", ddpm=20)
    feed.run(1)
    feed.costs_ms["prssd"] = 25  # no longer cheaper than ddpm, so no rung below it
    feed.run(30)
    feed.run(5, "ddpm")
    feed.costs_ms["ddpm"] = 50
    assert set(feed.run(30, "ddpm")) == {"ddpm", "prssd-fast"}


@pytest.mark.parametrize("error", FAILURES)
def test_the_picture_outlives_an_error_in_a_trial(error, caplog):
    feed = Feed("prssd", prssd=50)
    feed.run(1)
    feed.costs_ms["prssd"] = error
    assert set(feed.run(2000)) == {"prssd-fast"}
    assert caplog.text.count("A trial of prssd failed") == 1
    feed.costs_ms["prssd"] = 12
    assert feed.run(1000)[-1] == "prssd"


@pytest.mark.parametrize("error", FAILURES)
def test_an_engine_that_fails_or_is_not_offered_is_never_taken(error, caplog):
    feed = Feed("prssd", ddpm=error)
    assert set(feed.run(5, "ddpm") + feed.run(5, "mine.onnx")) == {"prssd"}
    assert "ddpm" not in feed.switcher.offered
    assert caplog.text.count("ddpm is not available") == 1
