"""Sends the spool's results on, for as long as it takes."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...stream.pacs.sender import NotStoredError, Sender, UnreachableError
from .retries import POLL_S, Clock, Retries
from .spool import Spool, objects_in

log = logging.getLogger(__name__)

_RECEIVER = "the receiver"  # among the retries, beside the files
# A receiver that takes other objects, and still refuses one this often, is not down. It will hardly take that one soon.
MOST_QUICK_RETRIES = 20
LONG_PAUSE_S = 600


class SendQueue:
    def __init__(self, spool: Spool, sender: Sender, clock: Clock = time.monotonic) -> None:
        self._spool = spool
        self._sender = sender
        self._retries = Retries(clock)
        self._stopping = threading.Event()
        self._refused: set[Path] = set()
        self._overtaken: dict[Path, int] = {}  # those that another has passed, and how often they were refused since

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="sender")
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._spool.filtered.set()
            while thread.is_alive():
                self._sender.interrupt()
                thread.join(0.1)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._spool.filtered.clear()
            try:
                self.send_what_is_due()
            except OSError as error:
                self._retries.postpone(_RECEIVER, f"{self._spool.outgoing} cannot be listed: {error.strerror}")
            self._spool.filtered.wait(POLL_S)

    def send_what_is_due(self) -> None:
        """Each object gets at most one try, and new ones go before those that have failed."""
        tried: set[Path] = set()
        while self._retries.is_due(_RECEIVER) and not self._stopping.is_set():
            waiting = self._retries.in_turn([file for file in objects_in(self._spool.outgoing) if file not in tried])
            if not waiting:
                break
            tried.add(waiting[0])
            self._try(waiting[0])
        self._sender.close()

    def _try(self, file: Path) -> None:
        try:
            self._sender.send(file)
            file.unlink()
        except UnreachableError as error:
            if not self._stopping.is_set():  # or the failure was our own interruption
                self._retries.postpone(_RECEIVER, str(error))
        except NotStoredError as error:
            self._postpone(file, f"{file.name}: not delivered, as {error}")
        except Exception as error:  # one file must not end the sending, and a library's words may quote a field
            self._postpone(file, f"{file.name}: not delivered ({type(error).__name__})")
        else:
            self._retries.forget(_RECEIVER)
            self._retries.forget(file)
            self._overtaken.pop(file, None)
            self._refused.discard(file)
            for refused in self._refused:
                self._overtaken.setdefault(refused, 0)
            log.info("%s: delivered to %s", file.name, self._sender.destination)

    def _postpone(self, file: Path, message: str) -> None:
        if self._stopping.is_set():
            return
        self._refused.add(file)
        if file in self._overtaken:
            self._overtaken[file] += 1
        if self._overtaken.get(file, 0) > MOST_QUICK_RETRIES:
            self._retries.postpone(file, f"{message}, although others get through", LONG_PAUSE_S)
        else:
            self._retries.postpone(file, message)
