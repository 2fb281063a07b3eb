"""Writes video files, without visible loss."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

import av
import numpy as np

from ...engines.errors import UnspeckleError
from .contract import ASSUMED_FPS, Origin, Picture
from .sound import Sound
from .video import VideoFile
from .video_encoder import Codec, VideoEncoder

_H264 = Codec("libx264", {"qp": "10", "preset": "veryfast"})
_MPEG2 = Codec("mpeg2video", {"qmin": "1", "qmax": "1", "b": "80M"}, whole_frames=True)
_CODECS = {
    ".mp4": _H264,
    ".m4v": _H264,
    ".mov": _H264,
    ".mkv": Codec("ffv1", {}),
    ".avi": Codec("ffv1", {}, whole_frames=True),
    ".mpeg": _MPEG2,
    ".mpg": _MPEG2,
    ".webm": Codec("libvpx-vp9", {"crf": "8", "b": "0", "deadline": "realtime", "cpu-used": "5"}),
    ".ts": _H264,
    ".wmv": Codec("wmv2", _MPEG2.options),
    ".gif": Codec("gif", {}),
}
_MUXERS = {".m4v": "mp4", ".mkv": "matroska", ".mpg": "mpeg", ".ts": "mpegts", ".wmv": "asf"}
_ROTATABLE = (".mp4", ".m4v", ".mov", ".mkv")
_COUNTS_MILLISECONDS = (".mkv", ".webm", ".wmv", ".avi")
_GIF_TICK_S = 0.01
_SHORTEST_GIF_TICKS = 2  # browsers show a frame with less for 100 ms


def _turned_back(picture: Picture, quarter_turns: int) -> Picture:
    aspect = 1 / picture.pixel_aspect if quarter_turns % 2 else picture.pixel_aspect
    return replace(picture, pixels=np.rot90(picture.pixels, -quarter_turns), pixel_aspect=aspect)


def _at_gif_pace(pictures: Iterator[Picture], origin: Origin) -> Iterator[Picture]:
    """Leaves out the frames that follow too soon for a GIF, so that the cine keeps its speed."""
    fps = origin.recording.fps or ASSUMED_FPS
    start_s = None
    free_tick = 0  # the first at which another frame may be shown
    left_out = 0
    for picture in pictures:
        start_s = picture.time_s if start_s is None else start_s
        tick = round((picture.time_s - start_s) / _GIF_TICK_S)
        if tick < free_tick - 1:  # a frame may be shown one tick late, which nobody sees
            left_out += 1
            continue
        tick = max(tick, free_tick)
        free_tick = tick + _SHORTEST_GIF_TICKS
        duration_s = max(picture.duration_s or 1 / fps, _SHORTEST_GIF_TICKS * _GIF_TICK_S)
        yield replace(picture, time_s=start_s + tick * _GIF_TICK_S, duration_s=duration_s)
    if left_out:
        origin.notes.append(f"a GIF shows at most 50 frames a second, so {left_out} of them were left out")


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording
    fps = source.fps or ASSUMED_FPS
    video = source if isinstance(source, VideoFile) else None
    if suffix in _COUNTS_MILLISECONDS and fps > 1000:
        cause = f"{source.path} has {fps:.0f} frames a second, and {suffix} counts time in milliseconds"
        raise UnspeckleError(cause, "write .mp4, or .mha, which is lossless")
    if suffix == ".gif":
        pictures = _at_gif_pace(pictures, origin)
    upright = next(pictures)  # which tells the video its rotation
    # Stored as the source was, with the same note to turn it.
    turns = round(video.rotation / 90) if video and suffix in _ROTATABLE else 0
    first = _turned_back(upright, turns)
    try:
        with av.open(f"file:{path}", "w", _MUXERS.get(suffix, suffix[1:])) as container, ExitStack() as stack:
            encoder = VideoEncoder(container, _CODECS[suffix], first, fps, origin.description)
            if turns:
                encoder.stream.set_display_rotation(90 * turns)
            sound = None
            if video:
                sound = Sound(stack.enter_context(video.opened()), container, video.start_s + first.time_s)
            for picture in chain([upright], pictures):
                time_s = picture.time_s - first.time_s
                encoder.add(replace(_turned_back(picture, turns), time_s=time_s))
                if sound:
                    sound.carry_until(time_s)
            encoder.finish()
            if sound:
                is_excerpt = bool(origin.frames)
                sound.finish(time_s + 1 / fps if is_excerpt else math.inf)
    except av.FFmpegError as error:
        remedy = "free some space" if isinstance(error, OSError) else "try .mkv, which takes any size"
        raise UnspeckleError(f"cannot write {source.path} as {suffix}: {error.strerror}; {remedy}") from error
