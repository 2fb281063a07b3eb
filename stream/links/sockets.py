"""ZeroMQ sockets, set up safely."""

import socket as unix
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from ...engines.errors import UnspeckleError
from ..endpoints.addresses import is_loopback
from .keys import Keys

Socket = zmq.Socket[bytes]

IPC_BUFFER_BYTES = 4 << 20  # with less, a large frame crosses in many turns of both processes


@contextmanager
def bound(address: str, max_part_bytes: int, keys: Keys | None) -> Iterator[Socket]:
    _check(address, keys)
    if address.startswith("ipc://"):
        _check_free(Path(address.removeprefix("ipc://")))
    with ExitStack() as stack:
        # Its own, as ending a context is what waits for the address to be free, and each takes one authenticator.
        context: zmq.Context[Socket] = stack.enter_context(zmq.Context())
        if keys:
            # CURVE alone would admit any client that knows the public key.
            warnings.filterwarnings("ignore", "Proactor event loop")  # on Windows, where tornado makes up for it
            authenticator = ThreadAuthenticator(context)
            authenticator.start()
            stack.callback(authenticator.stop)
            authenticator.configure_curve_callback(credentials_provider=_OnlyKey(keys.public))
        socket = _socket(context, zmq.ROUTER, address, max_part_bytes, keys)
        stack.callback(socket.close, 100)  # long enough for a last END to leave
        socket.router_mandatory = True
        socket.sndhwm = 4  # a peer that asks but never reads must not pin frames in memory
        try:
            socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            cause = zmq.strerror(error.errno or 0)
            raise UnspeckleError(f"cannot listen on {address}: {cause}; choose another address") from error
        yield socket


def connected(address: str, max_part_bytes: int, keys: Keys | None) -> Socket:
    _check(address, keys)
    socket = _socket(zmq.Context.instance(), zmq.DEALER, address, max_part_bytes, keys)
    socket.reconnect_ivl = 20
    socket.connect_timeout = 1000  # the system's own retries would leave a returning host waiting for minutes
    try:
        socket.connect(address)
    except zmq.ZMQError as error:
        socket.close()
        raise UnspeckleError(f"{address} is not a valid address; write it like tcp://127.0.0.1:5555") from error
    return socket


class _OnlyKey:
    def __init__(self, public: str) -> None:
        self._public = public.encode()

    def callback(self, domain: str, key: bytes) -> bool:
        return key == self._public


def _socket(context: zmq.Context[Socket], kind: int, address: str, max_part_bytes: int, keys: Keys | None) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    if address.startswith("ipc://"):  # TCP sizes its own. No frame can queue here, as only one is ever asked for.
        socket.sndbuf = socket.rcvbuf = IPC_BUFFER_BYTES
    socket.maxmsgsize = max_part_bytes + 64  # CURVE's framing counts towards it
    socket.ipv6 = "[" in address
    if keys and address.startswith("tcp://"):  # file permissions guard an ipc path
        socket.curve_secretkey = keys.secret.encode()
        socket.curve_publickey = keys.public.encode()
        if kind == zmq.ROUTER:
            socket.curve_server = True
        else:
            socket.curve_serverkey = keys.public.encode()
    return socket


def _check(address: str, keys: Keys | None) -> None:
    if not address.startswith(("tcp://", "ipc://")):
        raise UnspeckleError(f"{address!r} is not a ZeroMQ address; write it like tcp://127.0.0.1:5555")
    if address.startswith("ipc://") and not hasattr(unix, "AF_UNIX"):
        raise UnspeckleError(f"{address} is not available on this system; use tcp://127.0.0.1:5555")
    host, _, _ = address.removeprefix("tcp://").rpartition(":")
    if address.startswith("tcp://") and not keys and not is_loopback(host):
        raise UnspeckleError(f"{address} would carry scans unencrypted; make keys with `unspeckle keys` and add --keys")


def _check_free(path: Path) -> None:
    """ZeroMQ would replace whatever is at the path, even a live socket or someone's file."""
    if not path.exists():
        return
    with unix.socket(unix.AF_UNIX) as probe:
        if not path.is_socket() or probe.connect_ex(str(path)) == 0:
            raise UnspeckleError(f"cannot listen on ipc://{path}: it is already in use; choose another path")
