"""Passes viewers' choices to the worker, and keeps them through the restart of either stage."""

import time

from ..frame import EngineChoice, FilterStatus
from ..links.subscriber import Subscriber


class Choices:
    def __init__(self, subscriber: Subscriber) -> None:
        self._subscriber = subscriber
        self._status: FilterStatus | None = None

    def follow(self, status: FilterStatus | None) -> None:
        """Takes note of a frame's status. A display that has just restarted learns the latest choice from it."""
        if status is None:
            return
        self._status = status
        ours = self._subscriber.choice
        if status.choice and (ours is None or status.choice.made_ns > ours.made_ns):
            self._subscriber.choice = status.choice

    def choose(self, engine: str | None, strength: float | None) -> None:
        """None leaves that one as it is."""
        status = self._status
        if status is None:
            return
        before = self._subscriber.choice or EngineChoice(status.chosen, status.strength, made_ns=0)
        self._subscriber.choice = EngineChoice(
            engine=engine or before.engine,
            strength=before.strength if strength is None else strength,
            made_ns=max(time.time_ns(), before.made_ns + 1),  # the latest, even if the clock was set back
        )
