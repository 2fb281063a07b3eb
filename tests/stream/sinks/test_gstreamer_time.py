"""The `gst:` sink keeps the scanner's time."""

import threading
from contextlib import closing

import av
import numpy as np
import pytest
from running import eventually
from samples import speckled

from unspeckle.stream.frame import Facts, Frame, Tally
from unspeckle.stream.monitoring.drop_counter import DropCounter
from unspeckle.stream.monitoring.statistics import Statistics
from unspeckle.stream.sinks import open_sink
from unspeckle.stream.sinks.contract import SinkContext, SinkOptions

pytestmark = pytest.mark.usefixtures("gstreamer")


def stamps_through(ending, times_s):
    """Those of the buffers, for frames that arrive 20 ms apart."""
    context = SinkContext(Statistics(33, DropCounter("")), SinkOptions(), lambda *_: None, threading.Event())
    stamps_s = []
    with closing(open_sink(f"gst:identity name=spy ! {ending}", context)) as sink:
        spy = sink._pipeline.bin.get_by_name("spy")
        spy.connect("handoff", lambda _, buffer: stamps_s.append(buffer.pts / 1e9))
        for index, time_s in enumerate(times_s):
            sink.show(Frame(speckled(), Facts(Tally(1, index + 1), index * 20_000_000, source_time_s=time_s)))
            eventually(lambda index=index: len(stamps_s) > index)
    return stamps_s


@pytest.mark.parametrize("muxer", ["jpegenc ! matroskamux", "x264enc tune=zerolatency ! mp4mux"])
def test_a_file_has_the_scanner_s_intervals_and_runs_on_when_its_clock_jumps(tmp_path, muxer):
    times_s = [1011.375, 1011.5, 1012.0, 3.0, 3.25, 1798000000.0, 1798000000.5]
    assert stamps_through(f"{muxer} ! filesink location={tmp_path}/out", times_s) == times_s
    with av.open(tmp_path / "out") as container:
        stored_s = [frame.time for frame in container.decode(video=0)]
    assert stored_s[0] < 100
    assert np.diff(stored_s) == pytest.approx([0.125, 0.5, 0.02, 0.25, 0.02, 0.5], abs=0.002)


def test_no_sink_waits_for_a_scanner_s_clock_that_runs_ahead():
    times_s = [9.0 * index for index in range(40)]  # waiting would take six minutes
    assert stamps_through("fakesink sync=true", times_s) == times_s


def test_without_a_usable_time_a_frame_has_that_of_its_arrival():
    assert stamps_through("fakesink", [None, -5.0, 1e18]) == [0, 0.02, 0.04]
