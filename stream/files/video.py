"""Reads video files."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from ...engines.errors import UnspeckleError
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
from .frame_table import MENTION, with_table
from .video_colours import HDR_NAMES
from .video_damage import DamageWatch, OpenStartError
from .video_frames import ASPECT_TAG, BITS_TAG, FIELDS_TAG, LENIENT_METADATA, FrameReader, stated_bits
from .video_structure import check_structure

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


def _is_shown_before(packet: "av.Packet[Any]", other: "av.Packet[Any]") -> bool:
    return packet.pts is not None and other.pts is not None and packet.pts < other.pts


class VideoFile(Recording):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_finished = check_structure(path)
        with self.opened() as container:
            tracks = [each for each in container.streams.video if not each.disposition & Disposition.attached_pic]
            if not tracks and container.streams.audio:
                raise NotAScanError(f"{path} has sound and no video in it", "give a video, image or DICOM file")
            if not tracks:
                raise damaged(path, "it has no video in it")
            self._notes = [f"only the first of its {len(tracks)} video tracks was read"] if len(tracks) > 1 else []
            stream = container.streams.video[0]
            if not stream.codec_context:
                raise UnspeckleError(f"{path} is in a codec that FFmpeg does not have", CONVERT)
            if stream.codec_context.width:  # which a stream tells only with its first key frame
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
            if self._is_finished is not None:  # so it does begin as a video
                raise damaged(self.path, "its header cannot be read") from error
            raise UnreadableError(f"{self.path} is not in a format that unspeckle reads", CONVERT) from error
        with container:
            yield container

    def count_frames(self) -> int:
        with self.opened() as container, suppress(av.FFmpegError):
            packets = self._from_first_key_frame(container.demux(video=0))
            return sum(packet.size > 0 and not packet.is_discard for packet in packets)
        return super().count_frames()

    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._notes))

    def pictures(self) -> Iterator[Picture]:
        has_table = MENTION in self.provenance  # or else it was left behind by an earlier file of this name
        return with_table(self._pictures(), self.path) if has_table else self._pictures()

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
                if hdr := HDR_NAMES.get(frame.color_trc):
                    self._notes.append(f"it is HDR ({hdr}), and was made into ordinary video")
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
        if frame.time is not None:
            stated_s = frame.time - self.start_s
            if stated_s > 0 and stated_s >= previous_s:
                return stated_s
        return previous_s + 1 / (self.fps or ASSUMED_FPS)

    def _frames(self) -> Iterator[av.VideoFrame]:
        given = 0
        try:
            for frame in self._watched_frames(DamageWatch(self.path, has_open_start=False)):
                yield frame
                given += 1
        except OpenStartError:
            yield from islice(self._watched_frames(DamageWatch(self.path, has_open_start=True)), given, None)

    def _watched_frames(self, watch: DamageWatch) -> Iterator[av.VideoFrame]:
        with ExitStack() as stack:
            with watch.opening():
                container = stack.enter_context(self.opened())
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            stream.codec_context.options = watch.decoder_options
            # AVI has no times for showing, so the nth frame shown takes the time of the nth frame stored.
            stored_times: deque[int | None] = deque()
            try:
                for packet in self._from_first_key_frame(watch.packets(container, bool(self._is_finished))):
                    if container.format.name == "avi" and packet.size > 0:
                        stored_times.append(packet.dts)
                    for frame in watch.decoded(stream, packet):
                        if stored_times:
                            frame.pts = stored_times.popleft()
                        yield frame
            except (av.FFmpegError, ValueError) as error:
                raise damaged(self.path, getattr(error, "strerror", error)) from error
            lacks_trailer = container.format.name == "gif" and not self._is_finished
            if watch.ends_abruptly or lacks_trailer:
                self._notes.append("it has no proper end, so its recording may have been broken off")
            if watch.joins:
                self._notes.append(f"it is joined from {watch.joins + 1} parts, between which frames may be missing")

    def _from_first_key_frame(self, packets: Iterator["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
        """A stream may have been joined at any point. What refers to frames from before that cannot be decoded."""
        first = None
        left_out = 0
        for packet in packets:
            if first is None and packet.is_keyframe:
                first = packet
            if first is None or (left_out and _is_shown_before(packet, first)):
                left_out += packet.size > 0
            else:
                yield packet
        if left_out:
            self._notes.append(f"at least {left_out} frame(s) were left out, as it begins before its first key frame")
