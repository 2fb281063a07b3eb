"""A bounded, numbered log of what must not be skipped."""

import threading
import time
from collections import deque
from collections.abc import Sequence

KEPT = 2048
RECENT_S = 1.0  # a follower that joins gets these too, as a file starts to play while it is still connecting
BATCH_BYTES = 400_000  # fits a header even in base64


class TrackingLog:
    def __init__(self) -> None:
        self._entries: deque[tuple[int, bytes]] = deque(maxlen=KEPT)
        self._batches: deque[tuple[float, int]] = deque(maxlen=KEPT)  # when each came, and the number before it
        self._lock = threading.Lock()
        self.newest = 0

    def extend(self, messages: Sequence[bytes], lost: int) -> None:
        """Those lost earlier on the way leave a gap in the numbers."""
        with self._lock:
            self._batches.append((time.monotonic(), self.newest))
            self._entries.extend(enumerate(messages, self.newest + lost + 1))
            self.newest += lost + len(messages)

    def start_for_newcomer(self, now_s: float) -> int:
        """The number that it is taken to have seen."""
        with self._lock:
            return next((before for at_s, before in self._batches if now_s - at_s < RECENT_S), self.newest)

    def after(self, seen: int) -> tuple[int, int, list[bytes]]:
        """The number reached, how many were lost on the way to it, and the messages."""
        with self._lock:
            reached = self.newest
            size = 0
            messages: list[bytes] = []
            for number, message in self._entries:
                if number > seen:
                    if messages and size + len(message) > BATCH_BYTES:
                        reached = number - 1
                        break
                    messages.append(message)
                    size += len(message)
        return reached, max(0, reached - seen - len(messages)), messages
