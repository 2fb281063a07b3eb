"""What became of each file that a user gave."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path

USED, NO_PICTURE = "Gave figures", "no picture in it"


class Ledger(dict[Path, str]):
    """Each file's outcome: `USED`, which may go on to say for what, or why it was left out."""

    def numbers(self) -> dict[Path, int]:
        return {path: number for number, path in enumerate(sorted(self), 1)}

    def by_number(self) -> dict[str, str]:
        """For reports, which get passed on. A file's name can be a patient's."""
        numbers = defaultdict(list)
        for path, number in self.numbers().items():
            numbers[self[path] if self[path].startswith(USED) else f"Left out: {self[path]}"].append(number)
        return {outcome: _as_ranges(each) for outcome, each in sorted(numbers.items())}

    def by_name(self) -> list[str]:
        """The key to those numbers."""
        return [f"{number}. {path}: {self[path].lower()}" for path, number in self.numbers().items()]


def _as_ranges(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    listed = ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"file{'s' * (len(numbers) > 1)} {listed}"
