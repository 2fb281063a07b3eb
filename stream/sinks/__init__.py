"""Where live frames go."""

import re

from ...engines.errors import UnspeckleError
from ..endpoints.addresses import redacted
from ..endpoints.registry import Endpoint, choices, find_class
from .contract import Sink, SinkContext

_FILE_NAME = r"(?!\w\w+:).*\.\w+"
_SINKS = (
    Endpoint("browser", r"browser", "browser", "BrowserSink"),
    Endpoint("window", r"window", "window", "WindowSink"),
    Endpoint("null", r"null", "contract", "Sink"),
    Endpoint("gst:PIPELINE", r"gst:.*", "gstreamer", "GstSink"),
    Endpoint("igtl://HOST:PORT", r"igtl://.*", "igtl", "IgtlSink"),
    Endpoint("tcp://HOST:PORT", r"(tcp|ipc)://.*", "link", "LinkSink"),
    Endpoint("a video file", _FILE_NAME, "file", "FileSink"),
)
SINK_CHOICES = choices(_SINKS)


def is_file_sink(name: str) -> bool:
    return re.fullmatch(_FILE_NAME, name, re.DOTALL) is not None


def open_sink(name: str, context: SinkContext) -> Sink:
    kind = find_class(name, __name__, _SINKS, "unspeckle.sinks")
    if kind is None:
        raise UnspeckleError(f"unknown sink {redacted(name)!r}; choose {SINK_CHOICES}")
    sink: Sink = kind(name, context)
    return sink
