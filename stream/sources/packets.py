"""Reads a live stream's packets on a thread of their own, so that none grows old unseen while a frame is decoded."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import av

BACKLOG_PACKETS = 120

Packet: TypeAlias = "av.Packet[Any]"


@dataclass(frozen=True)
class Received:
    packet: Packet
    arrived_ns: int


def are_one_frame(first: Packet, second: Packet) -> bool:
    """Some servers repeat the codec's parameters within a key frame, and FFmpeg cuts the frame in two there."""
    return first.is_keyframe and second.is_keyframe and first.pts in (None, second.pts)


def copy_with(packet: Packet, payload: memoryview) -> Packet:
    """A packet with the same time and flags, which holds `payload` in memory of its own."""
    copy: Packet = av.Packet(payload.nbytes)  # made from a size, it has the padding that decoders read into
    memoryview(copy)[:] = payload
    copy.pts = packet.pts
    copy.time_base = packet.time_base
    copy.is_keyframe = packet.is_keyframe
    copy.is_corrupt = packet.is_corrupt
    return copy


class PacketReader:
    """Keeps the packets since the newest key frame, as decoding can start afresh only there."""

    def __init__(self, packets: Iterator[Packet]) -> None:
        self._backlog: deque[Received] = deque()
        self._changed = threading.Condition()
        self._skipped = 0
        self._awaits_key_frame = False
        self._ending: Exception | None = None
        self._closing = False
        self._thread = threading.Thread(target=self._read, args=(packets,), name="packets", daemon=True)
        self._thread.start()

    def take(self) -> tuple[Received, int]:
        """The next packet, and how many were skipped before it. After the last, raises what ended the stream."""
        with self._changed:
            self._changed.wait_for(lambda: self._backlog or self._ending)
            if not self._backlog and self._ending:
                raise self._ending
            skipped = self._skipped
            self._skipped = 0
            return self._backlog.popleft(), skipped

    def close(self) -> None:
        self._closing = True
        self._thread.join()

    def _read(self, packets: Iterator[Packet]) -> None:
        ending: Exception = EOFError()
        try:
            for packet in packets:
                if self._closing:
                    break
                with self._changed:
                    self._add(packet)
                    self._changed.notify()
        except Exception as error:
            ending = error
        with self._changed:
            self._ending = ending
            self._changed.notify()

    def _add(self, packet: Packet) -> None:
        if len(self._backlog) >= BACKLOG_PACKETS:
            self._skip_backlog()
            self._awaits_key_frame = True
        if packet.is_keyframe:
            self._awaits_key_frame = False
            if self._backlog and not are_one_frame(self._backlog[-1].packet, packet):
                self._skip_backlog()
        if self._awaits_key_frame:
            self._skipped += 1
        else:
            self._backlog.append(Received(packet, time.monotonic_ns()))

    def _skip_backlog(self) -> None:
        self._skipped += len(self._backlog)
        self._backlog.clear()
