"""Against a small encoder on loopback that refuses TCP, and whose datagrams can be lost."""

import re
import socket
import struct
import threading
from contextlib import closing, contextmanager, suppress
from fractions import Fraction

import av
import numpy as np
import pytest
from samples import difference, speckled

from unspeckle import UnspeckleError
from unspeckle.stream.sources import open_source
from unspeckle.stream.sources.contract import Capture, Dropped, Playback

FRAMES = [np.roll(speckled(48, 64), 3 * index, 1) for index in range(10)]
DESCRIPTION = "v=0\r\ns=scan\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:v\r\n"


def send(sender, port, stop, mishap):
    """`FRAMES` again and again, each pass from a key frame. `mishap` gets each frame's datagrams."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 64, 48, "yuv420p", Fraction(1, 50)
    encoder.options = {"tune": "zerolatency", "qp": "5", "x264-params": "keyint=10:scenecut=0:slice-max-size=1200"}
    index = number = 0
    while not stop.wait(0.02):
        frame = av.VideoFrame.from_ndarray(np.dstack([FRAMES[index % 10]] * 3), "rgb24").reformat(format="yuv420p")
        frame.pts = index
        units = re.split(b"\0?\0\0\1", b"".join(map(bytes, encoder.encode(frame))))[1:]
        datagrams = [struct.pack(">BBHII", 128, 96, (number := number + 1), 1800 * index, 1) + unit for unit in units]
        for datagram in mishap(index, datagrams):
            sender.sendto(datagram, ("127.0.0.1", port))
        index += 1


@contextmanager
def encoder(refusal, mishap=lambda index, datagrams: datagrams, takes_udp=True):
    """Gives its URL. Without a `refusal`, it hangs up on a client that asks for TCP."""
    stop = threading.Event()
    senders = []

    def answer(link):
        while request := link.recv(4096).decode():
            status, fields, body = "200 OK", "", DESCRIPTION if request.startswith("DESCRIBE") else ""
            if request.startswith("SETUP"):
                ports = re.search(r"client_port=(\d+)-\d+", request)
                if ports and takes_udp:
                    own = sender.getsockname()[1]
                    fields = f"Transport: RTP/AVP;unicast;{ports[0]};server_port={own}-{own}\r\n"
                elif refusal:
                    status = refusal
                else:
                    return
            elif request.startswith("PLAY"):
                senders.append(threading.Thread(target=send, args=(sender, int(ports[1]), stop, mishap)))
                senders[-1].start()
            fields += re.search(r"CSeq: *\d+\r\n", request)[0]
            link.sendall(
                f"RTSP/1.0 {status}\r\n{fields}Session: 1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )

    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as link:
                    answer(link)

    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.bind(("127.0.0.1", 0))
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"rtsp://127.0.0.1:{listener.getsockname()[1]}/scan"
        finally:
            stop.set()
            for each in senders:
                each.join()
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def arrivals_of(url):
    return closing(open_source(url, Playback()).captures(threading.Event()))


def is_true_frame(capture):
    return min(difference(capture.pixels, frame).max() for frame in FRAMES) <= 6


@pytest.mark.parametrize("refusal", ["461 Unsupported Transport", "400 Bad Request", "501 Not Implemented", None])
def test_an_encoder_that_refuses_tcp_is_played(refusal):
    with encoder(refusal) as url, arrivals_of(url) as arrivals:
        assert is_true_frame(next(each for each in arrivals if isinstance(each, Capture)))


def test_one_that_refuses_udp_too_is_told_apart_from_a_wrong_password():
    with encoder("461 Unsupported Transport", takes_udp=False) as url, arrivals_of(url) as arrivals:  # noqa: SIM117
        with pytest.raises(UnspeckleError, match="transport to TCP or unicast UDP"):
            next(arrivals)


@pytest.mark.parametrize("kept", [slice(0), slice(1, None), slice(-1)], ids=["whole frame", "start", "end"])
def test_no_frame_is_built_on_a_lost_one(kept):
    def lose(index, datagrams):
        return datagrams[kept] if index % 30 in (14, 20) else datagrams

    with encoder("461 Unsupported Transport", lose) as url, arrivals_of(url) as arrivals:
        has_lost = False
        for arrival in arrivals:
            has_lost = has_lost or arrival == Dropped("corrupt")
            if isinstance(arrival, Capture):
                assert is_true_frame(arrival)
                if has_lost and (arrival.source_time_s or 0) > 0.6:
                    break
