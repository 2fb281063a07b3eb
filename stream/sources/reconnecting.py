"""The base of live sources, which come and go."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from threading import Event

from ...engines.errors import UnspeckleError
from ..supervision.run_state import was_restarted
from .contract import Arrival

log = logging.getLogger(__name__)

RETRY_S = 0.2


class SourceLostError(UnspeckleError):
    """The source cannot be reached, or has gone away."""


class NoSignalError(SourceLostError):
    """The source is there, but sends nothing."""


class ReconnectingSource(ABC):
    """A source that cannot be reached at the start is an error, as its name may be wrong. Later it is an outage."""

    def preview(self) -> None:
        return None

    @abstractmethod
    def connection(self, stop: Event) -> Iterator[Arrival]:
        """Connects, and gives what arrives. Raises SourceLostError, or returns if the feed is over for good."""

    def captures(self, stop: Event) -> Iterator[Arrival]:
        has_worked = was_restarted()
        is_lost = False
        while not stop.is_set():
            try:
                for arrival in self.connection(stop):
                    if is_lost:
                        log.info("The source is back")
                    has_worked = True
                    is_lost = False
                    yield arrival
                return
            except SourceLostError as error:
                name_is_right = has_worked or isinstance(error, NoSignalError)
                if not name_is_right:
                    raise
                if has_worked and not is_lost:
                    log.warning("Lost the source, reconnecting: %s", error.cause)
                    is_lost = True
                stop.wait(RETRY_S)
