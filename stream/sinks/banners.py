"""The viewer's banners, for sinks that have only pixels. One table of cases tests this and the page's warnings.js."""

from collections import deque
from statistics import median_low

import cv2
import numpy as np

from ...engines.catalogue import UNFILTERED
from ...engines.pixels.arrays import Pixels
from ..frame import Facts

NO_SIGNAL_MS = 1000
FROZEN_MS = 1000
PAINT_ALLOWANCE_MS = 50
OVERDUE_INTERVALS = 1.5  # of the source, after which its next frame should have come
ASSUMED_INTERVAL_MS = 100.0  # until one has been seen
LATE_HOLD_NS = 600_000_000  # long enough to read
STRIP_WIDTH_PX, STRIP_PX = 640, 32  # as it is drawn, before it is scaled to the picture
LEAST_STRIP_PX = 12
COLOURS = {
    "NO SIGNAL": (229, 56, 59),
    "SINK STOPPED": (229, 56, 59),
    "LATE": (255, 194, 71),
    "FROZEN": (92, 200, 215),
    "UNFILTERED": (221, 227, 234),
}


class Banners:
    def __init__(self, budget_ms: float) -> None:
        self._budget_ms = budget_ms
        self._facts: Facts | None = None
        self._intervals_ms: deque[float] = deque(maxlen=15)  # the source's own
        self._late_until_ns = 0

    def arrived(self, facts: Facts, now_ns: int) -> None:
        last = self._facts
        self._facts = facts
        if last and facts.tally.captured > last.tally.captured:
            steps = facts.tally.captured - last.tally.captured
            self._intervals_ms.append((facts.captured_ns - last.captured_ns) / 1e6 / steps)
        if (now_ns - facts.captured_ns) / 1e6 > self._budget_ms:
            self._late_until_ns = now_ns + LATE_HOLD_NS

    def at(self, now_ns: int) -> tuple[list[str], float | None]:
        """The banners that are up, and the picture's age in milliseconds."""
        facts = self._facts
        if facts is None:
            return ["NO SIGNAL"], None
        age_ms = (now_ns - facts.captured_ns) / 1e6
        interval_ms = median_low(self._intervals_ms or [ASSUMED_INTERVAL_MS])
        overdue_ms = self._budget_ms + OVERDUE_INTERVALS * interval_ms + PAINT_ALLOWANCE_MS
        if overdue_ms < age_ms <= NO_SIGNAL_MS:
            self._late_until_ns = now_ns + LATE_HOLD_NS
        raised = {
            "NO SIGNAL": age_ms > NO_SIGNAL_MS,
            "LATE": age_ms <= NO_SIGNAL_MS and now_ns < self._late_until_ns,
            "FROZEN": facts.filter_status is not None and facts.filter_status.unchanged_ms > FROZEN_MS,
            "UNFILTERED": facts.engine == UNFILTERED,
        }
        return [name for name, up in raised.items() if up], age_ms


def _age_text(age_ms: float | None) -> str:
    if age_ms is None:
        return ""
    if age_ms < 1000:
        return f"   {age_ms:.0f} ms old"
    return f"   {age_ms / 1000:.1f} s old"


def with_banners(picture: Pixels, names: list[str], age_ms: float | None) -> Pixels:
    """An RGB picture with a strip above it, so that no banner covers tissue."""
    strip: Pixels = np.zeros((STRIP_PX, STRIP_WIDTH_PX, 3), np.uint8)
    if names:
        strip[:] = COLOURS[names[0]]
        text = "  ".join(names) + _age_text(age_ms)
        cv2.putText(strip, text, (10, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (0, 0, 0), 2, cv2.LINE_AA)
    width = picture.shape[1]
    height = max(LEAST_STRIP_PX, STRIP_PX * width // STRIP_WIDTH_PX)
    strip = cv2.resize(strip, (width, height), interpolation=cv2.INTER_AREA)
    return np.vstack([strip, picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)])
