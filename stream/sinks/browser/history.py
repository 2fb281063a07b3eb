"""The feed's last seconds, which a tab can freeze and review."""

from collections import deque
from dataclasses import dataclass

import psutil

from ...frame import Frame

HISTORY_NS = 5_000_000_000
HISTORY_BYTES = min(512 << 20, psutil.virtual_memory().total // 16)


@dataclass(frozen=True, eq=False)
class Shown:
    frame: Frame
    at_ns: int
    serial: int  # among those shown

    @property
    def nbytes(self) -> int:
        area = self.frame.filtered_area
        return self.frame.pixels.nbytes + (area.original.nbytes + area.tissue_bits.nbytes if area else 0)


class History:
    """For the viewer's thread. It has the frames that tabs skipped too."""

    def __init__(self) -> None:
        self._kept: deque[Shown] = deque()
        self._bytes = 0

    @property
    def newest(self) -> Shown | None:
        return self._kept[-1] if self._kept else None

    def add(self, shown: Shown, *, is_watched: bool) -> None:
        """While no tab watches, only the newest is kept."""
        self._kept.append(shown)
        self._bytes += shown.nbytes
        while len(self._kept) > 1:
            is_too_old = shown.at_ns - self._kept[0].at_ns > HISTORY_NS
            if is_watched and self._bytes <= HISTORY_BYTES and not is_too_old:
                break
            self._bytes -= self._kept.popleft().nbytes

    def up_to(self, last: Shown) -> list[Shown]:
        """Those of its feed that lead up to it, and itself, which may have been let go already."""
        feed = last.frame.facts.tally.feed
        earlier = [each for each in self._kept if each.serial < last.serial and each.frame.facts.tally.feed == feed]
        return [*earlier, last]
