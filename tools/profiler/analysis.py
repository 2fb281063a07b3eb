"""Turns a run's trace into figures and a verdict."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from ...engines.catalogue import UNFILTERED
from ...stream.monitoring.statistics import Report, stage_durations_ms
from ...stream.monitoring.trace import Painted, Shown
from ...stream.sources.pacing import CATCH_UP_NS

UNSEEN = "Time inside the scanner, the grabber and the monitor is not seen. --glass measures all of it but the scanner."
FASTEST = "prssd-fast"
AFTER_THE_BUDGET = ("encode", "paint")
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
    "to_display": "the link or the display's host is busy; crop the source, or move the display nearer",
    "sink": "a sink is slow to take frames; try them one at a time",
    "encode": "the frame is large for the viewer; crop the source, or use the filtered view",
    "paint": "the browser is slow; close other tabs, or use --to window",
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
    latency_ms: Spread  # of the frames that were shown
    due_ms: Spread  # of all frames that were due, until each or a newer one was shown
    stages_ms: dict[str, Spread]
    worst: WorstFrame
    bottleneck: str
    advice: str
    within_budget: bool
    unfiltered: int = 0  # frames that the engine was meant to filter, and did not


class Profile(msgspec.Struct, frozen=True):
    format_version: int
    runs: list[Run]
    glass_to_glass_ms: Spread | None = None
    unseen: str = UNSEEN
    about: dict[str, str] = {}  # how it was made


class Moment(NamedTuple):
    due_ns: int
    latency_ms: float


def durations_ms(frame: Shown) -> dict[str, float]:
    return stage_durations_ms(frame.captured_ns, frame.stamps_ns)


def latency_ms(frame: Shown) -> float:
    return (frame.stamps_ns["sink"] - frame.captured_ns) / 1e6


def dropped_frames(frames: Sequence[Shown]) -> list[Moment]:
    """When each was due, and how long it was from then until a newer one was shown.

    A stall makes one frame late and drops many. Counting only those shown would hide it in the percentiles.
    """

    def due_before(frame: Shown, ms: float) -> Moment:
        return Moment(frame.captured_ns - round(ms * 1e6), latency_ms(frame) + ms)

    dropped = []
    intervals_ms = []
    for before, after in pairwise(frames):
        steps = after.number - before.number
        if steps > 0:
            interval_ms = (after.captured_ns - before.captured_ns) / 1e6 / steps
            intervals_ms.append(interval_ms)
            dropped += [due_before(after, skipped * interval_ms) for skipped in range(1, steps)]

    # A recording pauses when its own stage stalls, so the frames that were due meanwhile were never numbered.
    usual_ms = float(np.median(intervals_ms)) if intervals_ms else 0
    for frame in frames:
        stall_ms = durations_ms(frame).get("capture", 0)
        if stall_ms > CATCH_UP_NS / 1e6 and usual_ms > 0:
            missed = int(stall_ms / usual_ms)
            dropped += [due_before(frame, -slot * usual_ms) for slot in range(1, missed + 1)]
    return dropped


def _stage_spreads(frames: Sequence[Shown], paints: Sequence[Painted]) -> dict[str, Spread]:
    stages: defaultdict[str, list[float]] = defaultdict(list)
    for frame in frames:
        for stage, duration_ms in durations_ms(frame).items():
            stages[stage].append(duration_ms)
    latencies = {frame.number: latency_ms(frame) for frame in frames}
    for paint in paints:
        if paint.number in latencies:
            stages["encode"].append(paint.encode_ms)
            stages["paint"].append(max(0, paint.paint_ms - latencies[paint.number] - paint.encode_ms))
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
    frames = [record for record in trace if isinstance(record, Shown)]
    spreads = _stage_spreads(frames, [record for record in trace if isinstance(record, Painted)])
    shown_ms = [latency_ms(frame) for frame in frames]
    shown = Spread.of(shown_ms)
    due = Spread.of(shown_ms + [each.latency_ms for each in dropped_frames(frames)])
    unfiltered = statistics.engines.get(UNFILTERED, 0) if is_to_filter else 0
    is_in_time = due.p99 <= statistics.budget_ms
    is_filtered = 100 * unfiltered <= MOST_UNFILTERED_PERCENT * statistics.shown

    budgeted = [stage for stage in spreads if stage not in AFTER_THE_BUDGET]
    if not is_in_time and shown.p95 <= statistics.budget_ms / ROOM_TO_SPARE:
        bottleneck = max(budgeted, key=lambda stage: spreads[stage].max)
        advice = "it stalls now and then; look for other load on this machine"
    else:
        bottleneck = max(budgeted, key=lambda stage: spreads[stage].p95)
        advice = ADVICE[bottleneck]
        if bottleneck == "inference" and FASTEST not in (*tried, *statistics.engines):
            advice = advice.replace("try", f"try --engine {FASTEST},", 1)
    return Run(
        name=name,
        statistics=statistics,
        latency_ms=shown,
        due_ms=due,
        stages_ms=spreads,
        worst=_worst_frame(frames),
        bottleneck=bottleneck,
        advice=advice,
        within_budget=is_in_time and is_filtered,
        unfiltered=unfiltered,
    )
