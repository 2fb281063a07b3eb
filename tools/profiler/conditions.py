"""What a run was made on. Two runs can be compared only if that is alike."""

import math
import os
import platform
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from ...engines.storage.cache import digest
from ...stream.endpoints.addresses import redacted
from ...stream.monitoring.trace import Shown

RATE_SLACK = 0.1  # as a rate is measured
FINGERPRINT_BYTES = 1 << 20
FINGERPRINT_DIGITS = 8


class Conditions(msgspec.Struct, frozen=True):
    source: str
    size: str
    fps: float
    sinks: str
    machine: str
    date: str

    def __str__(self) -> str:
        return f"{self.source}, {self.size} at {self.fps:.0f} fps, to {self.sinks}, on {self.machine}, {self.date}"


def is_recording(source: str) -> bool:
    return os.path.exists(source) or "%" in source


def _source(source: str) -> str:
    """A recording's name can be a patient's, so it is known by a fingerprint."""
    if not is_recording(source):
        return redacted(source)
    path = Path(source)
    known_by = bytes(path.resolve())
    if path.is_file():
        with path.open("rb") as file:
            known_by = file.read(FINGERPRINT_BYTES)
    return f"recording {digest(known_by)[:FINGERPRINT_DIGITS]}"


def _kind_of_sink(sink: str) -> str:
    """Without its address or its file's name."""
    if scheme := re.match(r"(\w\w+):", sink):
        return scheme[1]
    return Path(sink).suffix or sink


def _machine() -> str:
    from ...engines.runtimes.openvino.core import core  # Python's own modules do not name the processor on Linux

    processor = core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    return f"{os.cpu_count()} cores of {processor} under {platform.system()}"


def conditions_of(source: str, sinks: Sequence[str], frames: Sequence[Shown]) -> Conditions:
    ((width, height), _), *_ = Counter(frame.size for frame in frames).most_common()
    span_s = (frames[-1].captured_ns - frames[0].captured_ns) / 1e9
    return Conditions(
        source=_source(source),
        size=f"{width}×{height}",
        fps=round((frames[-1].number - frames[0].number) / span_s, 1) if span_s else 0,
        sinks=" and ".join(sorted(map(_kind_of_sink, sinks))),
        machine=_machine(),
        date=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M"),
    )


def comparison(now: Conditions | None, earlier: Conditions | None) -> tuple[str, list[str]]:
    """A warning, which is empty if the two are alike, and a line on each."""
    lines = [f"{name}: {each or 'not recorded'}." for name, each in (("This run", now), ("The earlier run", earlier))]
    if now is None or earlier is None:
        return "The earlier profile does not say what it ran on, so a change may be due to that.", lines
    is_alike = {
        "source": now.source == earlier.source,
        "size": now.size == earlier.size,
        "rate": math.isclose(now.fps, earlier.fps, rel_tol=RATE_SLACK),
        "sinks": now.sinks == earlier.sinks,
        "machine": now.machine == earlier.machine,
    }
    if differences := [name for name, alike in is_alike.items() if not alike]:
        return f"These runs are not alike ({', '.join(differences)}), so a change may be due to that alone.", lines
    return "", lines
