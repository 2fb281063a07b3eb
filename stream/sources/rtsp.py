"""An RTSP stream, over TCP."""

from ..endpoints.addresses import host_and_port
from .contract import Playback
from .ffmpeg import FfmpegSource

DEFAULT_PORT = 554


class RtspSource(FfmpegSource):
    def __init__(self, name: str, playback: Playback) -> None:
        host_and_port(name, DEFAULT_PORT)  # refuses a malformed address
        options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "max_delay": "0"}
        super().__init__(name, "rtsp", options, "check the URL, the password, and that the server is running")
