"""ZeroMQ sockets, set up safely."""

import socket as unix
from pathlib import Path
from urllib.parse import urlsplit

import zmq

from ...engines.errors import UnspeckleError
from ..addresses import is_loopback

Socket = zmq.Socket[bytes]


def is_link(address: str) -> bool:
    return address.startswith(("tcp://", "ipc://"))


def has_ipc() -> bool:
    return zmq.has("ipc")


def bound(address: str, max_part_bytes: int) -> Socket:
    _check(address)
    if address.startswith("ipc://"):
        _check_free(Path(address.removeprefix("ipc://")))
    socket = _socket(zmq.ROUTER, address, max_part_bytes)
    socket.router_mandatory = True
    socket.sndhwm = 4  # a peer that asks but never reads must not pin frames in memory
    try:
        socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        socket.close()
        raise UnspeckleError(f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}; choose another") from error
    return socket


def connected(address: str, max_part_bytes: int) -> Socket:
    _check(address)
    socket = _socket(zmq.DEALER, address, max_part_bytes)
    socket.reconnect_ivl = 20
    try:
        socket.connect(address)
    except zmq.ZMQError as error:
        socket.close()
        raise UnspeckleError(f"{address} is not a valid address; write it like tcp://127.0.0.1:5555") from error
    return socket


def _socket(kind: int, address: str, max_part_bytes: int) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.maxmsgsize = max_part_bytes
    socket.ipv6 = "[" in address
    return socket


def _check(address: str) -> None:
    if not is_link(address):
        raise UnspeckleError(f"{address!r} is not a ZeroMQ address; write it like tcp://127.0.0.1:5555")
    if address.startswith("tcp://") and not is_loopback(urlsplit(address).netloc.rpartition(":")[0]):
        raise UnspeckleError(f"{address} would carry scans off this machine unencrypted; use 127.0.0.1")


def _check_free(path: Path) -> None:
    """ZeroMQ would replace whatever is at the path, even a live socket or someone's file."""
    if not path.exists():
        return
    with unix.socket(unix.AF_UNIX) as probe:
        if not path.is_socket() or probe.connect_ex(str(path)) == 0:
            raise UnspeckleError(f"cannot listen on ipc://{path}: it is already in use; choose another path")
