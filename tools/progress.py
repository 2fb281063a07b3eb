"""Progress with time left: a bar on a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_EVERY_S = 30.0


@contextmanager
def progress_bar(total: int | None, done: int = 0, shown: bool = True) -> Iterator[Callable[[str], None]]:
    """Gives a function to call, with a note, after each unit of work."""
    console = Console(stderr=True, markup=False, highlight=False, quiet=not shown)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=total, completed=done)
        logged_at = time.monotonic()

        def advance(note: str) -> None:
            nonlocal logged_at
            progress.update(task, advance=1, description=note)
            if not console.is_terminal and time.monotonic() - logged_at > LOG_EVERY_S:
                logged_at = time.monotonic()
                state = progress.tasks[0]
                left = f", {state.time_remaining / 60:.1f} min left" if state.time_remaining else ""
                console.print(f"{state.completed:.0f} of {total or '?'}{left}: {note}", soft_wrap=True)

        yield advance
