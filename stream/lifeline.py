"""How a stage learns that it must stop: a signal, or the end of its supervisor."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from threading import Event

from .pulse import FOLDER_VARIABLE, pulse

GRACE_S = 0.7


def stop_on_signals() -> Event:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # Not stop.set() here: the interrupted code may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def stage_stop_event() -> Event:
    stop = stop_on_signals()
    if folder := os.environ.get(FOLDER_VARIABLE):
        threading.Thread(target=_watch_supervisor, args=(stop, Path(folder)), name="lifeline", daemon=True).start()
    return stop


def _watch_supervisor(stop: Event, folder: Path) -> None:
    # The supervisor writes to stop us. If the pipe just ends, it was killed and cannot tidy up.
    if not os.read(0, 1):
        with suppress(OSError):
            for path in folder.iterdir():
                if path.suffix in (".link", ".beat", ".note"):
                    path.unlink(missing_ok=True)
            folder.rmdir()
    stop.set()
    time.sleep(GRACE_S)
    while pulse.busy_saving:
        time.sleep(GRACE_S)
    os._exit(1)
