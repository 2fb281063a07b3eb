"""Starts the stages as child processes, restarts those that die or hang, and sees that they end together."""

import logging
import os
import socket
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import Self

from ...engines.errors import EXIT_EXPECTED_FAILURE
from .child import Child
from .run_folder import make_run_folder
from .run_state import RunState
from .shutdown import GRACE_S

log = logging.getLogger(__name__)

CHECK_EVERY_S = 0.05


class Supervisor:
    def __init__(self) -> None:
        self._folder = make_run_folder()
        self._children: list[Child] = []
        self._restarts = 0
        self.state = RunState(self._folder.name)
        self.state.write("restarts", 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_stages()
        self._folder.cleanup()

    def link(self, name: str) -> str:
        """An address for one stage to listen on."""
        if os.name == "posix":
            return f"ipc://{Path(self._folder.name, name)}.link"
        with socket.create_server(("127.0.0.1", 0)) as free:
            return f"tcp://127.0.0.1:{free.getsockname()[1]}"

    def run(self, stages: Mapping[str, Sequence[str]], stop: Event) -> int:
        """Runs each stage's command until the display ends or one is refused. Returns the exit code."""
        for stage, arguments in stages.items():
            self._children.append(Child(stage, arguments, self._folder.name))
        try:
            while not stop.wait(CHECK_EVERY_S) and not any(child.ends_the_run for child in self._children):
                for child in self._children:
                    self._tend(child)
        finally:
            self._end_stages()
        # Only now, as closing a recording can still fail.
        return EXIT_EXPECTED_FAILURE if any(child.was_refused for child in self._children) else 0

    def _tend(self, child: Child) -> None:
        child.watch()
        if child.is_due_to_restart:
            self._restarts += 1
            self.state.write("restarts", self._restarts)
            child.restart()

    def _end_stages(self) -> None:
        self.state.claim("ending")
        deadline = time.monotonic() + GRACE_S
        for child in self._children:
            child.wait(max(0, deadline - time.monotonic()))
            if child.is_running and self.state.read(f"{child.stage}-saving", bool):
                log.info("Finishing the recording")
                child.wait_while_saving()
            child.kill()
