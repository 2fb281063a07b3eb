import os
import re
import signal
import socket
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from pydicom import examples
from running import eventually, free_port, need_program, read_stats, refusal, succeed, viewer_url
from samples import frames_of, save_video, speckled
from watching import metrics, stage

from unspeckle import Publisher
from unspeckle.stream.links.client import FrameClient

VIDEOS = (
    "Cov_convex_volpecelli_sonographic_v1.mov",
    "Pneu_prospective_file3.mp4",
    "Reg_Image_18122_crop.mp4",
    "Reg_pat1Image_133232.mpeg",
    "Reg_recommendations_alines_mov1.mov",
    "clarius-ocular-short.mp4",
    "sonosite-anon-eye1-video.mp4",
)


@pytest.fixture
def clip(tmp_path):
    return save_video(tmp_path / "clip.mp4", [speckled(seed=seed) for seed in range(12)])


@pytest.fixture
def play(tmp_path):
    def play(*arguments):
        succeed("live", "--no-fallback", *arguments, "--to", "null", "--stats", tmp_path / "stats.json")
        return read_stats(tmp_path / "stats.json")

    return play


def running_live(start, *arguments):
    live = start("live", "--port", 0, "--no-open", *arguments)
    assert viewer_url(live).startswith("http://127.0.0.1:")
    return live, {name: eventually(partial(stage, live, name)) for name in ("acquire", "worker", "display")}


def gone(processes):
    return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes)


def test_the_phantom_runs_for_the_stated_time(play):
    stats = play("--seconds", 1, "--fps", 10, "--budget-ms", 5000, "--runtime", "openvino")
    assert (stats["captured"], stats["late"], stats["restarts"], stats["runtime"]) == (10, 0, 0, "openvino")
    assert list(stats["engines"]) == ["prssd"]
    assert list(stats["stages_ms"]) == [
        "capture",
        "to_worker",
        "masks",
        "pre",
        "inference",
        "temporal",
        "post",
        "to_display",
        "sink",
    ]
    assert stats["stages_ms"]["inference"]["p50"] <= stats["latency_ms"]["p50"] <= stats["latency_ms"]["max"]


@pytest.mark.parametrize("name", VIDEOS)
def test_real_clips_play(play, data, name):
    stats = play(data / "cines" / name, "--seconds", 0.5)
    assert stats["captured"] >= 5
    assert stats["engines"]["prssd"] > 0


def test_a_dicom_cine_plays(play):
    assert play(examples.get_path("ybr_color"))["captured"] == 30


def test_an_overloaded_run_accounts_for_every_frame(play, tmp_path):
    clip = save_video(tmp_path / "large.mp4", [speckled(720, 960)] * 40)
    stats = play(clip, "--fps", 400, "--budget-ms", 0.001)  # a repeat can take under a millisecond
    assert stats["captured"] == 40
    assert stats["dropped"]["worker_busy"] > 0
    assert stats["late"] == stats["shown"] > 0


def test_looping_and_unfiltered_frames(play, clip):
    stats = play(clip, "--loop", "--seconds", 1, "--strength", 0, "--fps", 20)
    assert stats["captured"] > 12
    assert list(stats["engines"]) == ["none"]


def test_live_gives_the_pixels_of_replay(start, address, clip, tmp_path):
    succeed("replay", clip, "-o", tmp_path / "out/%02d.png")
    start("worker", "--no-fallback", "--budget-ms", 60_000, "--from", address("raw"), "--listen", address("clean"))
    with Publisher(address("raw")) as scanner, closing(FrameClient(address("clean"))) as subscriber:
        for original, replayed in zip(frames_of(clip), frames_of(tmp_path / "out/%02d.png"), strict=True):
            scanner.send(original)  # one at a time, as a dropped frame would give the next another history
            frame = eventually(subscriber.receive).frame
            assert np.array_equal(frame.original, original)
            assert np.array_equal(frame.pixels, replayed)


def test_a_feed_that_changes_size_continues(start, address):
    start("worker", "--no-fallback", "--from", address("raw"), "--listen", address("clean"))
    with Publisher(address("raw")) as scanner, closing(FrameClient(address("clean"))) as subscriber:
        for frame in (speckled(480, 640), speckled(480, 320), np.dstack([speckled(480, 640)] * 3)):

            def filtered(frame=frame):
                scanner.send(frame)
                got = subscriber.receive()
                return got and got.frame.pixels.shape == frame.shape and got.frame.pixels.std() < frame.std() / 2

            eventually(filtered)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_everything_and_writes_the_statistics(start, tmp_path, number):
    live, stages = running_live(start, "--stats", tmp_path / "stats.json", "--metrics-port", port := free_port())
    assert set(live.children()) == set(stages.values())
    eventually(lambda: metrics(port)["latency_seconds_count"])
    stages["worker"].suspend()
    live.send_signal(number)
    assert live.wait(10) == 0
    assert gone(stages.values())
    assert "Traceback" not in live.stderr.read()
    assert read_stats(tmp_path / "stats.json")["shown"] > 0


def test_nothing_outlives_a_killed_parent(start):
    live, stages = running_live(start)
    folder = Path(stages["worker"].environ()["UNSPECKLE_LIVE_FOLDER"])
    assert folder.stat().st_mode & 0o777 == 0o700
    live.kill()
    eventually(lambda: gone(stages.values()), 10)
    assert not folder.exists()


def test_a_live_run_loads_no_torch_or_telemetry_and_stays_on_loopback(start, tmp_path):
    trace = [need_program("strace"), "-f", "--seccomp-bpf", "-e", "trace=network,openat", "-o", tmp_path / "trace"]
    environment = {name: value for name, value in os.environ.items() if name != "CI"}  # which quiets OpenVINO
    live = start(
        "live", "--seconds", 0.5, "--port", 0, "--no-open", "--runtime=openvino", prefix=trace, env=environment
    )
    assert live.wait(90) == 0
    calls = (tmp_path / "trace").read_text()
    assert "libopenvino" in calls
    assert not re.search(r"site-packages/(torch|openvino_telemetry)/", calls)
    assert set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', calls)) == {"127.0.0.1"}


def test_a_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("live", "--port", taken.getsockname()[1], "--stats", tmp_path / "stats.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "missing.mp4 does not exist"),
        (["--engine", "magic"], "choose prssd"),
        (["--fps", "0"], "--fps"),
        (["--seconds", "1e11"], "--seconds"),
        (["rtsp:/me:secret@127.0.0.1/a"], "rtsp:/***@127.0.0.1/a"),
        (["--runtime", "magic"], "unknown runtime 'magic'; choose auto"),
        (["--budget-ms", "nan"], "--budget-ms"),
        (["--to", "nowhere"], "unknown sink"),
        (["--stats", "/dev/null/stats.json"], "cannot write"),
    ],
)
def test_bad_arguments(arguments, cause):
    assert cause in refusal("live", "--to", "null", *arguments)


def test_when_every_stage_refuses_one_of_them_gives_its_whole_reason():
    faults = (["missing.mp4"], ["--runtime", "magic"], ["--to", "nowhere"])
    reasons = {refusal("live", "--to", "null", *fault) for fault in faults}
    assert len(reasons) == len(faults)
    assert refusal("live", "--to", "null", *(word for fault in faults for word in fault)) in reasons
