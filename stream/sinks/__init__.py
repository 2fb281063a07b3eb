"""Where live frames go."""

import re
from importlib import import_module

from ...engines.errors import UnspeckleError
from .contract import Sink, Stage

# The first pattern that matches the whole name gives the module and class.
_SINKS = (
    (r"browser", "browser", "BrowserSink"),
    (r"null", "contract", "Sink"),
)


def open_sink(name: str, stage: Stage) -> Sink:
    for pattern, module, kind in _SINKS:
        if re.fullmatch(pattern, name, re.DOTALL):
            sink: Sink = getattr(import_module(f".{module}", __name__), kind)(name, stage)
            return sink
    raise UnspeckleError(f"unknown sink {name!r}; choose browser or null")
