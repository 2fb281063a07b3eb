"""The limits on one connection, in either direction. pynetdicom would wait for ever, and read any length."""

import socket
from contextlib import suppress
from typing import Any

from pynetdicom import _config
from pynetdicom.association import Association
from pynetdicom.events import Event

SILENCE_S = 60  # within a packet, or before the answer to an object
PACKET_BYTES = 1 << 20  # the longest that we ask for, and send
_MOST_PACKET_BYTES = 16 * PACKET_BYTES  # some peers overlook what was asked for

_config.LOG_HANDLER_LEVEL = "none"  # its account of each message costs time, and quotes UIDs


def apply_limits(opened: Event) -> None:
    transport: Any = opened.assoc.dul.socket
    transport.socket.settimeout(SILENCE_S)
    transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    receive = transport.recv

    def receive_within_limit(length: int) -> Any:
        if length > _MOST_PACKET_BYTES:
            raise OSError("the packet is too long")  # on which pynetdicom hangs up
        return receive(length)

    transport.recv = receive_within_limit


def hang_up(association: Association) -> None:
    """From any thread, and at once. An abort would wait for a peer that has stalled."""
    transport = association.dul.socket
    if transport and (connection := transport.socket):
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # an SSLSocket's own would go on in plain text
