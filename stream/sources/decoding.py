"""Decodes a live stream, and holds back every frame that the decoder had to guess in part."""

from collections.abc import Iterator

import av
from av.video.codeccontext import VideoCodecContext

from ..files.video_frames import FrameReader, stated_bits
from .contract import Arrival, Capture, Dropped
from .packets import Packet, Received, are_one_frame, copy_with

MAX_FRAME_BYTES = 16 << 20


class LiveDecoder:
    def __init__(self, codec: VideoCodecContext) -> None:
        codec.thread_count = 1  # frame threads each hold a frame back, and slice threads hide damage
        codec.options = {"err_detect": "explode"}
        self._codec = codec
        self._reader = FrameReader()
        self._has_started = False  # what is lost before the first picture is not counted
        self._is_intact = False  # after a loss, frames are partly invented until the next key frame
        self._first_part: Packet | None = None  # of a key frame that the next packet may complete

    def arrivals(self, received: Received, skipped: int) -> Iterator[Arrival]:
        if skipped and self._has_started:
            yield Dropped("source_busy", skipped)
        for frame in self._intact_frames(received.packet):
            self._has_started = True
            yield Capture(
                self._reader.pixels(frame),
                received.arrived_ns,
                source_time_s=frame.time,
                is_stream_time=True,
                bits=stated_bits(frame),
                pixel_aspect=float(self._codec.sample_aspect_ratio or 1),
                fields="interlaced" if frame.interlaced_frame else "unknown",
            )
        if self._has_started and not self._is_intact and self._first_part is None:
            yield Dropped("corrupt")

    def _intact_frames(self, packet: Packet) -> list[av.VideoFrame]:
        if self._first_part is not None and are_one_frame(self._first_part, packet):
            packet = copy_with(packet, memoryview(bytes(self._first_part) + bytes(packet)))
        self._first_part = None

        frames: list[av.VideoFrame] = []
        try:
            frames = self._codec.decode(packet)
            is_damaged = packet.is_corrupt or any(frame.is_corrupt for frame in frames)
        except av.FFmpegError:
            is_damaged = True

        if is_damaged:
            self._is_intact = False
            if packet.is_keyframe and packet.size < MAX_FRAME_BYTES:
                self._first_part = packet
        elif packet.is_keyframe:
            self._is_intact = True
        return frames if self._is_intact else []
