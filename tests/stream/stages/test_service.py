"""`live` as a service, and the scanner's time and geometry on their way through it."""

import csv
import errno
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from itertools import count
from pathlib import Path

import av
import numpy as np
import pyigtl
from openigtlink import read_by_pyigtl
from running import eventually, free_port, kill_all, read_stats
from samples import frames_of, speckled

from unspeckle import Publisher, Subscriber
from unspeckle.engines.storage.atomic import create_next
from unspeckle.stream.files import open_recording
from unspeckle.stream.igtl.framing import read_messages
from unspeckle.stream.links.client import FrameClient
from unspeckle.stream.sources import open_source
from unspeckle.stream.sources.contract import Capture, EndOfFeed, Playback
from unspeckle.stream.sources.endless import endless
from unspeckle.stream.stages.receiver import FrameReceiver
from unspeckle.stream.supervision.run_folder import make_run_folder
from unspeckle.stream.supervision.run_state import FOLDER_VARIABLE

FRAME = speckled()
CONFIG = """
source = "{source}"
to = ["{back}", "igtl://127.0.0.1:{slicer_port}", "scans/clean.mkv"]
record = "scans/raw.mkv"
stats = "stats.json"
engine = "none"
forever = true
"""


def is_finished(video):
    """Matroska states its length only once it has been closed."""
    try:
        with av.open(video) as container:
            return container.duration is not None
    except av.FFmpegError:
        return False


def folder_of(live):
    return Path(live.children()[0].environ()[FOLDER_VARIABLE])


def test_a_service_outlives_feeds_and_its_own_death(start, address, tmp_path):
    back, slicer_port, scans = address("back"), free_port(), tmp_path / "scans"
    (tmp_path / "rig.toml").write_text(CONFIG.format(source=address(), back=back, slicer_port=slicer_port))

    def scan(feed, start_s):
        """Until three frames have come back."""
        times_s = count(start_s, 0.125)
        with Publisher(address()) as scanner:

            def comes_back():
                scanner.send(FRAME, next(times_s), pixel_mm=(0.25, 0.25))
                return (frame := feed.receive(0.05)) and frame.timestamp_s >= start_s

            for _ in range(3):
                eventually(comes_back)

    with Subscriber(back) as feed:
        live = start("live", "--config", tmp_path / "rig.toml")
        for start_s, ending in [(1011.375, ""), (5000.0, "-2")]:
            scan(feed, start_s)
            for name in ("clean", "raw"):
                video = scans / f"{name}{ending}.mkv"
                eventually(lambda video=video: is_finished(video))
                with open(f"{video}.frames.csv") as table:
                    times_s = [float(row["source_time_s"]) for row in csv.DictReader(table)]
                assert all(time_s >= start_s and (time_s - start_s) % 0.125 == 0 for time_s in times_s)
                assert [each.spacing.pixel_mm for each in open_recording(video).pictures()] == [(0.25, 0.25)] * len(
                    times_s
                )

        left_behind = folder_of(live)
        kill_all(live)
        live.wait()
        eventually(lambda: is_closed(slicer_port))  # a killed display takes a moment to let go of it
        before = {path: path.read_bytes() for path in scans.iterdir()}
        live = start("live", "--config", tmp_path / "rig.toml")
        with eventually(lambda: connection_to(slicer_port)) as slicer:
            scan(feed, 9000.0)
            image = read_by_pyigtl(next(read_messages(slicer.recv)).packed())
        assert (image.timestamp - 9000) % 0.125 == 0
        assert 9000 <= image.timestamp < 9999
        assert np.allclose(image.ijk_to_world_matrix, np.diag([-0.25, -0.25, 1, 1]))
        assert not left_behind.exists()
        assert not feed.has_ended

    folder = folder_of(live)
    for process in (live, *live.children()):  # as systemd does by default
        process.terminate()
    assert live.wait(60) == 0
    assert not folder.exists()
    assert len(frames_of(scans / "clean-3.mkv")) == read_stats(tmp_path / "stats.json")["shown"]
    assert all(path.read_bytes() == content for path, content in before.items())


def connection_to(port):
    try:
        return socket.create_connection(("127.0.0.1", port), 60)
    except ConnectionRefusedError:
        return None


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == errno.ECONNREFUSED


def test_closing_the_terminal_loses_neither_frames_nor_statistics(tmp_path):
    terminal, its_other_end = os.openpty()
    options = ["--engine", "none", "--to", "out.mkv", "--stats", "stats.json"]
    live = subprocess.Popen(
        [sys.executable, "-m", "unspeckle", "live", "phantom:160x120", *options],
        stdout=its_other_end,
        stderr=its_other_end,
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even if the tests run under nohup
    )
    try:
        table = tmp_path / "out.mkv.frames.csv"
        eventually(lambda: table.exists() and table.read_text().count("\n") > 3)
    finally:
        os.close(terminal)
        os.close(its_other_end)
        live.send_signal(signal.SIGHUP)
    assert live.wait(60) in (0, 120)  # the second is Python's, for a last line that the terminal did not take
    assert is_finished(tmp_path / "out.mkv")
    assert len(frames_of(tmp_path / "out.mkv")) == read_stats(tmp_path / "stats.json")["shown"]


def test_a_source_that_is_down_at_the_start_is_waited_for(caplog):
    port, stop = free_port(), threading.Event()

    def serve():
        eventually(lambda: "Waiting for the source" in caplog.text)
        with socket.create_server(("127.0.0.1", port)) as listener, listener.accept()[0] as client:
            client.sendall(pyigtl.ImageMessage(FRAME[None], device_name="Image").pack())
            stop.wait(60)

    threading.Thread(target=serve, daemon=True).start()
    with closing(endless(open_source(f"igtl://127.0.0.1:{port}", Playback()), stop)) as arrivals:
        assert np.array_equal(next(arrivals).pixels, FRAME)
    stop.set()
    assert caplog.text.count("Waiting for the source") == 1


def test_a_file_is_played_once(tmp_path):
    np.save(tmp_path / "clip.npy", [FRAME] * 2)
    stop, kinds = threading.Event(), []
    for arrival in endless(open_source(str(tmp_path / "clip.npy"), Playback()), stop):
        kinds.append(type(arrival))
        if isinstance(arrival, EndOfFeed):
            threading.Timer(0.4, stop.set).start()
    assert kinds == [Capture, Capture, EndOfFeed]


def test_numbers_go_on_rising_when_recordings_are_moved_away(tmp_path):
    for name in ("a-2.mkv", "a-7.mkv.frames.csv", "a-9.mp4", "ab-11.mkv", "a-20261231.mkv"):
        (tmp_path / name).touch()
    assert create_next(tmp_path / "a.mkv") == (tmp_path / "a-8.mkv", 8)
    assert create_next(tmp_path / "b.mkv", 3) == (tmp_path / "b-4.mkv", 4)


def test_the_folder_of_a_run_that_is_still_going_is_left_alone():
    with make_run_folder() as first, make_run_folder():
        assert Path(first).is_dir()


def test_a_stage_that_was_started_by_hand_outlives_its_feeds(address):
    pauses = []
    with closing(FrameClient(address())) as client:
        receiver = FrameReceiver(client, "worker", budget_ms=60_000, forever=True)
        receiver.between_feeds = lambda: pauses.append(receiver.counter.captured)
        for feeds in (1, 2):
            with Publisher(address()) as scanner:
                scanner.send(FRAME)
                eventually(receiver.take)
                closer = threading.Thread(target=scanner.close)
                closer.start()
                eventually(lambda feeds=feeds: receiver.take() or feeds in pauses)
                closer.join()
    assert not receiver.ended
    assert sorted(set(pauses)) == [1, 2]
