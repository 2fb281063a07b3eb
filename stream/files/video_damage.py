"""Notices damage that FFmpeg passes over. It skips what it cannot parse, and says so only in its log."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from .ffmpeg_log import Complaint, listening
from .transport_stream import count_joins

_MATROSKA = "matroska,webm"
_FULLY_INDEXED = ("avi", "mov,mp4,m4a,3gp,3g2,mj2")
_FORGETTING_FAILED = "mmco: unref short failure"
_OPEN_START_PACKETS = 32  # H.264 remembers 16 frames at most, each of which may come as two fields


def _errors_in(complaints: list[Complaint]) -> set[str]:
    return {each.message for each in complaints if each.is_error}


class OpenStartError(Exception):
    """The video begins at a key frame that is no fresh start, as one does that was cut from a longer stream.

    H.264 then tells the decoder to forget frames that it never had. That is harmless, but a strict decoder stops.
    """


class DamageWatch:
    """For one pass through one file. It raises ValueError."""

    def __init__(self, path: Path, *, has_open_start: bool) -> None:
        self._path = path
        self._has_open_start = has_open_start
        self._decoded_packets = 0
        self._errors: dict[str, str] = {}  # by the part of FFmpeg that gave them
        self.ends_abruptly = False  # as a recording does that a crash broke off. It plays as far as it goes.
        self.joins = 0  # of transport streams that were put end to end

    @property
    def decoder_options(self) -> dict[str, Any]:
        """By default a decoder hides damage by inventing pixels from neighbours and earlier frames."""
        return {"err_detect": "crccheck" if self._has_open_start else "explode+crccheck"}

    @contextmanager
    def _listening(self) -> Iterator[list[Complaint]]:
        with listening() as complaints:
            yield complaints
        self._errors |= {each.part: each.message for each in complaints if each.is_error}

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Opening reads a short Matroska file to its end, so its errors count. Other formats log harmless ones."""
        with self._listening():
            yield
        self._errors = {name: message for name, message in self._errors.items() if name == _MATROSKA}

    def packets(self, container: InputContainer, is_finished: bool) -> Iterator["av.Packet[Any]"]:
        """The video's. A file that was finished, or that states its length, must be read without an error."""
        name = container.format.name
        stream = container.streams.video[0]
        must_be_whole = bool(is_finished or container.duration) if name == _MATROSKA else bool(stream.frames)
        # An AVI's empty frames, which repeat the picture, are neither listed nor read.
        listed = sum(entry.size > 0 for entry in stream.index_entries) if name in _FULLY_INDEXED else 0
        packets = container.demux()
        read = 0
        corrupt = 0
        while True:
            with self._listening():
                packet = next(packets, None)
            if name in self._errors and must_be_whole:
                raise ValueError(self._errors[name])
            if packet is None:
                break
            if packet.stream is not stream:
                continue
            corrupt += packet.is_corrupt
            if packet.is_corrupt and name == "mpegts" and not self.joins:
                self.joins = count_joins(self._path, stream.id)
            if corrupt > self.joins:
                raise ValueError("a packet is incomplete")
            read += packet.size > 0
            yield packet
        if read < listed and must_be_whole:
            raise ValueError(f"it has {read} of the {listed} frames in its index")
        self.ends_abruptly = _MATROSKA in self._errors

    def decoded(self, stream: av.VideoStream, packet: "av.Packet[Any]") -> list[av.VideoFrame]:
        self._decoded_packets += 1
        harmless = _FORGETTING_FAILED if self._decoded_packets <= _OPEN_START_PACKETS else None
        try:
            with self._listening() as heard:
                frames = stream.decode(packet)
        except av.FFmpegError:
            if not self._has_open_start and _errors_in(heard) == {harmless}:
                raise OpenStartError from None
            raise
        if self._has_open_start and (errors := _errors_in(heard) - {harmless}):  # at which the decoder no longer stops
            raise ValueError(min(errors))
        if cause := self._errors.get("ffv1"):  # which patches a frame with a wrong checksum, whatever is asked
            raise ValueError(cause)
        return frames
