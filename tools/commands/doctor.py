"""`unspeckle doctor`."""

import typer

from ..diagnosis import diagnose


def doctor() -> None:
    failed = False
    for outcome in diagnose():
        mark = {"passed": "ok", "not run": "missing", "FAILED": "FAILED"}[outcome.verdict]
        print(f"{mark:<8} {outcome.name:<17} {outcome.detail}", flush=True)
        failed |= outcome.verdict == "FAILED"
    raise typer.Exit(int(failed))
