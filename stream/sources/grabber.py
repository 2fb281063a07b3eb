"""A V4L2 frame grabber."""

import time
from collections.abc import Iterator
from urllib.parse import parse_qsl

from av.container import Flags, InputContainer

from .contract import Playback
from .ffmpeg import OPEN_TIMEOUT_S, READ_TIMEOUT_S, FfmpegSource
from .packets import Packet, copy_with
from .reconnecting import NoSignalError

POLL_EVERY_S = 0.001


class GrabberSource(FfmpegSource):
    """/dev/video0, or with FFmpeg's V4L2 options: /dev/video0?video_size=1920x1080&input_format=mjpeg.

    FFmpeg's timeouts cannot end a wait inside the driver, so we open the device without blocking and keep the time
    ourselves. FFmpeg does not give out the file descriptor, which leaves polling as the only way to wait.
    """

    open_timeout_s = 0.0  # it limits only FFmpeg's probing, which would spin until a frame came and tell us nothing new

    def __init__(self, name: str, playback: Playback) -> None:
        device, _, query = name.partition("?")
        options = dict(parse_qsl(query))
        options["fflags"] = options.get("fflags", "") + f"+{Flags.non_block.value}"  # it has no name as an option
        super().__init__(device, "v4l2", options, "check the cable and `v4l2-ctl --list-devices`")

    def packets(self, container: InputContainer) -> Iterator[Packet]:
        deadline = time.monotonic() + OPEN_TIMEOUT_S  # a grabber may need seconds to lock on to its signal
        while True:
            packet = _copy_of_next_frame(container)
            if packet is not None:
                yield packet
                deadline = time.monotonic() + READ_TIMEOUT_S
            elif time.monotonic() > deadline:
                raise NoSignalError(f"{self._location} has no signal")
            else:
                time.sleep(POLL_EVERY_S)


def _copy_of_next_frame(container: InputContainer) -> "Packet | None":
    """None if the driver has no frame yet, or only one that it lost.

    FFmpeg's packet points into the driver's buffer, and gives that back through the container when it is freed.
    After the container has closed, that would write to freed memory, so no such packet may leave this function.
    """
    try:
        packet = next(container.demux(video=0))
    except BlockingIOError:
        return None
    return copy_with(packet, memoryview(packet)) if packet.size else None
