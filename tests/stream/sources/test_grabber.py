"""FFmpeg's real V4L2 reader, against the driver in v4l2_device.c."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from running import eventually, lacking, need_program, refusal
from samples import difference

DEVICE = "/dev/video77"
HEIGHT = 48


def picture(width):
    return np.tile(np.linspace(40, 200, width).astype(np.uint8), (HEIGHT, 1))


def as_yuyv(grey):
    luma = np.rint(16 + grey * (219 / 255)).astype(np.uint8)
    return np.dstack([luma, np.full_like(luma, 128)]).tobytes()


def as_jpeg(grey):
    return cv2.imencode(".jpg", grey)[1].tobytes()


def as_h264(grey):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = grey.shape
    encoder.pix_fmt = "yuv420p"
    encoder.options = {"tune": "zerolatency", "qp": "1"}
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(grey, "gray").reformat(format="yuv420p"))
    return bytes(packet)


ENCODERS = {"GREY": np.ndarray.tobytes, "YUYV": as_yuyv, "MJPG": as_jpeg, "H264": as_h264}


class Grabber:
    def __init__(self, driver, folder):
        self._signal, self._log = folder / "signal", folder / "log"
        self._log.touch()
        settings = {"LD_PRELOAD": driver, "GRABBER_SIGNAL": self._signal, "GRABBER_LOG": self._log}
        self.environment = os.environ | {name: str(path) for name, path in settings.items()}

    def connect(self, fourcc, width, *, has_signal=True):
        frame = ENCODERS[fourcc](picture(width)) if has_signal else b""
        fresh = self._signal.with_suffix(".new")
        fresh.write_bytes(f"{fourcc} {width} {HEIGHT}\n".encode() + frame)
        fresh.replace(self._signal)

    def unplug(self):
        self._signal.unlink()

    def times_opened(self):
        return len(self._log.read_text().splitlines())


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    if sys.platform != "linux":
        lacking("V4L2 is part of Linux")
    library = tmp_path_factory.mktemp("v4l2") / "v4l2_device.so"
    source = Path(__file__).with_name("v4l2_device.c")
    subprocess.run([need_program("gcc"), "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@pytest.fixture
def grabber(driver, tmp_path):
    return Grabber(driver, tmp_path)


def wait_for_picture(next_frame, width):
    """With the driver's time on it, which FFmpeg's parser gives to all but the first frame of H.264."""
    frame = next_frame(lambda frame: frame.pixels.shape[1] == width and frame.facts.source_time_s is not None)
    assert difference(frame.pixels, picture(width)).max() <= 2


def wait_for_line(process, words):
    line = next((line for line in process.stdout if words in line), None)
    assert line, process.stderr.read()
    return line


def test_a_grabber_can_be_unplugged_again_and_again(grabber, acquire):
    grabber.connect("YUYV", 64)
    process, next_frame = acquire(DEVICE, env=grabber.environment)
    wait_for_picture(next_frame, 64)
    for number, fourcc in enumerate([*ENCODERS, "YUYV"]):
        grabber.unplug()
        assert "No such device" in wait_for_line(process, "Lost the source")
        width = 80 + 16 * number
        grabber.connect(fourcc, width)
        wait_for_picture(next_frame, width)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0


def test_a_grabber_that_goes_silent_is_opened_again(grabber, acquire):
    grabber.connect("YUYV", 64)
    process, next_frame = acquire(DEVICE, env=grabber.environment)
    wait_for_picture(next_frame, 64)
    grabber.connect("YUYV", 96)  # the scanner has changed its screen's size
    wait_for_picture(next_frame, 96)
    assert "no signal" in wait_for_line(process, "Lost the source")


def test_a_grabber_may_be_started_before_its_scanner(grabber, acquire):
    grabber.connect("MJPG", 64, has_signal=False)
    _, next_frame = acquire(DEVICE, env=grabber.environment)
    eventually(grabber.times_opened)
    grabber.connect("MJPG", 96)
    wait_for_picture(next_frame, 96)


def test_an_absent_grabber_is_refused(grabber):
    line = refusal("acquire", f"{DEVICE}?video_size=640x480", env=grabber.environment)
    assert "No such file" in line
    assert "v4l2-ctl" in line


def test_a_grabber_that_is_in_use_is_refused(grabber):
    grabber.connect("YUYV", 64)
    assert "busy; close the program" in refusal("acquire", DEVICE, env=grabber.environment | {"GRABBER_BUSY": "1"})
