"""How far another host's monotonic clock is from ours."""

from collections import deque

EXCHANGES_KEPT = 64  # a few seconds, in which drift stays far below a millisecond


class ClockOffset:
    """A reply leaves after its request did, and before it arrives. Each exchange so bounds the offset."""

    def __init__(self) -> None:
        self._bounds_ns: deque[tuple[int, int]] = deque(maxlen=EXCHANGES_KEPT)
        self.offset_ns = 0  # theirs minus ours
        self.error_ns = 0

    def observe(self, asked_here_ns: int, asked_there_ns: int, sent_there_ns: int, received_here_ns: int) -> None:
        self._bounds_ns.append((sent_there_ns - received_here_ns, asked_there_ns - asked_here_ns))
        low = max(low for low, _ in self._bounds_ns)
        high = min(high for _, high in self._bounds_ns)
        if low > high:  # the other clock jumped, as when its host restarts
            low, high = self._bounds_ns[-1]
            self._bounds_ns.clear()
        if low <= 0 <= high:  # as far as we can tell, it is the same clock
            self.offset_ns = 0
            self.error_ns = 0
        else:
            # The upper bound errs towards old. A stall on our side widens only the lower one, and so cannot move it.
            self.offset_ns = high
            self.error_ns = high - low
