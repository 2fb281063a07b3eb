"""The base of the live sources that FFmpeg reads."""

import errno
from collections.abc import Iterator
from contextlib import closing
from threading import Event

import av
from av.container import InputContainer

from ..endpoints.addresses import redacted
from ..files.video_frames import LENIENT_METADATA
from .contract import Arrival
from .decoding import LiveDecoder
from .packets import Packet, PacketReader
from .reconnecting import ReconnectingSource, SourceLostError

OPEN_TIMEOUT_S = 5.0
READ_TIMEOUT_S = 1.5

_NO_PROBING = {"probesize": "32", "analyzeduration": "0", "fpsprobesize": "0"}  # it would read seconds of video first
_REMEDIES = {errno.EBUSY: "close the program that is using it", errno.EACCES: "add yourself to the video group"}


class FfmpegSource(ReconnectingSource):
    open_timeout_s = OPEN_TIMEOUT_S

    def __init__(self, location: str, demuxer: str, options: dict[str, str], remedy: str) -> None:
        self._location = location
        self._demuxer = demuxer
        self._options = _NO_PROBING | options
        self._remedy = remedy

    def connection(self, stop: Event) -> Iterator[Arrival]:
        return self.arrivals(stop, {})

    def arrivals(self, stop: Event, further_options: dict[str, str]) -> Iterator[Arrival]:
        """Of one connection."""
        timeouts_s = (self.open_timeout_s, READ_TIMEOUT_S)
        try:
            container = av.open(
                self._location,
                "r",
                self._demuxer,
                container_options=self._options | further_options,
                timeout=timeouts_s,
                **LENIENT_METADATA,
            )
            with container:
                yield from self._decoded(container, stop)
        except (av.FFmpegError, EOFError) as error:
            raise self.explained(error) from None  # not chained, as FFmpeg's error quotes the password

    def packets(self, container: InputContainer) -> Iterator[Packet]:
        """The video's packets as they come. It runs on the reader's thread."""
        return (packet for packet in container.demux(video=0) if packet.size)

    def _decoded(self, container: InputContainer, stop: Event) -> Iterator[Arrival]:
        if not container.streams.video:
            raise SourceLostError(f"{redacted(self._location)} has no video", self._remedy)
        decoder = LiveDecoder(container.streams.video[0].codec_context)
        with closing(PacketReader(self.packets(container))) as reader:
            while not stop.is_set():
                received, skipped = reader.take()
                yield from decoder.arrivals(received, skipped)

    def explained(self, error: av.FFmpegError | EOFError) -> SourceLostError:
        remedy = self._remedy
        if isinstance(error, av.error.ExitError):
            cause = "no answer"
        elif isinstance(error, av.FFmpegError):
            cause = str(error.strerror)
            remedy = _REMEDIES.get(error.errno or 0, remedy)
        else:
            cause = "the stream ended"
        return SourceLostError(f"cannot read {redacted(self._location)}: {cause}", remedy)
