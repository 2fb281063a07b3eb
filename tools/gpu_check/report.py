"""The report of `make gpu-check`, on the terminal and as a Markdown file."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .outcome import Outcome

TENSORRT = "TensorRT"
EXIT_PARTIAL = 3
UNFINISHED = "FAILED: the process ended before its next check did."


def conclusion(outcomes: Sequence[Outcome]) -> tuple[str, int]:
    """The last line, and the exit status."""
    counts = Counter(outcome.verdict for outcome in outcomes)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    if counts["FAILED"] or not counts["passed"]:
        return f"FAILED: {tally}.", 1
    if any(TENSORRT in outcome.name and outcome.verdict == "not run" for outcome in outcomes):
        return f"PARTIAL: {tally}. The checks of TensorRT did not all run, so inference is not verified.", EXIT_PARTIAL
    return f"PASSED: {tally}.", 0


def _row(outcome: Outcome) -> str:
    detail = " ".join(outcome.detail.split()).replace("|", "\\|")
    return f"| {outcome.name} | {outcome.verdict} | {detail} |"


class Report:
    """The file is written again after each check, so that even a crash in the driver leaves one."""

    def __init__(self, path: Path) -> None:
        self.card = "no GPU"
        self._path = path
        self._outcomes: list[Outcome] = []
        self._write(UNFINISHED)

    def add(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)
        print(_row(outcome), flush=True)
        self._write(UNFINISHED)

    def finish(self) -> int:
        """Returns the exit status."""
        last_line, status = conclusion(self._outcomes)
        self._write(last_line)
        print(f"\n{last_line}")
        return status

    def _write(self, last_line: str) -> None:
        head = [f"# GPU check: {self.card}", "", "| Check | Verdict | Detail |", "| --- | --- | --- |"]
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text("\n".join([*head, *map(_row, self._outcomes), "", last_line, ""]), encoding="utf-8")
