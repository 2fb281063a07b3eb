"""How a stage learns that it must stop: a signal, or the end of its supervisor."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from threading import Event

import psutil

from .heartbeat import Heartbeat
from .run_folder import remove_run_folder
from .run_state import FOLDER_VARIABLE, SUPERVISOR_VARIABLE, RunState

GRACE_S = 0.7  # for a stage to end by itself
WATCH_EVERY_S = 0.05


def _stopping_signals() -> list[signal.Signals]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as `nohup` leaves it
        numbers.append(signal.SIGHUP)  # the terminal has closed
    return numbers


def interrupt_on_signals() -> None:
    """Each of them then raises KeyboardInterrupt, as Ctrl-C does, so that `with` blocks tidy up."""
    for number in _stopping_signals():
        if number != signal.SIGINT:  # which a shell may have told us to ignore
            signal.signal(number, signal.default_int_handler)


def stop_on_signals() -> Event:
    stop = Event()
    for number in _stopping_signals():
        # Not stop.set() here: the interrupted code may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def start_stage() -> tuple[Event, Heartbeat]:
    """What tells a stage's loop to stop, and what it shows its life with."""
    stop = stop_on_signals()
    heartbeat = Heartbeat()
    if folder := os.environ.get(FOLDER_VARIABLE):
        watched = (stop, heartbeat, Path(folder))
        threading.Thread(target=_watch_supervisor, args=watched, name="supervisor-watch", daemon=True).start()
    return stop, heartbeat


def _watch_supervisor(stop: Event, heartbeat: Heartbeat, folder: Path) -> None:
    """When the run ends, asks this stage to stop, and ends its process if it does not."""
    state = RunState(str(folder))
    _wait_for_ending_or_death(state)
    if not state.is_claimed("ending"):  # the supervisor was killed, and cannot tidy up
        remove_run_folder(folder)
    stop.set()
    time.sleep(GRACE_S)
    while heartbeat.is_saving:
        time.sleep(GRACE_S)
    os._exit(1)


def _wait_for_ending_or_death(state: RunState) -> None:
    """By polling: on Windows, a thread that waits on standard input can hold up the loading of libraries."""
    with suppress(psutil.NoSuchProcess):
        supervisor = psutil.Process(int(os.environ[SUPERVISOR_VARIABLE]))
        while not state.is_claimed("ending"):
            if supervisor.status() == psutil.STATUS_ZOMBIE or not supervisor.is_running():
                return
            time.sleep(WATCH_EVERY_S)
