"""Finds the stage that made the late frames late. Each late frame has one vote, whether it was shown or dropped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from ...stream.monitoring.trace import Shown
from .timeline import dropped_between, durations_ms, latency_ms, never_captured

# For each wait: the stages of the frame before that keep a frame there.
_WAITS_FOR = {"to_worker": ("masks", "pre", "inference", "temporal", "post"), "to_display": ("sink",)}


def stage_to_blame(
    judged: Sequence[Shown], shown: Sequence[Shown], usual_ms: Mapping[str, float], budget_ms: float
) -> str | None:
    """`usual_ms` has each stage's median. None if no frame was late."""
    frame_before = {after.number: before for before, after in pairwise(shown)}
    is_usually_late = sum(usual_ms.values()) > budget_ms

    def cause(frame: Shown) -> str:
        """If the usual frame is late, the longest stage. If not, the one that went furthest beyond its usual time."""
        spent_ms = _without_waits(frame, frame_before.get(frame.number))
        if is_usually_late:
            return max(spent_ms, key=spent_ms.__getitem__)
        return max(spent_ms, key=lambda stage: spent_ms[stage] - usual_ms[stage])

    def cause_of_drops(before: Shown, after: Shown) -> str:
        slower = max(before, after, key=latency_ms)
        if latency_ms(slower) > budget_ms:
            return cause(slower)
        if frame_before.get(after.number, before).number != before.number:  # they reached the sinks, and not the tab
            return "paint"
        return max((stage for stage in usual_ms if stage not in ("encode", "paint")), key=usual_ms.__getitem__)

    votes = Counter(cause(frame) for frame in judged if latency_ms(frame) > budget_ms)
    for before, after in pairwise(judged):
        if late := sum(each.latency_ms > budget_ms for each in dropped_between(before, after)):
            votes[cause_of_drops(before, after)] += late
    votes["capture"] += len(never_captured(judged))
    stage, count = votes.most_common(1)[0]
    return stage if count else None


def _without_waits(frame: Shown, before: Shown | None) -> dict[str, float]:
    """Its stages' times, with any wait for the frame before it moved to the stages that were busy with that one."""
    spent_ms = durations_ms(frame)
    own = _spans_ns(frame)
    earlier = _spans_ns(before) if before else {}
    for wait, stages in _WAITS_FOR.items():
        if wait not in own:
            continue
        for stage in earlier.keys() & stages:
            overlap_ns = min(own[wait][1], earlier[stage][1]) - max(own[wait][0], earlier[stage][0])
            if overlap_ns > 0:
                spent_ms[wait] -= overlap_ns / 1e6
                spent_ms[stage] = spent_ms.get(stage, 0) + overlap_ns / 1e6
    return spent_ms


def _spans_ns(frame: Shown) -> dict[str, tuple[int, int]]:
    return dict(zip(frame.stamps_ns, pairwise([frame.captured_ns, *frame.stamps_ns.values()]), strict=True))
