"""The node's two queues, stepped by hand under a clock of the test's own."""

import logging
import os
import shutil
from concurrent.futures import Future
from unittest.mock import Mock, patch

import pytest
from pacs import Pacs
from running import eventually, free_port
from samples import dicom, speckled

from unspeckle import UnspeckleError
from unspeckle.engines.settings import Settings
from unspeckle.stream.pacs.peers import Destination
from unspeckle.stream.pacs.sender import Sender
from unspeckle.tools.node import send_queue
from unspeckle.tools.node.filter_queue import STALL_S, FilterQueue
from unspeckle.tools.node.send_queue import SendQueue
from unspeckle.tools.node.spool import MARKER, Spool, objects_in
from unspeckle.tools.replay.job import ReplaySettings
from unspeckle.tools.replay.manifest import Entry
from unspeckle.tools.replay.workers import local_runners

DAY_S = 24 * 3600


class Clock:
    now_s = 0

    def __call__(self):
        return self.now_s


@pytest.fixture
def spool(tmp_path):
    with (files := Spool(tmp_path / "spool")).opened():
        yield files


def fill(folder, *names):
    for name in names:
        dicom([speckled(16, 16)], SOPInstanceUID=f"1.2.{name}").save_as(folder / f"{name}.dcm")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_pacs_that_is_down_for_a_day_gets_everything_within_seconds(spool, caplog):
    fill(spool.outgoing, 1, 2)
    port, clock = free_port(), Clock()
    queue = SendQueue(spool, Sender(Destination("PACS", "127.0.0.1", port), "UNSPECKLE"), clock)
    for clock.now_s in range(0, DAY_S + 1, DAY_S // 8):
        queue.send_what_is_due()
    assert len([each for each in caplog.records if each.name.startswith("unspeckle")]) == 1
    with Pacs(port=port) as pacs:
        queue.send_what_is_due()
        assert not pacs.offered
        clock.now_s += 15
        queue.send_what_is_due()
    assert [each.SOPInstanceUID for each in pacs.stored] == ["1.2.1", "1.2.2"]
    assert not names_in(spool.outgoing)


def test_what_the_pacs_refuses_is_kept_and_goes_last(spool):
    fill(spool.outgoing, 1, 2)
    (spool.outgoing / "0.dcm").write_text("spoilt on the disk")
    clock = Clock()
    with Pacs() as pacs:
        pacs.answer = lambda event: 0xC000 if event.request.AffectedSOPInstanceUID == "1.2.1" else 0
        queue = SendQueue(spool, Sender(Destination.parse(pacs.address), "UNSPECKLE"), clock)
        queue.send_what_is_due()
        assert names_in(spool.outgoing) == ["0.dcm", "1.dcm"]
        fill(spool.outgoing, 3)
        pacs.answer = lambda event: 0
        clock.now_s += 15
        queue.send_what_is_due()
    assert [each.SOPInstanceUID for each in pacs.stored] == ["1.2.2", "1.2.3", "1.2.1"]


def test_only_what_is_refused_while_others_get_through_is_tried_seldom(spool):
    def offers_within(seconds):
        before = pacs.offered
        for _ in range(seconds // 15):
            clock.now_s += 15
            queue.send_what_is_due()
        return pacs.offered - before

    fill(spool.outgoing, 1)
    clock = Clock()
    with Pacs() as pacs, patch.object(send_queue, "MOST_QUICK_RETRIES", 2):
        pacs.answer = lambda event: 0xC000 if event.request.AffectedSOPInstanceUID == "1.2.1" else 0
        queue = SendQueue(spool, Sender(Destination.parse(pacs.address), "UNSPECKLE"), clock)
        assert offers_within(75) == 5  # as the whole PACS may be in trouble
        fill(spool.outgoing, 2)
        assert offers_within(585) == 1 + 3
        pacs.answer = lambda event: 0
        assert offers_within(60) == 1
    assert not names_in(spool.outgoing)


class Scripted:
    """A runner that gives each file these entries in turn, and then succeeds."""

    def __init__(self, entries):
        self.entries = entries

    def submit(self, source, partial):
        partial.write_text("result")
        left = self.entries.get(source.name)
        (future := Future()).set_result(left.pop(0) if left else Entry("", "despeckled", ""))
        return future

    def entry(self, source, finished):
        return finished.result()


def test_passing_trouble_is_outlasted_and_a_file_that_always_crashes_is_set_aside(spool, caplog):
    caplog.set_level(logging.INFO)
    fill(spool.incoming, 1, 2, 3, 4)
    full, crash = Entry.failed("no space", "storage"), Entry.failed("it died", "crash")
    clock = Clock()
    queue = FilterQueue(spool, [Scripted({"1.dcm": [full] * 9, "2.dcm": [crash] * 2, "3.dcm": [crash] * 9})], clock)
    for _ in range(5):
        queue.step()
    assert names_in(spool.outgoing) == ["4.dcm"]
    for clock.now_s in range(0, 900, 15):
        queue.step()
    assert names_in(spool.outgoing) == ["1.dcm", "2.dcm", "4.dcm"]
    assert names_in(spool.set_aside) == ["3.dcm", "3.txt"]
    assert not names_in(spool.incoming)


def test_a_worker_that_hangs_is_killed_and_the_next_object_is_filtered(spool, monkeypatch):
    monkeypatch.setattr("unspeckle.tools.node.filter_queue.MOST_CRASHES", 1)
    fill(spool.incoming, 1)
    os.mkfifo(endless := spool.outgoing / "pipe")  # opening it for the result blocks, as nobody reads
    clock = Clock()
    with local_runners(ReplaySettings(Settings("none")), 1) as runners:
        queue = FilterQueue(spool, runners, clock)
        with patch("unspeckle.tools.node.filter_queue.partial_in", return_value=endless):
            queue.step()
        fill(spool.incoming, 2)
        clock.now_s += STALL_S + 1
        eventually(lambda: queue.step() or not names_in(spool.incoming))
    assert names_in(spool.outgoing) == ["2.dcm"]
    assert "no progress for 120 s" in (spool.set_aside / "1.txt").read_text()


def test_a_long_cine_may_take_any_time_while_its_result_grows(spool):
    fill(spool.incoming, 1)
    runner = Mock(**{"submit.return_value": Future()})
    clock = Clock()
    queue = FilterQueue(spool, [runner], clock)
    queue.step()
    _, partial = runner.submit.call_args.args
    for size in (1, 2, 3, 3, 3):
        runner.kill.assert_not_called()
        partial.write_bytes(bytes(size))
        clock.now_s += STALL_S - 1
        queue.step()
    runner.kill.assert_called_once()


def test_originals_never_take_the_room_that_their_results_need(spool, monkeypatch):
    def accept():
        (partial := spool.incoming / "partial").write_bytes(bytes(400))
        spool.accept(partial)

    usage = shutil.disk_usage(spool.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage._replace(free=1000))
    accept()
    accept()
    with pytest.raises(OSError, match="too full"):
        accept()
    assert len(objects_in(spool.incoming)) == 2


def test_a_spool_is_private_and_has_one_node(spool, tmp_path):
    def refusal(folder):
        with pytest.raises(UnspeckleError) as caught, Spool(folder).opened():
            pass
        return str(caught.value)

    assert {each.stat().st_mode & 0o777 for each in spool.folder.iterdir() if each.is_dir()} == {0o700}
    assert "another node" in refusal(spool.folder)
    (tmp_path / "incoming").mkdir()
    assert "was not made by a node" in refusal(tmp_path)
    (tmp_path / MARKER).write_text('{"format_version": 2}')
    assert "newer unspeckle" in refusal(tmp_path)
