import json
import re
import socket
import threading
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from pages import read_report
from running import eventually, free_port, refusal, run, succeed, viewer_url, wait_for_profile
from samples import save_halving_network, speckled
from scanners import save_scanner_file

from unspeckle import Publisher
from unspeckle.stream.frame import Tally
from unspeckle.stream.igtl.framing import read_messages
from unspeckle.stream.igtl.image import decode_image
from unspeckle.stream.monitoring.drop_counter import DropCounter
from unspeckle.stream.monitoring.statistics import Statistics
from unspeckle.stream.monitoring.trace import Painted, Shown
from unspeckle.stream.sources.timecode import read_time_ms, with_time
from unspeckle.tools.profiler.analysis import Profile, analyse
from unspeckle.tools.profiler.conditions import comparison, conditions_of
from unspeckle.tools.reports.profile import foreign_files, write_reports

MS = 1_000_000
REPORT = Statistics(33, DropCounter("")).report(Tally(0, 0), 0)
STAGES_MS = {"capture": 0.2, "to_worker": 1, "masks": 3, "inference": 8, "to_display": 1, "sink": 0.1}


def frame(number, due_ms=None, **extra_ms):
    captured_ns = (20 * number if due_ms is None else due_ms) * MS
    ends_ms = np.cumsum([ms + extra_ms.get(stage, 0) for stage, ms in STAGES_MS.items()])
    return Shown(
        number,
        "prssd",
        captured_ns,
        dict(zip(STAGES_MS, (captured_ns + round(ms * MS) for ms in ends_ms), strict=True)),
    )


def test_a_delay_shows_in_its_own_stage():
    result = analyse("", REPORT, [frame(number, masks=10 + number % 2) for number in range(100)])
    assert (result.bottleneck, result.within_budget) == ("masks", True)
    assert (result.stages_ms["masks"].p50, result.stages_ms["masks"].jitter, result.stages_ms["inference"].max) == (
        13,
        1,
        8,
    )


@pytest.mark.parametrize("stage", ["inference", "capture"])
def test_one_stall_cannot_hide_in_the_percentiles(stage):
    # In the worker it costs frames. In a file's playback it only puts them off.
    after = [frame(number) for number in range(150, 400)]
    if stage == "capture":
        after = [frame(number, 20 * number + 1000) for number in range(101, 400)]
    result = analyse("", REPORT, [*map(frame, range(100)), frame(100, **{stage: 1000}), *after])
    assert result.latency_ms.p99 < 33 < 800 < result.due_ms.p99
    assert (result.within_budget, result.bottleneck, result.worst.number) == (False, stage, 100)


def test_a_slow_tab_misses_the_budget_and_is_blamed():
    frames = [frame(0, masks=300), *map(frame, range(1, 300))]
    quick = analyse("", REPORT, [*frames, *(Painted(number, 1, 25) for number in range(1, 299))])
    assert (quick.within_budget, quick.painted_ms.p50) == (True, 25)
    slow = [Painted(number, 1, 160) for number in range(0, 300, 8)]
    skipping = [Painted(number, 1, 25) for number in range(1, 300, 2)]
    hung = [Painted(number, 1, 25) for number in range(1, 100)]
    for paints in (slow, skipping, hung):
        result = analyse("", REPORT, [*frames, *paints])
        assert (result.within_budget, result.bottleneck) == (False, "paint")


def test_the_stage_that_made_most_frames_late_is_blamed_and_not_the_longest_or_the_first():
    frames = [frame(0, masks=300), *(frame(number, to_display=22 * (number % 30 == 0)) for number in range(1, 300))]
    assert analyse("", REPORT, frames).bottleneck == "to_display"


def test_a_wait_for_the_worker_is_put_down_to_what_it_was_doing():
    waits_ms = {50: 0, 51: 32, 52: 24}  # behind frame 50
    frames = [frame(number, inference=40 * (number == 50), to_worker=waits_ms.get(number, 0)) for number in range(100)]
    assert analyse("", REPORT, frames).bottleneck == "inference"


def test_the_report_draws_the_dropped_frames_that_decide_its_verdict(tmp_path, browser):
    trace = [*map(frame, range(50)), *map(frame, range(57, 100))]
    write_reports(tmp_path, Profile(1, [analyse("a", REPORT, trace)]), {"a": trace}, None)
    assert read_report(browser, tmp_path / "report.html")[0].startswith("a: MISSED the budget")
    with closing(browser.new_page()) as page:
        page.goto((tmp_path / "report.html").as_uri())
        timeline = page.locator("svg").first
        assert (timeline.locator(".dropped").count(), timeline.locator(".in").count()) == (7, 93)
        assert timeline.locator(".dropped").first.bounding_box()["y"] < timeline.locator(".budget").bounding_box()["y"]


def test_advice_names_no_engine_that_was_run():
    trace = list(map(frame, range(9)))
    assert "prssd-fast" in analyse("", REPORT, trace, tried=["prssd"]).advice
    assert "prssd-fast" not in analyse("", REPORT, trace, tried=["prssd", "prssd-fast"]).advice


@pytest.mark.parametrize("name", ["profile.json", "trace.json", "report.html"])
def test_only_a_profile_s_own_files_are_replaced(tmp_path, name):
    trace = list(map(frame, range(9)))
    write_reports(tmp_path, Profile(1, [analyse("a", REPORT, trace)]), {"a": trace}, None)
    assert not foreign_files(tmp_path)
    (tmp_path / name).write_text('{"mine": 1}')
    assert name in refusal("profile", "-o", tmp_path)


def test_a_sweep_its_reports_and_a_comparison(tmp_path, browser):
    hostile = save_halving_network(tmp_path / "<b>[red].onnx")
    quick = ("--seconds", 0.5, "--size", "320x240")
    succeed(
        "profile",
        "-o",
        tmp_path / "a",
        *quick,
        "--size",
        "160x120",
        "--engine",
        "prssd",
        "--engine",
        hostile,
        "--budget-ms",
        9000,
    )
    runs = json.loads((tmp_path / "a/profile.json").read_text())["runs"]
    assert [each["name"] for each in runs][::3] == ["prssd on phantom:320x240", "<b>[red].onnx on phantom:160x120"]
    assert list(runs[0]["stages_ms"]) == [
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
    events = json.loads((tmp_path / "a/trace.json").read_text())["traceEvents"]
    inferences = [event["dur"] / 1000 for event in events if event["name"] == "inference" and event["pid"] == 1]
    assert len(inferences) == runs[0]["statistics"]["shown"]
    assert max(inferences) == pytest.approx(runs[0]["stages_ms"]["inference"]["max"], abs=0.01)

    page, requests = browser.new_page(), []
    page.on("request", requests.append)
    page.goto((tmp_path / "a/report.html").as_uri())
    assert page.locator("h2.run").all_inner_texts() == [each["name"] for each in runs]
    assert page.locator("svg").first.locator("circle").count() == len(inferences)
    assert len(requests) == 1
    page.close()

    assert "--budget-ms=9000" in read_report(browser, tmp_path / "a/report.html")[1]["Settings"]

    missed = run("profile", "-o", tmp_path / "b", *quick, "--budget-ms", 0.01, "--compare", tmp_path / "a")
    assert (missed.returncode, "was missed by prssd" in missed.stderr) == (2, True)
    assert all(words in missed.stdout for words in ("p95 change", "MISSED", "Bottleneck: ", "is not seen"))
    assert "The earlier run: phantom:320x240, 320×240 at " in missed.stdout


def test_two_clips_are_not_compared_without_a_warning_and_a_misfit_scanner_file_is_said_to_be_one(tmp_path, browser):
    trace = list(map(frame, range(9)))
    np.save(tmp_path / "doe.npy", [speckled(seed=seed) for seed in range(3)])
    np.save(tmp_path / "other.npy", np.zeros((3, 8, 8), np.uint8))
    conditions = conditions_of(str(tmp_path / "other.npy"), ["doe.mkv", "igtl://127.0.0.1:1"], trace)
    before = replace(analyse("a", REPORT, trace), conditions=replace(conditions, size="1920×1080"))
    write_reports(tmp_path, Profile(1, [before]), {"a": trace}, None)

    scanner = save_scanner_file(tmp_path, width=640, height=480)
    options = ("--seconds", 0.5, "--fps", 20, "--budget-ms", 9000, "--scanner", scanner, "--compare", tmp_path)
    printed = run("profile", tmp_path / "doe.npy", "-o", tmp_path / "now", *options).stdout
    verdict, about = read_report(browser, tmp_path / "now/report.html")
    for said in (printed, verdict):
        assert "Warning: These runs are not alike (source, size, rate, sinks)," in said
        assert re.search(r"This run: recording \w{8}, 128×96 at \d+ fps, to null, on \d+ cores of .+, 20\d\d-", said)
        assert f"The earlier run: {conditions.source}, 1920×1080 at 50 fps, to .mkv and igtl, on" in said
        assert re.search(
            r"Warning: The scanner file was applied to 0 of \d+ frames,.* as it was made for 640×480", said
        )
    assert about["Scanner file"].startswith("scanner.json: applied to 0 of")
    assert "doe" not in verdict


def test_only_like_runs_are_compared_without_a_warning():
    conditions = conditions_of("phantom", ["null"], list(map(frame, range(9))))
    assert not comparison(conditions, replace(conditions, fps=52, date="another day"))[0]
    assert "(machine)" in comparison(conditions, replace(conditions, machine="another"))[0]
    assert "does not say" in comparison(conditions, None)[0]


def test_a_report_defines_the_stages_and_drop_reasons_that_it_has(tmp_path):
    trace = list(map(frame, range(9)))
    statistics = replace(REPORT, dropped={"paced": 2})
    write_reports(tmp_path, Profile(1, [analyse("a", statistics, trace)]), {"a": trace}, None)
    defined = set(re.findall("<dt>(.*?)<dd>", (tmp_path / "report.html").read_text()))
    assert defined & {"paced", "stale", "inference", "paint", "temporal"} == {"paced", "inference"}


def test_the_browser_s_paint_is_a_stage(start, browser, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")  # a program that opens nothing, so the clip waits for our tab
    light = ("--size", "160x120", "--fps", 10, "--seconds", 5, "--budget-ms", 9000)  # a new tab is slow to start
    with closing(browser.new_page()) as page:
        profile = start("profile", "-o", tmp_path, "--to", "browser", *light)
        page.goto(viewer_url(profile))
        result = wait_for_profile(profile, tmp_path)["runs"][0]
    assert result["stages_ms"]["paint"]["p50"] > 0 < result["stages_ms"]["encode"]["p50"]
    assert result["due_ms"]["max"] >= result["painted_ms"]["max"]
    assert "from capture to paint" in (tmp_path / "report.html").read_text()


def test_the_time_code_survives_a_camera():
    screen = with_time(np.zeros((480, 640), np.uint8), 123_456_789 * MS)
    corners = (
        np.float32([[0, 0], [640, 0], [640, 480], [0, 480]]),
        np.float32([[60, 50], [900, 20], [880, 690], [30, 640]]),
    )
    seen = cv2.GaussianBlur(cv2.warpPerspective(screen, cv2.getPerspectiveTransform(*corners), (960, 720)), (0, 0), 1.2)
    assert read_time_ms(np.uint8(40 + 0.6 * seen)) == 23_456_789
    assert read_time_ms(np.zeros((480, 640), np.uint8)) is None


def test_glass_to_glass_through_a_known_delay(start, address, tmp_path):
    """A camera that films our OpenIGTLink output, and takes 300 ms over each frame."""
    port = free_port()
    profile = start(
        "profile",
        address(),
        "--glass",
        "--to",
        f"igtl://127.0.0.1:{port}",
        "-o",
        tmp_path,
        "--seconds",
        4,
        "--fps",
        10,
        "--budget-ms",
        9000,
    )
    eventually(lambda: "OpenIGTLink server" in profile.stdout.readline())
    with Publisher(address()) as camera, socket.create_connection(("127.0.0.1", port)) as screen:
        for message in read_messages(screen.recv):
            threading.Timer(0.3, camera.send, [decode_image(message)[0]]).start()
        time.sleep(0.5)
    result = wait_for_profile(profile, tmp_path)
    assert 300 <= result["glass_to_glass_ms"]["p50"] < 400 + result["runs"][0]["latency_ms"]["p95"]


def test_refusals(tmp_path):
    assert "does not exist" in refusal("profile", "nonesuch.mp4", "-o", tmp_path)
    assert "no readable profile" in refusal("profile", "-o", tmp_path, "--compare", tmp_path)
    assert "--size" in refusal("profile", "a.mp4", "-o", tmp_path, "--size", "9x9")
    assert not list(tmp_path.iterdir())
