"""Notices damage that FFmpeg passes over. It skips what it cannot parse, and says so only in its log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import av
import av.logging
from av.container import InputContainer

av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())
logging.getLogger("libav").propagate = False

_MATROSKA = "matroska,webm"


def _check_length(container: InputContainer, end_s: float, fps: float) -> None:
    """A file cut between two packets just ends early, but its header still has the full length."""
    stated_s = (container.duration or 0) / av.time_base
    slack_frames = 2.5
    if container.format.name == "avi":  # whose duration FFmpeg corrects to the size of the file
        stream = container.streams.video[0]
        stated_s = float(stream.frames * (stream.time_base or 0))
        if len(container.streams) == 1:
            slack_frames = 0.5
    if end_s < stated_s - slack_frames / fps:
        raise ValueError(f"it ends at {end_s:.2f} s of {stated_s:.2f} s")


class DamageWatch:
    """For one pass through one file. It raises ValueError."""

    def __init__(self) -> None:
        self._errors: dict[str, str] = {}  # by the part of FFmpeg that gave them

    @contextmanager
    def _listening(self) -> Iterator[None]:
        with av.logging.Capture() as heard:
            yield
        self._errors |= {name: message for level, name, message in heard if level <= av.logging.ERROR}

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Opening reads a short Matroska file to its end, so its errors count. Other formats log harmless ones."""
        with self._listening():
            yield
        self._errors = {name: message for name, message in self._errors.items() if name == _MATROSKA}

    def packets(self, container: InputContainer, fps: float) -> Iterator["av.Packet[Any]"]:
        name = container.format.name
        # A recording that a crash cut off never got its length, and plays as far as it goes.
        states_length = bool(container.duration if name == _MATROSKA else container.streams.video[0].frames)
        packets = container.demux()
        end_s = 0.0
        while True:
            with self._listening():
                packet = next(packets, None)
            if states_length and name in self._errors:
                raise ValueError(self._errors[name])
            if packet is None:
                break
            if packet.is_corrupt:
                raise ValueError("a packet is incomplete")
            if (stamp := packet.pts or packet.dts) is not None and packet.time_base:
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            yield packet
        if end_s:
            _check_length(container, end_s, fps)

    def decoded(self, stream: av.VideoStream, packet: "av.Packet[Any]") -> list[av.VideoFrame]:
        with self._listening():
            frames = stream.decode(packet)
        if cause := self._errors.get("ffv1"):  # which patches a frame with a wrong checksum, whatever is asked
            raise ValueError(cause)
        return frames
