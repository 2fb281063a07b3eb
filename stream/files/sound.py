"""Carries a video's sound, such as Doppler audio or a commentary, into its despeckled copy."""

import math
from typing import Any

import av
from av.container import InputContainer, OutputContainer

_LEAD_S = 0.15  # decoders need a little sound from before the start
_SAMPLES_PER_S = 48_000


def _can_copy(stream: av.AudioStream, source: InputContainer, output: OutputContainer) -> bool:
    if output.format.name in source.format.name.split(","):
        return True
    if output.format.name == "mpeg":  # whose muxer accepts any codec by name and then refuses most
        return False
    return stream.codec_context.name in output.supported_codecs


class Sound:
    """Tracks are copied as they are, or encoded anew where the container does not take their codec."""

    def __init__(self, source: InputContainer, output: OutputContainer, start_s: float) -> None:
        self._output = output
        self._start_s = start_s
        takes_sound = output.default_audio_codec != "none"
        streams = [stream for stream in source.streams.audio if takes_sound and stream.codec_context]
        self._tracks: dict[int, tuple[Any, bool]] = {}  # by source index: the new stream, and if it is a copy
        for stream in streams:
            if _can_copy(stream, source, output):
                self._tracks[stream.index] = output.add_stream_from_template(stream), True
            else:
                codec = "libopus" if output.format.name == "webm" else output.default_audio_codec
                self._tracks[stream.index] = output.add_stream(codec, _SAMPLES_PER_S), False
        self._packets = source.demux(*streams) if streams else iter(())
        self._reached_s = -math.inf
        self._previous_dts: dict[int, int] = {}  # by source index

    def carry_until(self, time_s: float) -> None:
        """In step with the pictures, or the muxer would hold one of the two in memory."""
        while self._reached_s < time_s and (packet := next(self._packets, None)) is not None:
            if packet.pts is None or packet.dts is None or not packet.time_base:
                continue
            shift = round(self._start_s / packet.time_base)
            previous = self._previous_dts.get(packet.stream_index)
            if previous is not None and packet.dts - shift <= previous:  # the clock starts again where files are joined
                shift = packet.dts - previous - (packet.duration or 1)
            packet.pts -= shift
            packet.dts -= shift
            self._previous_dts[packet.stream_index] = packet.dts
            self._reached_s = float(packet.pts * packet.time_base)
            if self._reached_s < -_LEAD_S:  # of frames that are left out
                continue
            track, copied = self._tracks[packet.stream_index]
            if copied:
                packet.stream = track
                self._output.mux(packet)
            else:
                for block in packet.decode():
                    assert isinstance(block, av.AudioFrame)
                    self._output.mux(track.encode(block))

    def finish(self, end_s: float) -> None:
        self.carry_until(end_s)
        for track, copied in self._tracks.values():
            if not copied:
                self._output.mux(track.encode(None))
