"""When each frame of a trace reached the user, and how long the dropped ones were missed."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from ...stream.monitoring.statistics import stage_durations_ms
from ...stream.monitoring.trace import Painted, Shown
from ...stream.sources.pacing import CATCH_UP_NS

# A run ends before its last paints are reported. A tab that has been silent for longer than this had stopped.
LAST_REPORT_NS = 1_000_000_000


class Moment(NamedTuple):
    due_ns: int
    latency_ms: float


def durations_ms(frame: Shown) -> dict[str, float]:
    return stage_durations_ms(frame.captured_ns, frame.stamps_ns)


def latency_ms(frame: Shown) -> float:
    """To its last stamp, which is the sinks' or the paint's."""
    return (max(frame.stamps_ns.values()) - frame.captured_ns) / 1e6


def shown_frames(trace: Sequence[Shown | Painted]) -> list[Shown]:
    return [record for record in trace if isinstance(record, Shown)]


def painted_frames(trace: Sequence[Shown | Painted]) -> list[Shown]:
    """Each with the stamps of `encode` and `paint` too. Of several tabs, the first to report a frame counts."""
    paints = {record.number: record for record in reversed(trace) if isinstance(record, Painted)}
    return [_with_paint(frame, paints[frame.number]) for frame in shown_frames(trace) if frame.number in paints]


def _with_paint(frame: Shown, paint: Painted) -> Shown:
    encoded_ns = frame.stamps_ns["sink"] + round(paint.encode_ms * 1e6)
    painted_ns = max(encoded_ns, frame.captured_ns + round(paint.paint_ms * 1e6))
    return msgspec.structs.replace(frame, stamps_ns={**frame.stamps_ns, "encode": encoded_ns, "paint": painted_ns})


def judged_frames(trace: Sequence[Shown | Painted]) -> list[Shown]:
    """Those that a tab painted, or without one those that reached the sinks. All between them count as dropped."""
    shown = shown_frames(trace)
    painted = painted_frames(trace)
    if not painted:
        return shown
    has_tab_stopped = shown[-1].stamps_ns["sink"] - painted[-1].stamps_ns["paint"] > LAST_REPORT_NS
    return [*painted, shown[-1]] if has_tab_stopped else painted


def _due_before(frame: Shown, ms: float) -> Moment:
    return Moment(frame.captured_ns - round(ms * 1e6), latency_ms(frame) + ms)


def _interval_ms(before: Shown, after: Shown) -> float:
    return (after.captured_ns - before.captured_ns) / 1e6 / (after.number - before.number)


def dropped_between(before: Shown, after: Shown) -> list[Moment]:
    """When each was due, and how long it was from then until a newer one was shown."""
    return [_due_before(after, back * _interval_ms(before, after)) for back in range(1, after.number - before.number)]


def never_captured(frames: Sequence[Shown]) -> list[Moment]:
    """A recording pauses when its own stage stalls, so the frames that were due meanwhile were never numbered."""
    intervals_ms = [_interval_ms(before, after) for before, after in pairwise(frames) if after.number > before.number]
    usual_ms = float(np.median(intervals_ms)) if intervals_ms else 0
    missed = []
    for frame in frames:
        stall_ms = durations_ms(frame).get("capture", 0)
        if stall_ms > CATCH_UP_NS / 1e6 and usual_ms > 0:
            missed += [_due_before(frame, -slot * usual_ms) for slot in range(1, int(stall_ms / usual_ms) + 1)]
    return missed


def dropped_frames(frames: Sequence[Shown]) -> list[Moment]:
    """A stall makes one frame late and drops many. Counting only those shown would hide it in the percentiles."""
    return [each for pair in pairwise(frames) for each in dropped_between(*pair)] + never_captured(frames)
