"""Keeps what unspeckle has filtered from being filtered again by accident."""

import re
from typing import Literal

from ...stream.files.contract import NotAScanError, Recording

# `never` takes nothing that we wrote. `once` takes it unless that would be a second filtering. `again` takes all.
OwnOutputs = Literal["never", "once", "again"]

_OUR_LINE = re.compile(r"unspeckle \d\S*, engine [^;]*")  # as engines/loading/provenance.py writes it
_CHANGES_NOTHING = re.compile(r", engine none,(?!.*, then )|, strength 0(,|$)")


class OwnOutputError(NotAScanError):
    """A batch skips it, and the node passes over it."""


def was_filtered(provenance: str) -> bool:
    """False for a raw recording, and for a file that was only converted."""
    return any(not _CHANGES_NOTHING.search(line) for line in _OUR_LINE.findall(provenance))


def check_not_own_output(recording: Recording, description: str, rule: OwnOutputs) -> None:
    """`description` is of what would be done to it."""
    if rule == "never" and _OUR_LINE.search(recording.provenance):
        raise OwnOutputError(f"{recording.path} was made by unspeckle")
    if rule == "once" and was_filtered(recording.provenance) and was_filtered(description):
        remedy = "give the original, or add --filter-again"
        raise OwnOutputError(f"{recording.path} has been despeckled already", remedy)


def with_history(recording: Recording, description: str) -> str:
    """A filtered file stays known as one through a conversion."""
    return f"{recording.provenance}; {description}" if was_filtered(recording.provenance) else description
