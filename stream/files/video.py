"""Reads video files."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
from av.container import InputContainer

from ...engines.pixels.arrays import check_size
from .contract import (
    ASSUMED_FPS,
    CONVERT,
    Fields,
    NotAScanError,
    Picture,
    Recording,
    UnreadableError,
    aspect_of,
    damaged,
)
from .frame_table import with_table
from .video_damage import DamageWatch
from .video_frames import ASPECT_TAG, BITS_TAG, FIELDS_TAG, LENIENT_METADATA, FrameReader, stated_bits

# FFmpeg also opens playlists, which would fetch other files and URLs, and renders text files as video.
_CONTAINERS = {  # so only these are allowed, each with its usual suffix
    "mov": ".mp4",
    "avi": ".avi",
    "matroska": ".mkv",
    "mpeg": ".mpeg",
    "mpegvideo": ".mpeg",
    "gif": ".gif",
    "mpegts": ".ts",
    "asf": ".wmv",
    "h264": ".ts",
    "hevc": ".ts",
}
_TAGGED_FIELDS: dict[str, Fields] = {"interlaced": "interlaced", "unknown": "unknown"}


def _stated_aspect(stream: av.VideoStream) -> float:
    if tagged := re.fullmatch(r"(\d{1,6})(?:/(\d{1,6}))?", stream.metadata.get(ASPECT_TAG, "")):
        return aspect_of(int(tagged[1]), int(tagged[2] or 1))
    return aspect_of(float(stream.sample_aspect_ratio or 1), 1)


def _tagged_bits(stream: av.VideoStream) -> int | None:
    tag = stream.metadata.get(BITS_TAG)
    return next((bits for bits in range(8, 17) if tag == str(bits)), None)


class VideoFile(Recording):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self.opened() as container:
            if not container.streams.video:
                raise NotAScanError(f"{path} has no video in it", "give a video, image or DICOM file")
            stream = container.streams.video[0]
            if not stream.codec_context or not stream.codec_context.width:
                raise damaged(path, "its video cannot be decoded")
            check_size(stream.codec_context.width, stream.codec_context.height, path)
            rate = stream.average_rate or stream.guessed_rate
            self.fps = float(rate) if rate else None
            self.frame_count = stream.frames or None
            self.suffix = _CONTAINERS.get(container.format.name.partition(",")[0], ".mp4")
            self._pixel_aspect = _stated_aspect(stream)
            self._fields = _TAGGED_FIELDS.get(stream.metadata.get(FIELDS_TAG, ""), "progressive")
            self._bits = _tagged_bits(stream)
            self.provenance = container.metadata.get("comment") or container.metadata.get("COMMENT", "")
        self.rotation = 0  # these two are known once the first frame is read
        self.start_s = 0.0

    @contextmanager
    def opened(self) -> Iterator[InputContainer]:
        try:
            container = av.open(
                f"file:{self.path}",
                container_options={"format_whitelist": ",".join(_CONTAINERS)},
                **LENIENT_METADATA,
            )
        except av.FFmpegError as error:
            raise UnreadableError(f"{self.path} is not in a format that unspeckle reads", CONVERT) from error
        with container:
            yield container

    def count_frames(self) -> int:
        with self.opened() as container, suppress(av.FFmpegError):
            return sum(packet.size > 0 and not packet.is_discard for packet in container.demux(video=0))
        return super().count_frames()

    def pictures(self) -> Iterator[Picture]:
        return with_table(self._pictures(), self.path)

    def _pictures(self) -> Iterator[Picture]:
        reader = FrameReader()
        time_s = None
        for frame in self._frames():
            check_size(frame.width, frame.height, self.path)
            if frame.is_corrupt:
                raise damaged(self.path, "a frame is corrupt")
            pixels = reader.pixels(frame)
            if time_s is None:
                self.rotation = 0 if reader.mirrored else frame.rotation
                self.start_s = frame.time or 0.0
                time_s = 0.0
            else:
                time_s = self._time_of(frame, previous_s=time_s)
            is_interlaced = frame.interlaced_frame and not reader.transposed  # turned, its fields are no longer rows
            yield Picture(
                pixels,
                time_s,
                bits=self._bits or stated_bits(frame),
                duration_s=float((frame.duration or 0) * (frame.time_base or 0)),
                pixel_aspect=1 / self._pixel_aspect if reader.transposed else self._pixel_aspect,
                fields="interlaced" if is_interlaced else self._fields,
            )
        if time_s is None:
            raise damaged(self.path, "it has no frames")

    def _time_of(self, frame: av.VideoFrame, previous_s: float) -> float:
        """A frame whose own time is missing or out of order follows the previous one at the usual rate."""
        if frame.pts is not None:
            stated_s = frame.time - self.start_s
            if stated_s > 0 and stated_s >= previous_s:
                return stated_s
        return previous_s + 1 / (self.fps or ASSUMED_FPS)

    def _frames(self) -> Iterator[av.VideoFrame]:
        with ExitStack() as stack:
            watch = DamageWatch()
            with watch.opening():
                container = stack.enter_context(self.opened())
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            # By default a decoder hides damage by inventing pixels from neighbours and earlier frames.
            stream.codec_context.options = {"err_detect": "explode+crccheck"}
            # AVI has no times for showing, so the nth frame shown takes the time of the nth frame stored.
            stored_times: deque[int | None] = deque()
            try:
                for packet in watch.packets(container, self.fps or ASSUMED_FPS):
                    if packet.stream is not stream:
                        continue
                    if container.format.name == "avi" and packet.size > 0:
                        stored_times.append(packet.dts)
                    for frame in watch.decoded(stream, packet):
                        if stored_times:
                            frame.pts = stored_times.popleft()
                        yield frame
            except (av.FFmpegError, ValueError) as error:
                raise damaged(self.path, getattr(error, "strerror", error)) from error
