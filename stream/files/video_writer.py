"""Writes video files, without visible loss."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import av

from ...engines.atomic import atomic_path
from ...engines.errors import UnspeckleError
from .contract import ASSUMED_FPS, Picture, Recording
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
    ".gif": Codec("gif", {}),
}


def write_video(path: Path, pictures: Iterable[Picture], source: Recording) -> None:
    pictures = iter(pictures)
    first = next(pictures)
    with atomic_path(path) as partial:
        try:
            with av.open(f"file:{partial}", "w") as container:
                encoder = VideoEncoder(container, _CODECS[path.suffix.lower()], first.pixels, source.fps or ASSUMED_FPS)
                if isinstance(source, VideoFile) and source.pixel_aspect:
                    encoder.stream.codec_context.sample_aspect_ratio = source.pixel_aspect
                for picture in chain([first], pictures):
                    encoder.add(picture.pixels, picture.time_s)
                encoder.finish()
        except av.FFmpegError as error:
            raise UnspeckleError(f"cannot write {path}: {error.strerror}; free some space or try .mkv") from error
