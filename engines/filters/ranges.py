"""Refuses a filter's settings when they are out of range."""

from collections.abc import Mapping

from ..errors import UnspeckleError

Ranges = Mapping[str, tuple[float, float]]


def check_ranges(settings: object, ranges: Ranges) -> None:
    for name, (lowest, highest) in ranges.items():
        if not lowest <= (value := getattr(settings, name)) <= highest:
            raise UnspeckleError(f"{name} must be from {lowest:g} to {highest:g}, not {value}")
