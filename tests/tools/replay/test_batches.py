import json
import os
import re
import shutil
import signal
import subprocess
import tracemalloc
from contextlib import suppress

import cv2
import numpy as np
import psutil
import pydicom
import pytest
from pydicom import uid
from running import COMMAND, TIMEOUT_S, eventually, free_port, lacking, need_module, need_program, refusal, run, succeed
from samples import dicom, frames_of, save_video, speckled

from unspeckle import Despeckler
from unspeckle.engines.settings import Settings
from unspeckle.stream.files import open_recording
from unspeckle.tools.replay.job import Replayer, ReplaySettings
from unspeckle.tools.replay.workers import local_runners

FRAMES = [speckled(seed=seed) for seed in range(3)]


def manifest(folder):
    return {entry["path"]: entry for entry in json.loads((folder / "unspeckle-manifest.json").read_text())["files"]}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in", tmp_path / "out"


@pytest.fixture
def series(folders):
    """Long enough to be caught in the act."""
    frames = [np.roll(speckled(200, 260), shift, 0) for shift in range(40)]
    for number in range(6):
        dicom(frames[number:]).save_as(folders[0] / f"IM{number}")
    return folders


def is_whole_series(source, output):
    assert set(contents(output)) == {*contents(source), "unspeckle-manifest.json"}
    assert len({pydicom.dcmread(path).SeriesInstanceUID for path in output.glob("IM*")}) == 1
    return all(
        np.array_equal(frames_of(output / path.name), list(Despeckler().video(frames_of(path))))
        for path in source.iterdir()
    )


def test_a_messy_export(folders):
    source, output = folders
    (source / "PAT 1/é").mkdir(parents=True)
    dicom(FRAMES).save_as(source / "PAT 1/é/IM1")
    dicom(FRAMES[:1], SeriesInstanceUID="1.2.9").save_as(source / "B.DCM")
    save_video(source / "[bold]50%d: clip.mkv", FRAMES)
    (source / os.fsdecode(b"caf\xe9.jpg")).write_bytes(cv2.imencode(".png", FRAMES[0])[1])  # wrong in two ways
    cv2.imwrite(source / "report.jpg", cv2.putText(np.zeros((200, 300), np.uint8), "Normal", (9, 99), 0, 1, 255))
    dicom(FRAMES, Modality="CT", SOPClassUID=uid.CTImageStorage).save_as(source / "ct.dcm")
    dicom(FRAMES, Rows=None, PixelData=None, SOPClassUID=uid.ComprehensiveSRStorage).save_as(source / "sr.dcm")
    shutil.copy(pydicom.examples.get_path("dicomdir"), source)
    for name in ("Thumbs.db", "._B.DCM"):
        (source / name).write_bytes(b"\xd0\xcf" * 99)
    (source / "cut.dcm").write_bytes((source / "B.DCM").read_bytes()[:3000])
    before = contents(source)

    assert "1 of 11 files failed" in refusal("replay", source, "-o", output, "--jobs", 2)
    entries, outcomes = manifest(output), {}
    for name, entry in entries.items():
        outcomes.setdefault(entry["outcome"], set()).add(name)
    assert outcomes == {
        "despeckled": {"PAT 1/é/IM1", "B.DCM", "[bold]50%d: clip.mkv", "caf\\xe9.jpg"},
        "unchanged": {"report.jpg"},
        "skipped": {"ct.dcm", "sr.dcm", "DICOMDIR", "Thumbs.db", "._B.DCM"},
        "failed": {"cut.dcm"},
    }
    assert "cut.dcm is damaged" in entries["cut.dcm"]["reason"]
    assert "no tissue" in entries["report.jpg"]["reason"]
    assert "assumed" in entries["PAT 1/é/IM1"]["reason"]
    written = contents(output)
    assert b"PHANTOM1" not in written.pop("unspeckle-manifest.json")
    assert written.pop("report.jpg") == before["report.jpg"]
    assert len(written) == 4
    for name in written:
        assert np.array_equal(frames_of(output / name), list(Despeckler().video(frames_of(source / name))))
    assert contents(source) == before


def test_a_rerun_does_only_what_has_changed(folders):
    source, output = folders
    for name in "abc":
        dicom(FRAMES).save_as(source / name)
    succeed("replay", source, "-o", output)
    first = contents(output)
    (output / "a").unlink()
    dicom(FRAMES[:2]).save_as(source / "b")
    os.utime(output / "c", (1, 1))  # as after copying the folder
    assert "1 already done" in succeed("replay", source, "-o", output)
    assert ((output / "c").read_bytes(), len(frames_of(output / "b"))) == (first["c"], 2)
    assert "3 redone for other settings" in succeed("replay", source, "-o", output, "--strength", 0.5)
    assert np.array_equal(frames_of(output / "c")[0], Despeckler(strength=0.5)(FRAMES[0]))


def test_other_files_and_originals_are_safe(folders):
    source, output = folders
    output.mkdir()
    (source / "in").mkdir()
    for name in ("a.png", "in/a.png"):
        cv2.imwrite(source / name, FRAMES[0])
    (output / "a.png").write_text("mine")
    before = contents(source)
    for _ in range(2):
        assert "--overwrite" in run("replay", source, "-o", output).stdout
        assert (output / "a.png").read_text() == "mine"
    succeed("replay", source, "-o", output, "--overwrite")
    assert "itself an original" in run("replay", source, "-o", source.parent, "--overwrite").stdout
    assert contents(source) == before
    succeed("replay", source, "-o", source / "clean")
    assert succeed("replay", source, "-o", source / "clean").count("2 already done") == 1


def test_a_killed_batch_resumes(start, series):
    source, output = series
    batch = start("replay", source, "-o", output, "--jobs", 2)
    eventually(lambda: any(output.glob("IM*")) and any(output.glob(".unspeckle-partial*")))
    batch.suspend()
    assert "another batch" in refusal("replay", source, "-o", output)
    runners = batch.children()
    batch.kill()
    eventually(lambda: all(not runner.is_running() or runner.status() == psutil.STATUS_ZOMBIE for runner in runners))
    finished = {path: path.read_bytes() for path in output.glob("IM*")}
    assert 0 < len(finished) < 6
    succeed("replay", source, "-o", output)
    assert all(path.read_bytes() == content for path, content in finished.items())
    assert is_whole_series(source, output)


def a_writer(batch):
    def writer():
        for child in batch.children(recursive=True):
            with suppress(psutil.Error):
                if "replay" not in child.cmdline() and any("partial" in file.path for file in child.open_files()):
                    return child
        return None

    return eventually(writer, TIMEOUT_S)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_costs_one_file(start, series, jobs):
    source, output = series
    batch = start("replay", source, "-o", output, "--jobs", jobs)
    a_writer(batch).kill()
    said, errors = batch.communicate(timeout=TIMEOUT_S)
    assert (batch.returncode, len(errors.splitlines())) == (2, 1)
    assert said.count("its process died with status -9") == 1
    assert [entry["outcome"] for entry in manifest(output).values()].count("despeckled") == 5
    assert not list(output.glob(".*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_stopped_batch_waits_for_no_file_and_leaves_nothing(start, series, stop):
    source, output = series
    batch = start("replay", source, "-o", output, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    writer = a_writer(batch)
    writer.suspend()  # so its file never ends
    batch.send_signal(stop)
    errors = batch.communicate(timeout=TIMEOUT_S)[1]
    assert (batch.returncode, errors.strip()) == (130, "")
    assert not writer.is_running()
    assert not list(output.glob(".*"))
    assert not json.loads((output / "unspeckle-manifest.json").read_text())["complete"]


def test_an_engine_that_a_worker_cannot_load_is_the_file_s_reason(tmp_path, capfd):
    dicom(FRAMES).save_as(tmp_path / "a")
    with local_runners(ReplaySettings(Settings(runtime="magic")), 1) as (runner,):
        entry = runner.entry(tmp_path / "a", runner.submit(tmp_path / "a", tmp_path / "partial"))
    assert entry.outcome == "failed"
    assert "unknown runtime" in entry.reason
    assert not capfd.readouterr().err


def isolated(kind, setup):
    """A prefix that runs a command in namespaces of its own."""
    prefix = [need_program("unshare"), kind, "sh", "-c", f'{setup} && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        lacking("making namespaces needs root")
    return prefix


def test_ray_retries_a_lost_worker_and_keeps_to_loopback(start, series, tmp_path, monkeypatch):
    need_module("ray")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # at Ray's 15, the other tests starve its workers
    source, output = series
    trace = [need_program("strace"), "-f", "--seccomp-bpf", "-e", "trace=connect,bind", "-o", tmp_path / "trace"]
    batch = start(
        "replay", source, "-o", output, "--cluster", "local", prefix=[*isolated("--net", "ip link set lo up"), *trace]
    )
    a_writer(batch).kill()
    assert batch.wait(TIMEOUT_S) == 0, batch.stderr.read()
    assert is_whole_series(source, output)
    calls = (tmp_path / "trace").read_text()
    reached = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', calls))
    assert reached
    assert reached <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_an_absent_cluster_is_refused_at_once(series):
    need_module("ray")
    assert "no Ray cluster" in refusal("replay", series[0], "-o", series[1], "--cluster", f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("name", ["a.dcm", "a.mkv", "a.mha", "a.tif", "%02d.png"])
def test_a_full_disk_leaves_nothing(series, name):
    source, output = series
    output.mkdir()
    prefix = isolated("--mount", f"mount -t tmpfs -o size=64k none {output}")
    script = f'"$@"; echo "status $?"; ls -A {output}'
    command = [
        *prefix,
        "sh",
        "-c",
        script,
        "sh",
        *COMMAND,
        "replay",
        source / "IM0",
        "-o",
        output / name,
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.endswith("status 2\n")
    assert re.fullmatch(".*No space left on device; .*\n", result.stderr)


@pytest.mark.parametrize("suffix", [".dcm", ".mkv", ".npy", ".nrrd"])
def test_memory_does_not_grow_with_length(tmp_path, suffix):
    replayer, peaks = Replayer(ReplaySettings(Settings("none"))), []
    for count in (30, 300):
        dicom([speckled(200, 300)] * count).save_as(tmp_path / "a.dcm")
        replayer.to_file(open_recording(tmp_path / "a.dcm"), tmp_path / f"b{suffix}", suffix)
        tracemalloc.start()
        assert replayer.to_file(open_recording(tmp_path / f"b{suffix}"), tmp_path / "c", suffix).frames == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 20 * 200 * 300
