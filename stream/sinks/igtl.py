"""An OpenIGTLink server, for 3D Slicer."""

import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...engines.errors import UnspeckleError
from ..endpoints.addresses import host_and_port, is_loopback, listening_socket
from ..frame import Facts, Frame
from ..igtl import DEFAULT_PORT
from ..igtl.framing import FramingError, versions_spoken
from ..igtl.image import encode_image, in_version_1, plain_envelope, size_to_state, with_metadata
from .contract import Sink, SinkContext

log = logging.getLogger(__name__)

ENGINE_KEY = "UnspeckleEngine"
TRACKING_BACKLOG = 2048
SEND_BUFFER_BYTES = 128 << 10  # a larger one would queue old frames for a slow client


def _time_s(facts: Facts) -> float:
    """The scanner's. Without one it is the time of day at the capture, which a tracker on this machine shares."""
    if facts.scanner_time_s is not None:
        return facts.scanner_time_s
    return time.time() - (time.monotonic_ns() - facts.captured_ns) / 1e9


class Client:
    """Gets every tracking message in order, and the newest image."""

    def __init__(self, connection: socket.socket, skip: Callable[[str, int], None], version_1_only: bool) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        self._connection = connection
        self._skip = skip
        self._version_1_only = version_1_only
        self._spoken = 0  # the newest header version that the client has used
        self._frame: Frame | None = None
        self._tracking: deque[bytes] = deque(maxlen=TRACKING_BACKLOG)
        self._changed = threading.Condition()
        self.open = True
        self.sender = threading.Thread(target=self._send, name="igtl-send", daemon=True)
        self.sender.start()
        threading.Thread(target=self._listen, name="igtl-listen", daemon=True).start()

    def offer(self, frame: Frame | None, tracking: Sequence[bytes] = ()) -> None:
        with self._changed:
            if frame:
                if self._frame:  # the one before is still unsent
                    self._skip("igtl", 1)
                self._frame = frame
            overflow = len(self._tracking) + len(tracking) - TRACKING_BACKLOG
            if overflow > 0:
                self._skip("tracking", overflow)
            self._tracking.extend(tracking)
            self._changed.notify()

    def finish(self) -> None:
        with self._changed:
            self.open = False
            self._changed.notify()

    def _listen(self) -> None:
        with suppress(OSError):
            with suppress(FramingError):
                for version in versions_spoken(self._connection.recv):
                    self._spoken = max(self._spoken, version)
            while self._connection.recv(1 << 16):
                pass

    def _image(self, frame: Frame) -> bytes:
        facts = frame.facts
        size = size_to_state(facts.spacing, facts.pixel_aspect)
        envelope = facts.igtl or plain_envelope(frame.pixels, size, _time_s(facts))
        if self._spoken == 1 or self._version_1_only:
            return encode_image(frame.pixels, in_version_1(envelope))
        return encode_image(frame.pixels, with_metadata(envelope, {ENGINE_KEY: facts.engine}))

    def _send(self) -> None:
        with self._connection, suppress(OSError):
            while self.open or self._frame or self._tracking:
                with self._changed:
                    self._changed.wait_for(lambda: self._frame or self._tracking or not self.open)
                    frame = self._frame
                    self._frame = None
                    tracking = b"".join(self._tracking)
                    self._tracking.clear()
                self._connection.sendall(tracking)
                if frame:
                    self._connection.sendall(self._image(frame))
            self._connection.shutdown(socket.SHUT_RDWR)
        self.open = False


class IgtlSink(Sink):
    wants_tracking = True

    def __init__(self, name: str, context: SinkContext) -> None:
        host, port = host_and_port(name, DEFAULT_PORT)
        if not is_loopback(host) and not context.options.allow_unencrypted:
            raise UnspeckleError(f"anyone who reaches {name} could watch; use 127.0.0.1, or add --allow-unencrypted")
        self._listener = listening_socket(host, port, "the OpenIGTLink server", "choose another port")
        self._skip = context.statistics.skip
        self._version_1_only = name.endswith("?version=1")
        self._clients: list[Client] = []
        threading.Thread(target=self._accept, name="igtl-accept", daemon=True).start()
        log.info("OpenIGTLink server: %s port %d", host, self._listener.getsockname()[1])

    def _accept(self) -> None:
        while self._listener.fileno() >= 0:
            with suppress(OSError):
                client = Client(self._listener.accept()[0], self._skip, self._version_1_only)
                self._clients = [*(other for other in self._clients if other.open), client]

    def show(self, frame: Frame) -> None:
        for client in self._clients:
            if client.open:
                client.offer(frame)

    def track(self, messages: Sequence[bytes]) -> None:
        for client in self._clients:
            if client.open:
                client.offer(None, messages)

    def close(self) -> None:
        self._listener.close()
        for client in self._clients:
            client.finish()
            client.sender.join(0.1)
