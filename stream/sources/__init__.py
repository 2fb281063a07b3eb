"""Where live frames come from."""

import os
import re

from ...engines.errors import UnspeckleError
from ..endpoints.addresses import redacted
from ..endpoints.registry import Endpoint, choices, find_class
from .contract import Playback, Source

_SOURCES = (
    Endpoint("phantom", r"phantom(:[0-9]{1,9}x[0-9]{1,9})?", "phantom", "PhantomSource"),
    Endpoint("", r"timecode", "timecode", "TimecodeSource"),
    Endpoint("/dev/videoN", r"/dev/(video|v4l/).*", "grabber", "GrabberSource"),
    Endpoint("rtsp://", r"rtsps?://.*", "rtsp", "RtspSource"),
    Endpoint("gst:PIPELINE", r"gst:.*", "gstreamer", "GstSource"),
    Endpoint("igtl://", r"igtl://.*", "igtl", "IgtlSource"),
    Endpoint("tcp://", r"(tcp|ipc)://.*", "link", "LinkSource"),
)
_URL = re.compile(r"\w\w+:/")  # one letter would be a drive on Windows
SOURCE_CHOICES = f"a file, {choices(_SOURCES)}"


def is_file_source(name: str) -> bool:
    return not _URL.match(name) and find_class(name, __name__, _SOURCES, "unspeckle.sources") is None


def open_source(name: str, playback: Playback) -> Source:
    kind = find_class(name, __name__, _SOURCES, "unspeckle.sources")
    if kind is None:
        if _URL.match(name) and not os.path.exists(name):
            raise UnspeckleError(f"unknown source {redacted(name)}; use {SOURCE_CHOICES}")
        from .file import FileSource

        kind = FileSource
    source: Source = kind(name, playback)
    return source
