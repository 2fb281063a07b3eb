"""An RTSP stream: over TCP, which loses nothing, or over UDP from an encoder that offers no other way."""

import errno
import logging
from collections.abc import Iterator
from threading import Event

import av
from av.container import InputContainer

from ..endpoints.addresses import host_and_port
from ..files.ffmpeg_log import listening
from .contract import Arrival, Playback
from .ffmpeg import FfmpegSource
from .packets import Packet
from .reconnecting import SourceLostError

log = logging.getLogger(__name__)

DEFAULT_PORT = 554

_OVER_TCP = {"rtsp_transport": "tcp", "max_delay": "0"}
_OVER_UDP = {
    "rtsp_transport": "udp",
    "rtsp_flags": "filter_src",  # so that datagrams from any other host are ignored
    "max_delay": "10000",  # microseconds to wait for a late packet. With none, FFmpeg would not notice a lost one.
    "buffer_size": str(4 << 20),  # a key frame comes as one burst
}
_LOSS = "RTP: missed"
_PACKETS_TOUCHED_BY_LOSS = 2  # FFmpeg's parser holds one frame back, so the gap is in this packet or the next
# Encoders refuse TCP in many ways besides the standard's status 461, so it is the other causes that are listed.
_NOT_THE_TRANSPORT = (
    av.error.ExitError,
    av.error.HTTPUnauthorizedError,
    av.error.HTTPForbiddenError,
    av.error.HTTPNotFoundError,
)
_UNREACHABLE = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ETIMEDOUT)


class TransportError(SourceLostError):
    """The server may well play the stream over another transport."""


class RtspSource(FfmpegSource):
    def __init__(self, name: str, playback: Playback) -> None:
        host_and_port(name, DEFAULT_PORT)  # refuses a malformed address
        remedy = "check the URL, the password, and that the server is running"
        super().__init__(name, "rtsp", {"allowed_media_types": "video"}, remedy)
        self._has_told_of_udp = False

    def connection(self, stop: Event) -> Iterator[Arrival]:
        has_played = False
        try:
            for arrival in self.arrivals(stop, _OVER_TCP):
                has_played = True
                yield arrival
        except TransportError:
            if has_played:
                raise
            yield from self._over_udp(stop)

    def _over_udp(self, stop: Event) -> Iterator[Arrival]:
        try:
            for arrival in self.arrivals(stop, _OVER_UDP):
                if not self._has_told_of_udp:
                    log.info("The RTSP server does not send over TCP, so the stream comes over UDP")
                    self._has_told_of_udp = True
                yield arrival
        except SourceLostError as error:
            remedy = (
                "check the URL, set the encoder's transport to TCP or unicast UDP, and let UDP through the firewall"
            )
            raise SourceLostError(f"{error.cause}, over UDP after TCP had failed", remedy) from None

    def packets(self, container: InputContainer) -> Iterator[Packet]:
        """Marks the losses. A decoder does not notice each one, and would build the next frames on the wrong frame."""
        packets = super().packets(container)
        to_mark = 0
        while True:
            with listening() as complaints:
                packet = next(packets, None)
            if packet is None:
                return
            if any(each.message.startswith(_LOSS) for each in complaints):
                to_mark = _PACKETS_TOUCHED_BY_LOSS
            if to_mark:
                packet.is_corrupt = True
                to_mark -= 1
            yield packet

    def explained(self, error: av.FFmpegError | EOFError) -> SourceLostError:
        lost = super().explained(error)
        if isinstance(error, _NOT_THE_TRANSPORT) or getattr(error, "errno", None) in _UNREACHABLE:
            return lost
        return TransportError(lost.cause, self._remedy)
