"""Where live frames come from."""

import os
import re

from ...engines.errors import UnspeckleError
from ..endpoints.addresses import redacted
from ..endpoints.registry import find_class
from .contract import Playback, Source

_SOURCES = (
    (r"phantom(:[0-9]{1,9}x[0-9]{1,9})?", "phantom", "PhantomSource"),
    (r"timecode", "timecode", "TimecodeSource"),
    (r"(tcp|ipc)://.*", "link", "LinkSource"),
    (r"/dev/(video|v4l/).*", "grabber", "GrabberSource"),
    (r"rtsps?://.*", "rtsp", "RtspSource"),
    (r"gst:.*", "gstreamer", "GstSource"),
    (r"igtl://.*", "igtl", "IgtlSource"),
)


def open_source(name: str, playback: Playback) -> Source:
    kind = find_class(name, __name__, _SOURCES, "unspeckle.sources")
    if kind is None and re.match(r"\w\w+:/", name) and not os.path.exists(name):
        raise UnspeckleError(f"unknown source {redacted(name)}; use rtsp://, igtl://, tcp:// or gst:PIPELINE")
    if kind is None:
        from .file import FileSource

        kind = FileSource
    source: Source = kind(name, playback)
    return source
