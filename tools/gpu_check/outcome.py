"""What became of one check."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...engines.errors import UnspeckleError


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: Literal["passed", "FAILED", "not run"]
    detail: str


def attempt(name: str, check: Callable[[], str]) -> Outcome:
    """A check returns its figures. What this machine lacks is listed, and is no failure."""
    from ...engines.runtimes.gpu.drivers.contract import NoGpuError  # so that a report needs no NumPy

    try:
        return Outcome(name, "passed", check())
    except (NoGpuError, ImportError) as error:
        return Outcome(name, "not run", str(error))
    except Exception as error:
        return failed(name, error)


def failed(name: str, error: BaseException) -> Outcome:
    if isinstance(error, UnspeckleError):
        return Outcome(name, "FAILED", str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Outcome(name, "FAILED", f"{type(error).__name__}: {error} ({Path(place.filename).name}:{place.lineno})")
