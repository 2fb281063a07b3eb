"""A line for each frame and each paint, for the profiler."""

from pathlib import Path

import msgspec

from ..frame import Facts


class Shown(msgspec.Struct, tag=True):
    number: int
    engine: str
    captured_ns: int
    stamps_ns: dict[str, int]
    size: tuple[int, int] = (0, 0)  # width and height
    not_adapted: str = ""  # why it did not get the scanner file's network


class Painted(msgspec.Struct, tag=True):
    number: int
    encode_ms: float
    paint_ms: float  # from capture


class Trace:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab")

    def shown(self, facts: Facts, shape: tuple[int, ...]) -> None:
        not_adapted = facts.filter_status.not_adapted if facts.filter_status else "nothing was filtered"
        size = (shape[1], shape[0])
        self.add(Shown(facts.tally.captured, facts.engine, facts.captured_ns, facts.stamps_ns, size, not_adapted))

    def add(self, record: Shown | Painted) -> None:
        self._file.write(msgspec.json.encode(record) + b"\n")

    def close(self) -> None:
        self._file.close()


def read_trace(path: Path) -> list[Shown | Painted]:
    decoder = msgspec.json.Decoder(Shown | Painted)
    return decoder.decode_lines(path.read_bytes())
