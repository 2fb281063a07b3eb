"""Where live frames come from."""

import re
from importlib import import_module

from .contract import Playback, Source

# The first pattern that matches the whole name gives the module and class.
_SOURCES = (
    (r"phantom", "phantom", "PhantomSource"),
    (r"(tcp|ipc)://.*", "link", "LinkSource"),
    (r".*", "file", "FileSource"),
)


def open_source(name: str, playback: Playback) -> Source:
    module, kind = next(entry[1:] for entry in _SOURCES if re.fullmatch(entry[0], name, re.DOTALL))
    source: Source = getattr(import_module(f".{module}", __name__), kind)(name, playback)
    return source
