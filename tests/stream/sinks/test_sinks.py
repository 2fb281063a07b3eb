import os
import subprocess
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from running import eventually, kill_all, need_program, read_stats, refusal, succeed
from samples import dicom, difference, frames_of, save_video, speckled

from unspeckle import Publisher
from unspeckle.stream.files import open_recording, recorder
from unspeckle.stream.frame import Facts, Frame, Tally
from unspeckle.stream.sinks.banners import COLOURS
from unspeckle.tools.replay.own_outputs import was_filtered


def numbered(pixels, index):
    return Frame(pixels, Facts(Tally(1, index + 1), index * 40_000_000))


def test_several_sinks_and_the_raw_recording_at_once(tmp_path):
    times_ms = [0, 100, 400, 500, 700]
    clip = save_video(tmp_path / "clip.mp4", [speckled(seed=seed) for seed in range(5)], times_ms=times_ms)
    outputs = ("--to", "out.mkv", "--to", "out.mp4", "--record", "raw.mkv", "--stats", "stats.json")
    succeed("live", "--no-fallback", clip, *outputs, cwd=tmp_path)
    raw = list(open_recording(tmp_path / "raw.mkv").pictures())
    assert np.array_equal([picture.pixels for picture in raw], frames_of(clip))
    assert [round(1000 * picture.time_s) for picture in raw] == times_ms
    lossless, lossy = frames_of(tmp_path / "out.mkv"), frames_of(tmp_path / "out.mp4")
    assert len(lossless) == read_stats(tmp_path / "stats.json")["shown"]
    assert lossless[0].std() < raw[0].pixels.std() / 2
    assert difference(lossless, lossy).mean() < 1
    assert "exists already" in refusal("live", clip, "--to", "out.mkv", cwd=tmp_path)


def test_recordings_play_after_a_crash(start, tmp_path):
    paths = [tmp_path / name for name in ("out.mp4", "out.mkv", "raw.mkv")]
    live = start("live", "--fps", 10, "--to", paths[0], "--to", paths[1], "--record", paths[2])
    eventually(lambda: paths[1].exists() and paths[1].stat().st_size > 1_000_000)
    kill_all(live)
    assert all(len(frames_of(path)) >= 3 for path in paths)


def test_each_format_is_recorded_exactly_in_its_own_file(tmp_path):
    rng = np.random.default_rng(0)
    forms = [((31, 45), np.uint8), ((31, 45, 3), np.uint8), ((20, 45), np.uint16), ((20, 45, 3), np.uint16)]
    frames = [rng.integers(0, np.iinfo(dtype).max, shape, dtype) for shape, dtype in forms]
    with closing(recorder.Recorder(tmp_path / "a.mkv")) as recording:
        for index, frame in enumerate(frames):
            recording.add(numbered(frame, index))
    for name, frame in zip(("a", "a-2", "a-3", "a-4"), frames, strict=True):
        assert np.array_equal(frames_of(tmp_path / f"{name}.mkv"), [frame])


@pytest.mark.parametrize("is_raw", [True, False])
def test_only_a_raw_recording_passes_for_unfiltered_when_it_starts_without_a_worker(tmp_path, is_raw):
    with closing(recorder.Recorder(tmp_path / "a.mkv", lossless_only=is_raw)) as recording:
        recording.add(numbered(speckled(), 0))
    assert was_filtered(open_recording(tmp_path / "a.mkv").provenance) != is_raw


@pytest.mark.parametrize(("scale", "declared"), [(16, None), (4, 12)], ids=["estimated", "declared"])
def test_twelve_bits_keep_their_brightness_through_the_wire_a_recording_and_a_sink(tmp_path, scale, declared):
    frames = np.array([speckled(seed=seed) for seed in range(6)], np.uint16) * scale
    frames[1, 40, 40] = 4000 if declared else 20000
    if declared:
        dicom(frames, BitsStored=12, HighBit=11).save_as(source := tmp_path / "in.dcm")
    else:
        np.save(source := tmp_path / "in.npy", frames)
    succeed("live", source, "--engine", "none", "--to", "live.mp4", "--record", "raw.mkv", cwd=tmp_path)
    succeed("replay", "raw.mkv", "-o", "again.mp4", "--engine", "none", cwd=tmp_path)
    assert np.array_equal(frames_of(tmp_path / "raw.mkv"), frames)
    for name in ("live.mp4", "again.mp4"):
        assert difference(np.mean(frames_of(tmp_path / name), (1, 2)), frames.mean() / 16).max() < 3


def test_a_stalled_disk_costs_frames_and_never_time(tmp_path, monkeypatch):
    disk, add = threading.Event(), recorder.VideoEncoder.add
    monkeypatch.setattr(recorder.VideoEncoder, "add", lambda *arguments: disk.wait() and add(*arguments))
    monkeypatch.setattr(recorder, "BACKLOG_BYTES", 50_000)
    with closing(recorder.Recorder(tmp_path / "a.mkv")) as recording:
        taken = sum(recording.add(numbered(speckled(), index)) for index in range(20))
        disk.set()
    assert len(frames_of(tmp_path / "a.mkv")) == taken <= 6


@pytest.mark.usefixtures("gstreamer")
def test_the_window_shows_the_picture_and_then_no_signal(start, spawn, address):
    # A server that resets after each xwd refuses whoever connects just then.
    server = spawn(need_program("Xvfb"), "-noreset", "-displayfd", 1, "-screen", 0, "800x600x24")
    display = ":" + server.stdout.readline().strip()

    def covers(colour, pixels):
        dump = subprocess.run([need_program("xwd"), "-root", "-display", display], capture_output=True).stdout
        screen = np.frombuffer(dump[-800 * 600 * 4 :], np.uint8).reshape(-1, 4)[:, 2::-1]
        return (difference(screen, colour).max(1) <= 3).sum() > pixels

    with Publisher(address()) as scanner:
        start(
            "live",
            address(),
            "--to",
            "window",
            "--engine",
            "none",
            "--budget-ms",
            900,
            env=os.environ | {"DISPLAY": display},
        )
        frame = np.full((300, 401, 3), (10, 120, 40), np.uint8)

        def shown_unfiltered():
            frame[0, 0] += 1
            scanner.send(frame)
            time.sleep(0.1)
            return covers((10, 120, 40), 100_000) and covers(COLOURS["UNFILTERED"], 3000)

        eventually(shown_unfiltered)
        eventually(lambda: covers(COLOURS["NO SIGNAL"], 3000))
        assert covers((10, 120, 40), 100_000)


@pytest.mark.usefixtures("gstreamer")
def test_sinks_that_cannot_work():
    assert "--to browser" in refusal(
        "live", "--to", "window", env={"PATH": "", "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    )
    assert "gst-launch-1.0" in refusal("live", "--to", "gst:filesink location=/nonesuch/a")
    assert ".mkv" in refusal("live", "--to", "out.txt")
