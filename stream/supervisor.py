"""Starts the stages as child processes, and sees that they end together."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Self

from ..engines.errors import EXIT_EXPECTED_FAILURE, UnspeckleError
from .lifeline import FOLDER_VARIABLE, GRACE_S


class Supervisor:
    def __init__(self) -> None:
        # Private, as anyone who can reach a link can read the scans; short, as socket paths must be.
        self._folder = tempfile.TemporaryDirectory(prefix="unspeckle-", dir="/tmp" if os.name == "posix" else None)
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def link(self, name: str) -> str:
        if os.name == "posix":
            return f"ipc://{Path(self._folder.name, name)}.link"
        with socket.create_server(("127.0.0.1", 0)) as free:
            return f"tcp://127.0.0.1:{free.getsockname()[1]}"

    def run(self, stages: Mapping[str, Sequence[str]], stop: Event) -> int:
        """Runs each stage's command until the display ends or one fails. Returns the exit code."""
        for stage, arguments in stages.items():
            self._children[stage] = subprocess.Popen(
                [sys.executable, "-P", "-m", "unspeckle", stage, *arguments],
                stdin=subprocess.PIPE,
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ, FOLDER_VARIABLE: self._folder.name},
                start_new_session=True,  # Ctrl-C comes to us alone, and we pass it on
            )
        while not stop.wait(0.02):
            for stage, child in self._children.items():
                code = child.poll()
                if code == EXIT_EXPECTED_FAILURE or (code == 0 and stage == "display"):
                    return code  # a stage that failed has said why
                if code:
                    raise UnspeckleError(f"the {stage} stage died with status {code}; run `live` again")
        return 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children.values():
            assert child.stdin
            with suppress(OSError), child.stdin:
                child.stdin.write(b"!")
        deadline = time.monotonic() + GRACE_S
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            child.kill()
            child.wait()
        self._folder.cleanup()
