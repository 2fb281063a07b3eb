"""Names of numbered files, like frames/%04d.png."""

import re
from pathlib import Path

_NUMBER = re.compile(r"%(0\d)?d")


def is_pattern(path: Path) -> bool:
    return len(_NUMBER.findall(path.name)) == 1 and not path.exists()


def numbered(pattern: Path, number: int) -> Path:
    return pattern.with_name(_NUMBER.sub(lambda field: field[0] % number, pattern.name))


def matches(pattern: Path) -> dict[int, Path]:
    """The files that exist, in numeric order. The numbers may start anywhere and have gaps."""
    before, _, after = _NUMBER.split(pattern.name)
    name = re.compile(f"{re.escape(before)}([0-9]+){re.escape(after)}")
    found = (name.fullmatch(path.name) for path in pattern.parent.glob("*"))
    numbers = sorted({int(match[1]) for match in found if match})
    return {number: numbered(pattern, number) for number in numbers if numbered(pattern, number).is_file()}


def natural_order(path: Path) -> list[tuple[str, int]]:
    """Sorts frame2 before frame10."""
    return [(text.lower(), int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", str(path))]
