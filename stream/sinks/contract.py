"""What every sink provides, and what it is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from threading import Event
from typing import TYPE_CHECKING, Protocol

from ..frame import Frame
from ..links.keys import Keys
from ..monitoring.statistics import Statistics
from ..monitoring.trace import Trace

if TYPE_CHECKING:
    from aiohttp.web import RouteDef


class ClipReview(Protocol):
    """The part of the viewer that reviews a frozen feed. A command brings it, as it is made of `view` and `replay`."""

    def routes(self) -> "list[RouteDef]": ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class SinkOptions:
    host: str = "127.0.0.1"
    port: int = 0
    open_browser: bool = True
    allow_unencrypted: bool = False
    banners: bool = True
    keys: Keys | None = None
    numbers_recordings: bool = False  # if a name is taken, rather than refusing it
    review: Callable[[Mapping[int, Sequence[Frame]]], ClipReview] | None = None  # of the frozen tabs' clips


@dataclass(frozen=True)
class SinkContext:
    """The display stage, as its sinks see it."""

    statistics: Statistics
    options: SinkOptions
    choose: Callable[[str | None, float | None], None]  # asks the worker for another engine or strength
    stop: Event
    trace: Trace | None = None


class Sink:
    """The base of all sinks, and by itself the one that discards frames."""

    wants_tracking = False
    has_banners = False  # of its own. If not, the frames that it gets have UNFILTERED drawn in where need be.
    saves_on_close = False  # if so, the run waits for `close`

    def __init__(self, name: str, context: SinkContext) -> None:
        pass

    def get_ready(self, sample: Frame) -> None:
        """May take its time: a recording waits for it. `sample` must not be shown."""

    def show(self, frame: Frame) -> None:
        """Must return at once, leaving slow work to a thread that skips frames. If it raises, it is closed."""

    def track(self, messages: Sequence[bytes]) -> None:
        """OpenIGTLink tracking messages, in order and from another thread, if `wants_tracking`."""

    def end_feed(self, *, is_last: bool) -> None:
        """The source's feed is over, and all its frames have been shown. Under `--forever` another may follow."""

    def close(self) -> None:
        pass
