"""The viewer: a page on this machine that shows the live picture."""

from .sink import BrowserSink

__all__ = ["BrowserSink"]
