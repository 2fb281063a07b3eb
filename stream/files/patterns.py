"""Names of numbered files, like frames/%04d.png."""

import re
from pathlib import Path

from ...engines.errors import UnspeckleError

_NUMBER = re.compile(r"%(0\d)?d")


def is_pattern(path: Path) -> bool:
    return len(_NUMBER.findall(path.name)) == 1 and not path.exists()


def numbered(pattern: Path, number: int) -> Path:
    return pattern.with_name(_NUMBER.sub(lambda field: field[0] % number, pattern.name))


def matches(pattern: Path, *, any_padding: bool = False) -> dict[int, Path]:
    """The files that exist, in numeric order. The numbers may start anywhere and have gaps."""
    before, _, after = _NUMBER.split(pattern.name)
    name = re.compile(f"{re.escape(before)}([0-9]+){re.escape(after)}")
    files: dict[int, Path] = {}
    for path in pattern.parent.glob("*"):
        match = name.fullmatch(path.name)
        if not match or not path.is_file():
            continue
        number = int(match[1])
        if not any_padding and path != numbered(pattern, number):
            continue
        if number in files:
            raise UnspeckleError(f"two files of {pattern} have the same number; give the digits, as in %04d")
        files[number] = path
    return dict(sorted(files.items()))


def natural_order(path: Path) -> list[tuple[str, int]]:
    """Sorts frame2 before frame10."""
    return [(text.lower(), int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", str(path))]
