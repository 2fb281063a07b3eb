"""All of a run's sinks. One that fails is stopped and reported, and the picture goes on in the others."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...engines.errors import UnspeckleError
from ..endpoints.addresses import redacted
from ..frame import Frame
from . import open_sink
from .contract import Sink, SinkContext
from .marking import Marker

log = logging.getLogger(__name__)


class SinkGroup:
    def __init__(self, context: SinkContext) -> None:
        self._context = context
        self._marker = Marker()
        self._working: dict[Sink, str] = {}
        self._closing: list[threading.Thread] = []

    @property
    def sinks(self) -> list[Sink]:
        return list(self._working)

    def open(self, name: str) -> Sink:
        """A sink that cannot even start ends the run, as its name may be wrong."""
        sink = open_sink(name, self._context)
        self._working[sink] = redacted(name)
        return sink

    def get_ready(self, sample: Frame) -> None:
        for sink in self.sinks:
            with self._guarding(sink):
                sink.get_ready(sample)

    def show(self, frame: Frame) -> None:
        needs_marking = self._context.options.banners and any(not sink.has_banners for sink in self.sinks)
        marked = self._marker.marked(frame) if needs_marking else frame
        for sink in self.sinks:
            with self._guarding(sink):
                sink.show(frame if sink.has_banners else marked)

    def track(self, messages: Sequence[bytes]) -> None:
        for sink in self.sinks:
            with self._guarding(sink):
                sink.track(messages)

    def end_feed(self, *, is_last: bool) -> None:
        for sink in self.sinks:
            with self._guarding(sink):
                sink.end_feed(is_last=is_last)

    def close(self) -> None:
        """All at once, so that a slow one takes no time from another."""
        for sink in self.sinks:
            self._close_in_background(sink, has_failed=False)
        for thread in self._closing:
            thread.join()

    @contextmanager
    def _guarding(self, sink: Sink) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a plug-in may raise anything
            if name := self._working.get(sink):
                self._report(name, error)
                self._close_in_background(sink, has_failed=True)

    def _close_in_background(self, sink: Sink, *, has_failed: bool) -> None:
        name = self._working.pop(sink, None)
        if name is None:  # another thread is closing it
            return

        def close() -> None:
            try:
                sink.close()
            except Exception as error:
                if not has_failed:
                    self._report(name, error)

        thread = threading.Thread(target=close, daemon=True)
        thread.start()
        self._closing.append(thread)

    def _report(self, name: str, error: Exception) -> None:
        if isinstance(error, UnspeckleError):
            cause = error.cause
            explanation = str(error)  # with its remedy
        else:
            cause = explanation = f"{name} failed: {type(error).__name__}: {error}"
        self._context.statistics.fail(cause)
        log.warning("A sink has stopped: %s", explanation)
