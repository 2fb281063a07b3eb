"""Turns a run's trace into figures and a verdict."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import msgspec
import numpy as np

from ...engines.catalogue import UNFILTERED
from ...stream.monitoring.statistics import Report
from ...stream.monitoring.trace import Painted, Shown
from .blame import stage_to_blame
from .conditions import Conditions
from .timeline import dropped_frames, durations_ms, judged_frames, latency_ms, painted_frames, shown_frames

UNSEEN = "Time inside the scanner, the grabber and the monitor is not seen. --glass measures all of it but the scanner."
FASTEST = "prssd-fast"
MOST_UNFILTERED_PERCENT = 1  # as the verdict on time goes by the 99th percentile
ROOM_TO_SPARE = 1.5  # the budget over the p95, from which a miss is put down to stalls
# For each stage, in a frame's order.
ADVICE = {
    "capture": "the source is slow to decode or deliver; try a smaller frame or a lighter codec",
    "to_worker": "frames wait for the worker or the network; lower the frame rate, or shorten the worker's stages",
    "masks": "give --region X,Y,WIDTH,HEIGHT, or --region all if the frame is all tissue",
    "pre": "many graphics are being hidden from the engine; give a --region without them",
    "inference": "try a smaller --region, more cores or a GPU",
    "temporal": "add --no-temporal",
    "post": "the frame is much larger than its image area; crop the source",
    "to_display": "the display waits for a core or copies a large frame; close other programs, or crop the source",
    "sink": "a sink is slow to take frames; try them one at a time",
    "encode": "the frame is large for the viewer; crop the source, or use the filtered view",
    "paint": "the browser is slow or was not showing the tab; keep it in front, close other tabs, or use --to window",
}


class Spread(msgspec.Struct, frozen=True):
    p50: float
    p95: float
    p99: float
    max: float
    jitter: float  # the mean change from one frame to the next

    @classmethod
    def of(cls, values_ms: Sequence[float]) -> "Spread":
        levels = np.percentile(values_ms, [50, 95, 99, 100], method="inverted_cdf")
        jitter = np.abs(np.diff(values_ms)).mean() if len(values_ms) > 1 else 0
        return cls(*(round(float(each), 3) for each in (*levels, jitter)))


class WorstFrame(msgspec.Struct, frozen=True):
    number: int
    at_s: float
    latency_ms: float
    stages_ms: dict[str, float]


class Run(msgspec.Struct, frozen=True):
    name: str
    statistics: Report
    latency_ms: Spread  # to the sinks, of the frames that were shown
    due_ms: Spread  # of all frames that were due, until each or a newer one was shown, or painted if a tab was open
    stages_ms: dict[str, Spread]
    worst: WorstFrame
    bottleneck: str
    advice: str
    within_budget: bool
    unfiltered: int = 0  # frames that the engine was meant to filter, and did not
    painted_ms: Spread | None = None  # from capture, of the frames that a tab painted
    conditions: Conditions | None = None
    not_adapted: dict[str, int] | None = None  # frames that did not get the scanner file's network, by reason


class Profile(msgspec.Struct, frozen=True):
    format_version: int
    runs: list[Run]
    glass_to_glass_ms: Spread | None = None
    unseen: str = UNSEEN
    about: dict[str, str] = {}  # how it was made


def _stage_spreads(shown: Sequence[Shown], painted: Sequence[Shown]) -> dict[str, Spread]:
    stages: defaultdict[str, list[float]] = defaultdict(list)
    with_paint = {frame.number: frame for frame in painted}
    for frame in shown:
        for stage, duration_ms in durations_ms(with_paint.get(frame.number, frame)).items():
            stages[stage].append(duration_ms)
    return {stage: Spread.of(stages[stage]) for stage in ADVICE if stage in stages}


def _worst_frame(frames: Sequence[Shown]) -> WorstFrame:
    worst = max(frames, key=latency_ms)
    at_s = (worst.captured_ns - frames[0].captured_ns) / 1e9
    return WorstFrame(worst.number, at_s, latency_ms(worst), durations_ms(worst))


def analyse(
    name: str,
    statistics: Report,
    trace: Sequence[Shown | Painted],
    is_to_filter: bool = True,
    tried: Collection[str] = (),
) -> Run:
    """`tried` are the engines of this profile, which its advice must not name."""
    shown = shown_frames(trace)
    painted = painted_frames(trace)
    judged = judged_frames(trace)
    spreads = _stage_spreads(shown, painted)
    judged_ms = [latency_ms(frame) for frame in judged]
    due = Spread.of(judged_ms + [each.latency_ms for each in dropped_frames(judged)])
    unfiltered = statistics.engines.get(UNFILTERED, 0) if is_to_filter else 0
    is_in_time = due.p99 <= statistics.budget_ms
    is_filtered = 100 * unfiltered <= MOST_UNFILTERED_PERCENT * statistics.shown

    usual_ms = {stage: spread.p50 for stage, spread in spreads.items()}
    blamed = None if is_in_time else stage_to_blame(judged, shown, usual_ms, statistics.budget_ms)
    bottleneck = blamed or max(usual_ms, key=usual_ms.__getitem__)
    advice = ADVICE[bottleneck]
    has_room = Spread.of(judged_ms).p95 <= statistics.budget_ms / ROOM_TO_SPARE
    if blamed and blamed != "paint" and has_room:
        advice = "it stalls now and then; look for other load on this machine"
    elif bottleneck == "inference" and FASTEST not in (*tried, *statistics.engines):
        advice = advice.replace("try", f"try --engine {FASTEST},", 1)
    return Run(
        name=name,
        statistics=statistics,
        latency_ms=Spread.of([latency_ms(frame) for frame in shown]),
        due_ms=due,
        stages_ms=spreads,
        worst=_worst_frame(judged),
        bottleneck=bottleneck,
        advice=advice,
        within_budget=is_in_time and is_filtered,
        unfiltered=unfiltered,
        painted_ms=Spread.of([latency_ms(frame) for frame in painted]) if painted else None,
    )
