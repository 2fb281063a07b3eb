"""One stage as a child process, through all its restarts."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ...engines.errors import EXIT_EXPECTED_FAILURE, UnspeckleError
from .heartbeat import LONG_TASK_S, Beat
from .run_state import FOLDER_VARIABLE, RESTARTED_VARIABLE, STAGE_VARIABLE, SUPERVISOR_VARIABLE
from .watchdog import Watchdog, cpu_time_s

log = logging.getLogger(__name__)

BACK_OFF_S = (0.0, 0.25, 0.5, 1.0, 2.0)  # before each restart of a stage that keeps failing; then we give up
SOUND_AFTER_S = 30.0
EXIT_KILLED = -9

# A stage that is finishing a recording is waited for while it uses this much CPU time in each such period.
SAVING_CPU_S = 0.5
SAVING_PERIOD_S = 30.0

_TUNING = {
    "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin
    # Or glibc gives each freed frame back to the system, and the next one faults its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
# In a Windows venv, sys.executable only launches Python, and it is Python's use of the CPU that tells a hang.
_PYTHON = getattr(sys, "_base_executable", sys.executable) if os.name == "nt" else sys.executable
_PYTHON_ENVIRONMENT = {"__PYVENV_LAUNCHER__": sys.executable} if sys.executable != _PYTHON else {}


class Child:
    def __init__(self, stage: str, arguments: Sequence[str], folder: str) -> None:
        self.stage = stage
        self._arguments = arguments
        self._folder = folder
        self._beat_file = Path(folder, f"{stage}.beat")
        self._failures_in_a_row = 0
        self._restart_at: float | None = None  # set while the stage is down
        self._start({})

    @property
    def was_refused(self) -> bool:
        """It has ended with an expected failure, and has said why."""
        return bool(self._process.poll() == EXIT_EXPECTED_FAILURE)

    @property
    def ends_the_run(self) -> bool:
        return self.was_refused or (self.stage == "display" and self._process.poll() == 0)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def is_due_to_restart(self) -> bool:
        return self._restart_at is not None and time.monotonic() >= self._restart_at

    def watch(self) -> None:
        """Plans a restart if the stage has died or hangs. Raises if it has done so too often."""
        if self._restart_at is not None:
            return
        if self.is_running:
            self._watchdog.check(self._last_beat().next_due_at)
            if self._watchdog.found_a_hang:
                log.warning("The %s stage hangs", self.stage)
                self._plan_restart()
        elif not self.ends_the_run:
            log.warning("The %s stage died with status %d", self.stage, self._process.returncode)
            self._plan_restart()

    def restart(self) -> None:
        self._restart_at = None
        self._start({RESTARTED_VARIABLE: "1"})

    def wait(self, patience_s: float) -> None:
        with suppress(psutil.TimeoutExpired):
            self._process.wait(patience_s)

    def wait_while_saving(self) -> None:
        with suppress(psutil.NoSuchProcess):
            while self.is_running:
                cpu_before_s = cpu_time_s(self._process)
                self.wait(SAVING_PERIOD_S)
                if self.is_running and cpu_time_s(self._process) - cpu_before_s <= SAVING_CPU_S:
                    return

    def kill(self) -> None:
        with suppress(psutil.Error):
            self._process.kill()
        self._process.wait()

    def _start(self, environment: Mapping[str, str]) -> None:
        self._started_at = time.monotonic()
        self._beat_file.write_bytes(Beat(self._started_at + LONG_TASK_S, has_worked=False).packed())
        self._process = psutil.Popen(
            [_PYTHON, "-P", "-m", "unspeckle", self.stage, *self._arguments],
            stdin=subprocess.DEVNULL,
            env={
                **_TUNING,
                **os.environ,
                FOLDER_VARIABLE: self._folder,
                STAGE_VARIABLE: self.stage,
                SUPERVISOR_VARIABLE: str(os.getpid()),
                **_PYTHON_ENVIRONMENT,
                **environment,
            },
            # Ctrl-C comes to the supervisor alone, which passes it on.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._watchdog = Watchdog(self._process)

    def _last_beat(self) -> Beat:
        return Beat.unpacked(self._beat_file.read_bytes())

    def _plan_restart(self) -> None:
        """A stage that was killed at work gets a clean record. One that crashed soon after its start does not."""
        has_crashed = self._process.poll() not in (None, EXIT_KILLED)
        self.kill()
        has_crashed_soon = has_crashed and time.monotonic() - self._started_at <= SOUND_AFTER_S
        if self._last_beat().has_worked and not has_crashed_soon:
            self._failures_in_a_row = 0
        self._failures_in_a_row += 1
        if self._failures_in_a_row > len(BACK_OFF_S):
            cause = f"failed {self._failures_in_a_row} times in a row, last with status {self._process.returncode}"
            raise UnspeckleError(f"the {self.stage} stage {cause}; run `unspeckle doctor`")
        self._restart_at = time.monotonic() + BACK_OFF_S[self._failures_in_a_row - 1]
