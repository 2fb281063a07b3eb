"""A worker on a simulated clock, with the pacer and the governor together."""

import math
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unspeckle.stream.budget.governor import Governor
from unspeckle.stream.budget.pacer import Pacer

HOP_MS, SECONDS = 1.0, 10


def simulate(costs_ms, fps, budget_ms=33, hiccup_ms=0, load=lambda now_ms: 1, seconds=SECONDS):
    """The rung and the latency of each frame that is shown after the first second."""
    pacer, governor, interval_ms = Pacer(budget_ms), Governor(budget_ms, len(costs_ms), 0, 0), 1000 / fps
    now_ms, seen, last, shown = 0, 0, 0, []
    while now_ms < 1000 * (seconds + 1):
        seen = max(seen + 1, math.floor((now_ms - HOP_MS) / interval_ms))
        now_ms = max(now_ms, seen * interval_ms + HOP_MS)
        age_ms, gap_ms, work_ms = now_ms - seen * interval_ms, (seen - last) * interval_ms, costs_ms[governor.rung]
        work_ms = work_ms * load(now_ms) + hiccup_ms * (seen % 15 == 0)
        if not pacer.should_skip(age_ms, gap_ms):
            now_ms += work_ms
            shown += [(governor.rung, age_ms + work_ms + HOP_MS)] * (now_ms > 1000)
            pacer.observe(age_ms, work_ms + HOP_MS, gap_ms, seen - last)
            governor.observe(now_ms, age_ms + work_ms + HOP_MS, work_ms, pacer.interval_ms)
            last = seen
            if (rung := governor.trial_due(now_ms)) is not None:
                governor.tried(now_ms, rung, costs_ms[rung] * load(now_ms))
    return shown


def share_on(rung, shown):
    return sum(each == rung for each, _ in shown) / len(shown)


def bursts(slowdown, length_ms, every_ms):
    return lambda now_ms: slowdown if now_ms % every_ms < length_ms else 1


@given(st.floats(1, 30), st.sampled_from([25, 30, 50, 60, 120]))
def test_an_engine_that_fits_the_budget_stays_and_every_frame_is_fresh(work_ms, fps):
    shown = simulate([work_ms, 0], fps)
    assert {rung for rung, _ in shown} == {0}
    assert sum(latency_ms > 33 for _, latency_ms in shown) <= 0.25 * len(shown) * (work_ms > 28)
    assert len(shown) >= 20 * SECONDS


@pytest.mark.parametrize(("work_ms", "fps"), [(15, 60), (30, 30)])
def test_no_frame_is_given_up_without_need(work_ms, fps):
    assert len(simulate([work_ms, 0], fps)) >= fps * SECONDS


def test_it_steps_down_sooner_than_go_under_twenty_a_second():
    shown = simulate([45, 10, 0], 30, budget_ms=50)
    assert {rung for rung, _ in shown} == {1}


def test_a_wide_budget_keeps_a_slow_engine():
    assert {rung for rung, _ in simulate([100, 10, 0], 30, budget_ms=400)} == {0}


def test_the_backlog_after_a_hiccup_costs_a_frame_and_not_the_filtering():
    shown = simulate([30.5, 0], 30, hiccup_ms=30)
    assert {rung for rung, _ in shown} == {0}
    assert sum(latency_ms > 33 for _, latency_ms in shown) < 0.2 * len(shown)
    assert len(shown) >= 27 * SECONDS


def test_a_backlog_is_cleared_even_if_every_frame_is_late():
    shown = simulate([32.5], 30, hiccup_ms=25)
    assert median(latency_ms for _, latency_ms in shown) < 40
    assert len(shown) >= 27 * SECONDS


@pytest.mark.parametrize("costs_ms", [[16, 9, 0], [9, 0]])
@pytest.mark.parametrize("every_ms", [3000, 5000, 8000, 20_000])
def test_stalls_of_about_a_second_never_end_the_filtering(costs_ms, every_ms):
    shown = simulate(costs_ms, 30, load=bursts(5, 1200, every_ms), seconds=60)
    assert share_on(len(costs_ms) - 1, shown) == 0


@pytest.mark.parametrize(("load", "least_share"), [(bursts(5, 1200, 8000), 0.75), (bursts(2.5, 400, 5000), 0.65)])
def test_the_best_engine_comes_back_between_bursts(load, least_share):
    assert share_on(0, simulate([16, 9, 0], 30, load=load, seconds=60)) > least_share


@pytest.mark.parametrize("length_s", [30, 31, 32, 33])
def test_a_long_overload_is_unfiltered_for_about_as_long_as_it_lasts(length_s):
    shown = simulate([16, 9, 0], 30, load=lambda now_ms: 5 if 0 < now_ms / 1000 - 5 < length_s else 1, seconds=60)
    unfiltered_s = sum(rung == 2 for rung, _ in shown) / 30
    assert length_s - 2.5 < unfiltered_s < length_s + 2.5
