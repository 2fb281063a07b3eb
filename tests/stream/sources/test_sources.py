import os
import signal
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import free_port, lacking, need_program, read_stats, refusal, succeed
from samples import difference, save_video, speckled

from unspeckle.stream.endpoints.addresses import redacted
from unspeckle.stream.sources.contract import Capture, Dropped
from unspeckle.stream.sources.ffmpeg import FfmpegSource
from unspeckle.stream.sources.interlace import Deinterlacer

ROOT = Path(__file__).parents[3]
ORANGE = (200, 100, 50)


@pytest.fixture
def rtsp_server(gstreamer, spawn):
    port = free_port()

    def serve(width=160):
        server = spawn(sys.executable, ROOT / "tests/support/rtsp_server.py", port, width)
        if server.stdout.readline() != "ready\n":
            lacking("gir1.2-gst-rtsp-server-1.0 is not installed")
        return server

    return serve, f"rtsp://sono:hunter2@127.0.0.1:{port}/scan"


def test_rtsp_survives_a_hang_and_a_return_at_another_size(rtsp_server, acquire):
    serve, url = rtsp_server
    server = serve()
    process, next_frame = acquire(url)
    assert difference(next_frame().pixels, ORANGE).max() <= 4
    server.send_signal(signal.SIGSTOP)  # like a pulled cable: the read just blocks
    assert "Lost the source" in (line := process.stdout.readline())
    assert "hunter2" not in line
    server.kill()
    server.wait()
    server = serve(width=320)
    next_frame(lambda frame: frame.pixels.shape == (120, 320, 3))
    server.send_signal(signal.SIGSTOP)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 0


def test_wrong_rtsp_urls_are_refused_without_their_password(rtsp_server):
    serve, url = rtsp_server
    lines = [refusal("live", url, "--to", "null")]
    serve()
    lines += [
        refusal("live", url.replace(*wrong), "--to", "null") for wrong in (("scan", "x"), ("hunter2", "hunter2@3"))
    ]
    for line, cause in zip(lines, ("refused", "404", "401"), strict=True):
        assert cause in line
        assert "hunter2" not in line


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), max_size=8))
def test_passwords_are_redacted(odd):
    for form in ("rtsp://me:SECRET{}SECRET@host/a", "http://host/a?auth=SECRET{}", "rtspsrc user-pw=SECRET{} ! x"):
        assert "SECRET" not in redacted(form.format(odd))


def test_a_device_read_slowly_gives_its_newest_frame(tmp_path):
    """A pipe of raw frames stands in for the device."""
    os.mkfifo(device := tmp_path / "device")
    written = threading.Event()

    def grab():
        with device.open("wb", buffering=0) as pipe:
            for level in range(1, 31):
                pipe.write(bytes([level]) * 320 * 240)
                time.sleep(0.01)
            time.sleep(0.3)
            written.set()

    threading.Thread(target=grab, daemon=True).start()
    source = FfmpegSource(str(device), "rawvideo", {"video_size": "320x240", "pixel_format": "gray"}, "")
    with closing(source.captures(threading.Event())) as arrivals:
        first = next(arrivals).pixels[0, 0]
        written.wait()
        assert next(arrivals) == Dropped("source_busy", 29 - first)
        newest = next(arrivals)
    assert isinstance(newest, Capture)
    assert newest.pixels[0, 0] == 30
    assert time.monotonic_ns() - newest.captured_ns > 0.25e9  # its age counts from its arrival


def test_interlacing_is_undone_and_still_text_kept():
    def tissue(seed):
        return cv2.resize(speckled(80, 200, seed), (200, 120))  # enlarged, as on a scanner's screen

    def screen(seed, interlaced):
        frame = tissue(seed)
        if interlaced:
            frame[1::2] = tissue(seed + 50)[1::2]
        frame[:30] = cv2.putText(np.zeros((30, 200), np.uint8), "Gain 56", (5, 20), 0, 0.5, 255)
        return frame

    deinterlace = Deinterlacer()
    assert np.array_equal(deinterlace(screen(0, False), "unknown"), screen(0, False))
    result = deinterlace(screen(1, True), "unknown")
    assert (
        difference(result, screen(1, False))[32:].mean()
        < 0.3 * difference(screen(1, True), screen(1, False))[32:].mean()
    )
    assert np.array_equal(result[:28], screen(1, False)[:28])
    assert np.array_equal(deinterlace(screen(1, True), "unknown"), result)


@pytest.mark.usefixtures("gstreamer")
@pytest.mark.parametrize(
    ("form", "expected"), [("RGB", ORANGE), ("I420", ORANGE), ("GRAY8", 255), ("GRAY16_LE", 65535)]
)
def test_gstreamer_frames_with_padded_rows(acquire, form, expected):
    colour = "0xffc86432" if expected == ORANGE else "0xffffffff"
    source = (
        f"videotestsrc pattern=solid-color foreground-color={colour} ! video/x-raw,format={form},width=161,height=50"
    )
    pixels = acquire(f"gst:{source}")[1]().pixels
    assert pixels.shape[:2] == (50, 161)
    assert difference(pixels, expected).max() <= (0 if form == "RGB" else 0.09 * np.max(expected))
    assert np.ptp(pixels, axis=(0, 1)).max() <= 1


@pytest.mark.usefixtures("gstreamer")
def test_a_gstreamer_file_is_played_to_its_end(tmp_path):
    clip = save_video(tmp_path / "clip.mp4", [speckled(seed=seed) for seed in range(10)] * 5)
    succeed(
        "live",
        f"gst:filesrc location={clip} ! decodebin",
        "--to",
        "null",
        "--engine",
        "none",
        "--stats",
        tmp_path / "stats.json",
    )
    assert read_stats(tmp_path / "stats.json")["shown"] > 0


@pytest.mark.usefixtures("gstreamer")
def test_rtp_out_and_in_over_loopback(start, acquire):
    port = free_port()
    caps = "application/x-rtp,media=video,encoding-name=JPEG,payload=26,clock-rate=90000"
    _, next_frame = acquire(f"gst:udpsrc address=127.0.0.1 port={port} caps={caps} ! rtpjpegdepay ! jpegdec")
    start(
        "live",
        "--no-fallback",
        "--strength=1",
        "--fps=10",
        "--to",
        f"gst:video/x-raw,format=I420 ! jpegenc ! rtpjpegpay ! udpsink host=127.0.0.1 port={port}",
    )
    liver = next_frame().pixels[280:320, 230:290, 1].astype(float)
    assert liver.mean() > 60
    assert np.abs(np.diff(liver, axis=0)).mean() < 3  # about 11 with the speckle


@pytest.mark.usefixtures("gstreamer")
def test_a_gstreamer_network_source_reconnects(spawn, acquire):
    port, launch = free_port(), need_program("gst-launch-1.0")

    def serve(width):
        stream = (
            f"videotestsrc is-live=true ! video/x-raw,width={width},height=48 ! jpegenc ! tcpserversink host=127.0.0.1"
        )
        server = spawn(launch, *stream.split(), f"port={port}")
        next(line for line in server.stdout if "PLAYING" in line)
        return server

    server = serve(64)
    _, next_frame = acquire(f"gst:tcpclientsrc host=127.0.0.1 port={port} ! jpegparse ! jpegdec")
    next_frame()
    server.kill()
    server.wait()
    serve(96)
    next_frame(lambda frame: frame.pixels.shape[1] == 96)


@pytest.mark.usefixtures("gstreamer")
@pytest.mark.parametrize("pipeline", ["nonesuch", "audiotestsrc", "filesrc location=/nonesuch ! decodebin", "! !"])
def test_bad_pipelines(pipeline):
    assert "gst-launch-1.0" in refusal("live", f"gst:{pipeline}", "--to", "null")


def test_missing_gstreamer(tmp_path):
    (tmp_path / "gi.py").write_text("raise ImportError")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    assert "apt-get install" in refusal("acquire", "gst:videotestsrc", env=os.environ | {"PYTHONPATH": path})


def test_the_vendor_sdk_example(spawn, address, tmp_path):
    spawn(sys.executable, ROOT / "examples/vendor_sdk.py", address())
    succeed("live", address(), "--to", "null", "--no-fallback", "--seconds", 2, "--stats", tmp_path / "stats.json")
    assert read_stats(tmp_path / "stats.json")["engines"]["prssd"] > 0


def test_the_cpp_publisher_example(spawn, address, acquire, tmp_path):
    if not Path("/usr/include/zmq.h").exists():
        lacking("libzmq3-dev is not installed")
    source = ROOT / "examples/publisher.cpp"
    assert spawn(need_program("g++"), source, "-lzmq", "-o", tmp_path / "publisher").wait() == 0
    spawn(tmp_path / "publisher", address())
    frame = acquire(address())[1](lambda frame: frame.facts.tally.captured > 5)
    assert (frame.pixels.shape, frame.pixels.min(), frame.pixels.max()) == ((240, 320), 100, 149)
    assert frame.facts.tally.malformed == 0


PLUGIN = """
import time
import numpy as np
from unspeckle.stream.sinks.contract import Sink
from unspeckle.stream.sources.contract import Capture

class Probe:
    def __init__(self, name, playback):
        self.frame = np.full((8, 8), int(name.partition(":")[2]), np.uint8)
    def preview(self):
        return self.frame
    def captures(self, stop):
        yield Capture(self.frame, time.monotonic_ns())

class Printer(Sink):
    def show(self, frame):
        print("level", frame.pixels[0, 0])
"""


def test_plug_ins_register_through_entry_points(tmp_path):
    (tmp_path / "acme.py").write_text(PLUGIN)
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[unspeckle.sources]\nacme = acme:Probe\n[unspeckle.sinks]\nprinter = acme:Printer"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    assert "level 77" in succeed(
        "live", "acme:77", "--to", "printer", "--budget-ms", 5000, env=os.environ | {"PYTHONPATH": path}
    )
