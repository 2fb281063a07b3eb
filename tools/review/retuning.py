"""The process that filters a frozen feed's frames anew. It takes only what the live stages leave of the machine."""

import logging
import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from ...engines.errors import UnspeckleError
from ...engines.settings import Settings

NICENESS = 10  # a tenth of a core that is wanted by another, so that a busy machine still answers


def serve_orders(connection: Connection, settings: Settings) -> None:
    """Answers each `Seek` and `Export`. Frames that come before one replace the clip. It ends with the connection."""
    _give_way()
    logging.getLogger("unspeckle").setLevel(logging.ERROR)  # the worker has said it all

    # Only now, as the display imports this module too, and loading these must give way already.
    import cv2

    from ...engines.runtimes import CPU_RUNTIMES
    from ...stream.frame import Frame
    from ..replay.job import ReplaySettings
    from .orders import Seek
    from .reviewer import Reviewer
    from .scans import Clip

    cv2.setNumThreads(1)
    runtime = settings.runtime if settings.runtime in CPU_RUNTIMES else CPU_RUNTIMES[0]  # a GPU is the worker's
    reviewer = Reviewer(ReplaySettings(replace(settings, runtime=runtime, threads=1), deinterlace=False))
    frames: list[Frame] = []
    with suppress(EOFError, ConnectionError):
        while True:
            message = connection.recv()
            if isinstance(message, Frame):
                frames.append(message)
                continue
            if frames:
                clip = Clip(frames)
                frames = []
                reviewer.frames.forget_scans()
            answer: object
            try:
                answer = reviewer.seek(clip, message) if isinstance(message, Seek) else reviewer.export(clip, message)
            except (UnspeckleError, OSError) as error:
                answer = error
            connection.send(answer)


def _give_way() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the display ends us
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        return
    os.nice(NICENESS)
    # Linux may share the cores out among sessions first, and each stage has its own.
    os.setsid()
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(NICENESS), encoding="ascii")
