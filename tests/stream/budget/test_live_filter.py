"""Real engines in the worker's loop. A frame's stamps are dated back to say how long it took."""

import time

import numpy as np
import pytest
from samples import speckled

from unspeckle import Despeckler
from unspeckle.engines.settings import Settings
from unspeckle.stream.budget.live_filter import LiveFilter
from unspeckle.stream.frame import EngineChoice, Facts, Frame, Tally

BUDGET_MS = 60_000  # so wide that the machine's own speed plays no part
# So alike that the temporal stage blends them.
PICTURES = [speckled() + np.random.default_rng(seed).integers(0, 8, speckled().shape, np.uint8) for seed in range(4)]


class Worker:
    def __init__(self, fallback):
        self.filter = LiveFilter(Settings(runtime="openvino"), BUDGET_MS, fallback)
        self.captured = 0

    def show(self, pixels, took_ms=0, choice=None):
        self.captured += 1
        arrived_ns = time.monotonic_ns() - round(took_ms * 1e6)
        frame = Frame(pixels, Facts(Tally(1, self.captured), arrived_ns, {"to_worker": arrived_ns}))
        shown = self.filter.process(frame, choice)
        self.filter.review(frame, 0)
        return shown


def test_a_grabber_s_repeats_do_not_hide_that_every_new_picture_is_late():
    worker, engines = Worker(fallback=True), []
    for number in range(20):
        picture = PICTURES[number % 2]
        engines.append(worker.show(picture, took_ms=1.4 * BUDGET_MS).facts.engine)
        for _ in range(4):  # a scanner at 12 fps, behind a grabber at 60
            worker.show(picture)
    assert engines[0] == "prssd"
    assert "prssd-fast" in engines


@pytest.mark.parametrize(("engine", "strength"), [("none", 0.7), ("prssd-fast", 0.7), ("prssd", 0)])
def test_an_engine_that_comes_back_keeps_nothing_of_its_old_frames(engine, strength):
    worker, still = Worker(fallback=False), Despeckler(runtime="openvino", strength=0.7)(PICTURES[3])

    def show_until_in_use(pixels, engine, strength):
        for _ in range(60_000):
            shown = worker.show(pixels, choice=EngineChoice(engine, strength, worker.captured))
            if shown.facts.filter_status.engine == engine:
                return shown
            time.sleep(0.001)
        raise AssertionError(f"{engine} never took over")

    worker.show(PICTURES[0])
    assert not np.array_equal(worker.show(PICTURES[3]).pixels, still)  # there is a past to be kept
    worker.show(PICTURES[1])
    show_until_in_use(PICTURES[2], engine, strength)
    assert np.array_equal(show_until_in_use(PICTURES[3], "prssd", 0.7).pixels, still)


def test_a_stepped_down_frame_has_the_provenance_of_the_engine_that_ran():
    worker = Worker(fallback=True)
    *_, last = (worker.show(PICTURES[number % 2], took_ms=1.4 * BUDGET_MS) for number in range(20))
    assert last.facts.filter_status.chosen == "prssd"
    assert last.facts.filter_status.provenance == Despeckler("prssd-fast", runtime="openvino").provenance
