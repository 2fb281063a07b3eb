import re
from itertools import cycle, groupby
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from unspeckle.stream.budget.governor import Governor
from unspeckle.stream.budget.rules import RULES, Rule

INTERVAL_MS, OVERHEAD_MS = 33.0, 2.0


def simulate(costs_ms, seconds, load=lambda now_ms: 1, budget_ms=25, trial_load=None, overhead_ms=OVERHEAD_MS):
    """Each frame's time, rung and latency, and the times of the trials."""
    governor, frames, trials = Governor(budget_ms, len(costs_ms), 0, 0), [], []
    for index in range(int(1000 * seconds / INTERVAL_MS)):
        now_ms = index * INTERVAL_MS
        work_ms = costs_ms[governor.rung] * load(now_ms)
        frames.append((now_ms, governor.rung, work_ms + overhead_ms))
        governor.observe(now_ms, work_ms + overhead_ms, work_ms, INTERVAL_MS)
        if (rung := governor.trial_due(now_ms)) is not None:
            trials.append(now_ms)
            governor.tried(now_ms, rung, costs_ms[rung] * (trial_load or load)(now_ms))
    return governor, frames, trials


def rungs_in_turn(frames):
    return [rung for rung, _ in groupby(rung for _, rung, _ in frames)]


@example(96, 0.5, 0.5)
@given(st.floats(1, 500), st.floats(0.1, 0.9), st.floats(0.1, 0.9))
def test_it_settles_on_the_best_rung_that_fits(top_ms, second, third):
    costs_ms = [top_ms, top_ms * second, top_ms * second * third, 0]
    # The last filter stays while its own time fits, though its frames are then a little late.
    limit_ms = costs_ms[2] + OVERHEAD_MS if 25 - OVERHEAD_MS < costs_ms[2] <= 25 else 25
    best = next(rung for rung, cost_ms in enumerate(costs_ms) if cost_ms + OVERHEAD_MS <= limit_ms)
    _, frames, _ = simulate(costs_ms, 20)
    assert rungs_in_turn(frames) == list(range(best + 1))
    assert all(latency_ms <= limit_ms for now_ms, _, latency_ms in frames if now_ms > 1500)


@pytest.mark.parametrize(("slowdown", "expected"), [(2.5, [0, 1, 0]), (6, [0, 1, 2, 1, 0])])
def test_a_hog_comes_and_goes(slowdown, expected):
    _, frames, _ = simulate([14, 6, 0], 80, lambda now_ms: slowdown if 5000 < now_ms < 60_000 else 1)
    assert rungs_in_turn(frames) == expected
    assert all(latency_ms <= 25 for now_ms, _, latency_ms in frames if now_ms > 6500)
    assert all(rung == 0 for now_ms, rung, _ in frames if now_ms > 70_000)


def test_a_rare_spike_changes_nothing():
    _, frames, trials = simulate([14, 6, 0], 60, lambda now_ms: 20 if now_ms % 990 == 0 else 1)
    assert (rungs_in_turn(frames), trials) == ([0], [])


def test_a_busy_fifth_of_a_second_does_not_cost_the_best_engine():
    _, frames, _ = simulate([18, 12, 0], 10, lambda now_ms: 1.5 if 3000 < now_ms < 3200 else 1)
    assert rungs_in_turn(frames) == [0]


def test_misleading_trials_are_believed_ever_more_rarely():
    _, frames, _ = simulate([14, 6, 0], 120, lambda _: 2, trial_load=lambda _: 1)
    assert sum(latency_ms > 25 for _, _, latency_ms in frames) < 0.02 * len(frames)


def test_trials_take_little_time():
    assert 0 < 3 * 90 * len(simulate([90, 14, 0], 60)[2]) < 0.04 * 60_000


def test_a_budget_that_nothing_meets():
    governor, _, _ = simulate([14, 6, 0], 5, budget_ms=1)
    assert (governor.rung, governor.out_of_reach, governor.best_latency_ms) == (2, True, OVERHEAD_MS)
    assert not simulate([14, 6, 0], 5, budget_ms=3)[0].out_of_reach


def test_a_busy_half_second_does_not_end_the_filtering():
    _, frames, _ = simulate([12, 0], 10, lambda now_ms: 2 if 3000 < now_ms < 3500 else 1)
    assert rungs_in_turn(frames) == [0]


def test_filtering_soon_comes_back_though_some_trials_just_miss():
    loads = cycle([1, 1, 1.2])
    _, frames, _ = simulate([21, 0], 10, lambda now_ms: 5 if now_ms < 1000 else 1, trial_load=lambda _: next(loads))
    assert rungs_in_turn(frames) == [0, 1, 0]
    assert all(rung == 0 for now_ms, rung, _ in frames if now_ms > 4000)


@pytest.mark.parametrize(("cost_ms", "overhead_ms", "expected"), [(22, 8, [0]), (22, 20, [0, 1]), (27, 2, [0, 1])])
def test_filtering_stays_while_its_own_time_fits_and_frames_are_only_a_little_late(cost_ms, overhead_ms, expected):
    assert rungs_in_turn(simulate([cost_ms, 0], 20, overhead_ms=overhead_ms)[1]) == expected


def test_such_filtering_also_comes_back():
    _, frames, _ = simulate([21, 0], 6, lambda now_ms: 5 if now_ms < 1000 else 1, overhead_ms=8)
    assert rungs_in_turn(frames) == [0, 1, 0]


def test_no_trial_takes_the_cores_from_an_engine_that_barely_fits():
    _, frames, trials = simulate([30, 22, 0], 20)
    assert (rungs_in_turn(frames), trials) == ([0, 1], [])


def test_a_slow_trial_leaves_frames_unfiltered_only_briefly():
    _, frames, _ = simulate([18, 0], 10, lambda now_ms: 2.5 if now_ms < 2000 else 1)
    assert rungs_in_turn(frames) == [0, 1, 0]
    assert sum(rung == 1 for _, rung, _ in frames) * INTERVAL_MS < 3500


@pytest.mark.parametrize("costs_ms", [[27, 0], [24, 6, 0]])
def test_trials_that_just_miss_back_off_too(costs_ms):
    _, frames, trials = simulate(costs_ms, 60)
    assert rungs_in_turn(frames) == [0, 1]
    assert 10 < len(trials) <= 16


def test_filtering_is_back_within_five_seconds_however_often_it_has_relapsed():
    _, frames, _ = simulate([14, 0], 130, lambda now_ms: 2 if now_ms < 120_000 else 1, trial_load=lambda _: 1)
    assert len(rungs_in_turn(frames)) > 20
    assert all(rung == 0 for now_ms, rung, _ in frames if now_ms > 125_000)


def test_an_engine_that_would_make_frames_wait_is_not_returned_to():
    """At 30 fps, 40 ms is too slow for every frame, and every second frame is too few."""
    for interval_ms, expected in ((50, 0), (1000 / 30, 1)):
        governor = Governor(55, 3, 1, 0)
        governor.observe(0, 12, 10, interval_ms)
        governor.tried(1000, 0, 40)
        governor.tried(2000, 0, 40)
        assert governor.rung == expected


def test_the_manual_gives_the_rules_as_they_are():
    manual = (Path(__file__).parents[3] / "docs/latency.md").read_text()
    rows = re.findall(
        r"^\| ([\w ]+) \| (Latency|Step) \| ([\d.]+) × budget \| (\d+) of (\d+) \| (Yes|No) \|$", manual, re.M
    )
    documented = {
        name.lower(): Rule(f"{measure.lower()}_ms", float(budgets), int(frames), int(window), ends == "Yes")
        for name, measure, budgets, frames, window, ends in rows
    }
    assert documented == RULES


def test_the_example_in_the_manual():
    _, frames, trials = simulate([16, 9, 0], 12, lambda now_ms: 2.5 if now_ms < 6000 else 1, budget_ms=33)
    changes = [next(group)[:2] for _, group in groupby(frames, lambda frame: frame[1])]
    assert [(round(now_ms / 1000, 1), rung) for now_ms, rung in changes] == [(0, 0), (0.3, 1), (9.6, 0)]
    assert [round(now_ms / 1000, 1) for now_ms in trials] == [1.3, 5.3, 9.3, 9.6]


def test_a_trial_that_was_overtaken_by_a_step_down_is_ignored():
    governor = Governor(25, 3, 2, 0)
    governor.tried(1000, 0, 900)
    assert governor.trial_due(1000) == 1
