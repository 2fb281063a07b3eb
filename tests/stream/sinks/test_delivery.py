"""No raw frame passes as filtered, and no sink's trouble ends the picture."""

import csv
import os
import resource
import signal
import time

import av
import numpy as np
import pytest
from running import eventually, read_stats, run, succeed
from samples import frames_of, save_slow_network, speckled
from watching import stage

from unspeckle.stream.frame import Facts, FilterStatus, Frame, Tally
from unspeckle.stream.sinks.marking import Marker

SCREENS = np.pad([speckled(seed=seed) for seed in range(12)], ((0, 0), (0, 40), (30, 0)))


def rows_of(video):
    with open(f"{video}.frames.csv", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def clip(tmp_path):
    np.save(tmp_path / "clip.npy", SCREENS)
    return tmp_path / "clip.npy"


@pytest.mark.parametrize(("pixels", "bits"), [(SCREENS[0], None), (np.dstack([np.uint16(SCREENS[0]) << 4] * 3), 12)])
def test_the_label_is_bright_and_clear_of_the_tissue(pixels, bits):
    def marked(status):
        return Marker().marked(Frame(pixels, Facts(Tally(1, 1), 0, filter_status=status, used_bits=bits))).pixels

    assert np.array_equal(marked(None)[:96], pixels[:96])
    assert 0.8 < marked(None)[96:].max() / 2 ** (bits or 8) < 1
    assert np.array_equal(marked(None), marked(FilterStatus("none", 1, "none", is_left_unfiltered=True)))
    assert marked(FilterStatus("prssd", 1, "openvino")) is pixels


@pytest.mark.parametrize("banners", ["--banners", "--no-banners"])
def test_frames_that_the_governor_passes_on_are_marked_listed_and_counted(clip, tmp_path, banners):
    said = succeed("live", clip, "--budget-ms", 0.01, "--to", "out.mkv", banners, cwd=tmp_path)
    frames, rows = frames_of(tmp_path / "out.mkv"), rows_of(tmp_path / "out.mkv")
    assert f"({len(frames)} unfiltered)" in said
    for frame, row in zip(frames, rows, strict=True):
        assert (row["engine"], float(row["share_filtered"])) == ("none", 0)
        assert np.array_equal(frame[:96], SCREENS[int(row["source_frame"])][:96])
        assert frame[96:].any() == (banners == "--banners")


def test_the_tables_pair_a_recording_with_the_raw_one(tmp_path):
    slow = save_slow_network(tmp_path / "slow.onnx", 2, 64)  # so that frames are dropped
    options = ("--engine", slow, "--no-fallback", "--strength", 0.5, "--seconds", 1.5, "--fps", 60)
    said = succeed(
        "live", "phantom:320x240", *options, "--to", "out.mp4", "--to", "out.mkv", "--record", "raw.mkv", cwd=tmp_path
    )
    raw, raw_rows, rows = frames_of(tmp_path / "raw.mkv"), rows_of(tmp_path / "raw.mkv"), rows_of(tmp_path / "out.mkv")
    assert rows == rows_of(tmp_path / "out.mp4")
    assert f"({len(rows)} by slow.onnx, 0 unfiltered)" in said
    assert len(raw) == len(raw_rows) > len(rows)
    with av.open(tmp_path / "out.mkv") as container:
        assert "engine slow.onnx, weights sha256" in container.metadata["COMMENT"]
        for index, (frame, row) in enumerate(zip(container.decode(video=0), rows, strict=True)):
            source = int(row["source_frame"])
            assert (int(row["frame"]), row["strength"], row["time_s"]) == (index, "0.5", raw_rows[source]["time_s"])
            assert frame.time == pytest.approx(float(row["time_s"]), abs=1e-3)
            assert 0.2 < float(row["share_filtered"]) < 0.9
            assert min(range(len(raw)), key=lambda at: abs(np.int16(raw[at]) - frame.to_ndarray()).sum()) == source


def test_a_full_disk_stops_only_the_recordings(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2)

    outputs = ("--to", "out.mkv", "--to", "null", "--record", "raw.mkv", "--stats", "stats.json")
    done = run("live", "phantom:320x240", "--engine", "none", "--seconds", 3, *outputs, cwd=tmp_path, preexec_fn=limit)
    stats = read_stats(tmp_path / "stats.json")
    assert (done.returncode, len(done.stderr.splitlines()), stats["restarts"]) == (2, 1, 0)
    assert stats["captured"] > 80
    assert sorted(cause.split(":")[0] for cause in stats["failures"]) == [
        "cannot record to out.mkv",
        "cannot record to raw.mkv",
    ]
    assert 0 < len(frames_of(tmp_path / "raw.mkv")) < 40


@pytest.mark.usefixtures("gstreamer")
def test_a_slow_gstreamer_sink_finishes_its_file(clip, tmp_path):
    slow = "queue max-size-time=0 ! identity sleep-time=250000 ! jpegenc ! qtmux ! filesink location=out.mov"
    succeed("live", clip, "--engine", "none", "--fps", 10, "--to", f"gst:{slow}", cwd=tmp_path)
    assert len(frames_of(tmp_path / "out.mov")) > 6


@pytest.mark.usefixtures("gstreamer")
def test_a_stuck_one_is_given_up(clip, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    done = run("live", clip, "--engine", "none", "--fps", 10, "--to", "gst:filesink location=pipe", cwd=tmp_path)
    os.close(reader)
    assert (done.returncode, "had not finished" in done.stderr) == (2, True)


@pytest.fixture
def live(start, tmp_path):
    """It has recorded a second or so."""
    live = start(
        "live", "phantom:320x240", "--engine", "none", "--to", "out.mkv", "--stats", "stats.json", cwd=tmp_path
    )
    table = tmp_path / "out.mkv.frames.csv"
    eventually(lambda: table.exists() and table.read_text().count("\n") > 30)  # a file that grows cannot be parsed
    return live


def test_ctrl_c_waits_for_a_display_that_is_held_up(live, tmp_path):
    display = stage(live, "display")
    display.suspend()
    live.send_signal(signal.SIGINT)
    time.sleep(2)
    display.resume()
    assert live.wait(30) == 0
    assert len(frames_of(tmp_path / "out.mkv")) == read_stats(tmp_path / "stats.json")["shown"]


def test_the_statistics_outlive_the_display(live, tmp_path):
    display = stage(live, "display")
    display.suspend()
    live.terminate()
    display.kill()
    live.wait(30)
    assert read_stats(tmp_path / "stats.json")["shown"] > 10
    assert len(rows_of(tmp_path / "out.mkv")) >= len(frames_of(tmp_path / "out.mkv")) > 10
