"""A client of an OpenIGTLink server, such as Plus."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from threading import Event
from urllib.parse import unquote, urlsplit

from ...engines.errors import UnspeckleError
from ..endpoints.addresses import host_and_port
from ..files.contract import aspect_of
from ..igtl import DEFAULT_PORT
from ..igtl.framing import FramingError, Message, greeting, read_messages
from ..igtl.image import decode_image, pixel_size, seconds
from ..links.wire import MalformedError
from ..spacing import PixelSize, Spacing
from .contract import Arrival, Capture, Dropped, Malformed, Playback, Tracking
from .reconnecting import ReconnectingSource, SourceLostError

CONNECT_TIMEOUT_S = 1.0


class IgtlSource(ReconnectingSource):
    """igtl://HOST:PORT follows the first image stream that comes, and igtl://HOST:PORT/DEVICE the one named."""

    def __init__(self, name: str, playback: Playback) -> None:
        self._address = host_and_port(name, DEFAULT_PORT)
        self._name = "the OpenIGTLink server at {} port {}".format(*self._address)
        self._named_device = unquote(urlsplit(name).path.strip("/")).encode() or None
        self._device: bytes | None = None
        self._size: PixelSize | None = None
        self._has_worked = False

    def connection(self, stop: Event) -> Iterator[Arrival]:
        self._device = self._named_device  # a restarted server may have other names
        try:
            with ExitStack() as stack:
                server = stack.enter_context(self._connected(version=2))
                if not self._has_worked and _hangs_up(server):  # as an old one may, on a header that it does not know
                    server = stack.enter_context(self._connected(version=1))
                for message in read_messages(server.recv):
                    if arrival := self._arrival(message):
                        yield arrival
            cause: object = "it closed the connection"
        except (OSError, FramingError) as error:
            cause = getattr(error, "strerror", None) or error
        raise SourceLostError(f"cannot read {self._name}: {cause}", "check the address and that the server is running")

    def _connected(self, version: int) -> socket.socket:
        server = socket.create_connection(self._address, CONNECT_TIMEOUT_S)
        server.settimeout(None)
        _notice_pulled_cables(server)
        server.sendall(greeting(version))
        return server

    def _arrival(self, message: Message) -> Arrival | None:
        arrived_ns = time.monotonic_ns()
        if message.kind != b"IMAGE":
            return Tracking(message.packed()) if message.intact else Malformed()
        if self._device is not None and message.device != self._device:
            return None
        if not message.intact:
            return Dropped("corrupt")
        try:
            pixels, envelope = decode_image(message)
        except MalformedError:
            return Malformed()
        except UnspeckleError as error:
            if self._has_worked:
                return Malformed()
            raise UnspeckleError(f"cannot use {self._name}: {error} with igtl://HOST:PORT/DEVICE") from error
        self._device = message.device
        self._has_worked = True
        size = pixel_size(envelope)
        if size is None or not size.is_close_to(self._size):  # or each pose's rounding would start a new recording
            self._size = size
        aspect = aspect_of(*self._size) if self._size else 1.0
        time_s = seconds(message.timestamp)
        return Capture(pixels, arrived_ns, time_s, envelope, pixel_aspect=aspect, spacing=Spacing(self._size))


def _hangs_up(server: socket.socket) -> bool:
    try:
        return not server.recv(1, socket.MSG_PEEK)
    except ConnectionResetError:
        return True


def _notice_pulled_cables(server: socket.socket) -> None:
    """A client only reads, so without probes it would wait for ever."""
    server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_KEEPIDLE", 1), ("TCP_KEEPINTVL", 1), ("TCP_KEEPCNT", 2)):
        if hasattr(socket, name):
            server.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
