"""Passes viewers' choices to the worker, and keeps them through the restart of either stage."""

import threading
import time

from ..frame import EngineChoice, FilterStatus
from ..links.client import FrameClient


class Choices:
    def __init__(self, client: FrameClient) -> None:
        self._client = client
        self._status: FilterStatus | None = None
        self._early: tuple[str | None, float | None] | None = None  # chosen before the first frame
        self._lock = threading.RLock()  # each sink chooses from a thread of its own

    def follow(self, status: FilterStatus | None) -> None:
        """Takes note of a frame's status. A display that has just restarted learns the latest choice from it."""
        if status is None:
            return
        with self._lock:
            self._status = status
            ours = self._client.choice
            if status.choice and (ours is None or status.choice.made_ns > ours.made_ns):
                self._client.choice = status.choice
            if self._early:
                self.choose(*self._early)
                self._early = None

    def choose(self, engine: str | None, strength: float | None) -> None:
        """None leaves that one as it is."""
        with self._lock:
            status = self._status
            if status is None:
                early_engine, early_strength = self._early or (None, None)
                self._early = (engine or early_engine, early_strength if strength is None else strength)
                return
            before = self._client.choice or EngineChoice(status.chosen, status.strength, made_ns=0)
            self._client.choice = EngineChoice(
                engine=engine or before.engine,
                strength=before.strength if strength is None else strength,
                made_ns=max(time.time_ns(), before.made_ns + 1),  # the latest, even if the clock was set back
            )
