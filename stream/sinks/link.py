"""Serves `Subscriber`s: the way back into the user's own program."""

import logging

from ...engines.catalogue import ENGINES
from ..frame import Frame, Tally
from ..links.server import GOODBYE_S, FrameServer
from .contract import Sink, SinkContext

log = logging.getLogger(__name__)


class LinkSink(Sink):
    def __init__(self, name: str, context: SinkContext) -> None:
        self._context = context
        self._offered = tuple(ENGINES)
        self._tally = Tally(0, 0)
        self._has_ended = False
        self._server = FrameServer(name, context.options.keys, self._choose)
        log.info("Subscribers: %s", self._server.address)

    def show(self, frame: Frame) -> None:
        self._tally = frame.facts.tally
        self._has_ended = False
        if frame.facts.filter_status:
            self._offered = frame.facts.filter_status.engines
        self._server.publish(frame)

    def end_feed(self, *, is_last: bool) -> None:
        self._has_ended = is_last

    def close(self) -> None:
        """A run that was stopped may start again, so only the end of its feed ends the subscribers' loops."""
        if self._has_ended:
            self._server.end(self._tally, GOODBYE_S)
        self._server.close()

    def _choose(self, engine: str | None, strength: float | None) -> str:
        if engine is not None and engine not in self._offered:
            return f"the feed has no engine {engine!r}; choose {', '.join(self._offered)}"
        self._context.choose(engine, strength)
        return ""
