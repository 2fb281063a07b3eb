"""Finds the class for a source's or a sink's name."""

import re
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, NamedTuple


class Endpoint(NamedTuple):
    """One kind of source or sink. Its module is imported only when it is used."""

    usage: str  # as the help and error messages give it. Without one, it is not offered to users.
    pattern: str  # of the names that it serves
    module: str
    class_name: str


def find_class(name: str, package: str, own: Sequence[Endpoint], group: str) -> Any | None:
    """The first of `own` that matches, or else a plug-in. One called X serves the names X and X:anything."""
    for endpoint in own:
        if re.fullmatch(endpoint.pattern, name, re.DOTALL):
            return getattr(import_module(f".{endpoint.module}", package), endpoint.class_name)
    for plugin in entry_points(group=group, name=name.partition(":")[0]):
        return plugin.load()
    return None


def choices(own: Sequence[Endpoint]) -> str:
    """Such as "browser, window or null"."""
    *others, last = (endpoint.usage for endpoint in own if endpoint.usage)
    return f"{', '.join(others)} or {last}"
