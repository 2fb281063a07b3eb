"""The viewer's server, with a program in the place of the page."""

import asyncio
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import aiohttp
import msgspec
import numpy as np

from unspeckle.stream.frame import Facts, Frame, Tally
from unspeckle.stream.monitoring.drop_counter import DropCounter
from unspeckle.stream.monitoring.statistics import Statistics
from unspeckle.stream.sinks.browser import BrowserSink, history
from unspeckle.stream.sinks.browser.history import History, Shown
from unspeckle.stream.sinks.contract import SinkContext, SinkOptions

SECOND_NS = 1_000_000_000


def frame(number, feed=1):
    return Frame(np.full((10, 10), number, np.uint8), Facts(Tally(feed, number), time.monotonic_ns()))


def test_a_tab_that_was_busy_while_frames_came_late_rests_and_then_gets_the_newest():
    statistics = Statistics(33, DropCounter(""))
    context = SinkContext(statistics, SinkOptions(open_browser=False), lambda *_: None, threading.Event())

    async def next_number(socket, pixels, **report):
        await socket.send_json({"type": "next", "original": False, **report})
        total, header = struct.unpack("<II", await pixels.content.readexactly(8))
        return msgspec.json.decode((await pixels.content.readexactly(total - 8))[:header])["number"]

    async def be_a_slow_tab(sink):
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{sink.url}frames?tab=a") as socket,
            session.get(f"{sink.url}pixels?tab=a") as pixels,
        ):
            sink.show(frame(1))
            assert await next_number(socket, pixels) == 1
            for number in (2, 3):
                sink.show(frame(number))
            statistics.late += 1
            await asyncio.sleep(0.1)
            asked_at = time.monotonic()
            assert await next_number(socket, pixels, paint_ms=100) == 3
            assert time.monotonic() - asked_at > 0.19

    def run():  # on a thread of its own, as Playwright may have left its event loop running on this one
        with closing(BrowserSink("browser", context)) as sink:
            asyncio.run(be_a_slow_tab(sink))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(run).result()


def test_the_history_holds_five_seconds_of_one_feed_within_its_memory(monkeypatch):
    def serials_after(*feeds, is_watched=True):
        kept = History()
        for serial, feed in enumerate(feeds):
            kept.add(Shown(frame(serial, feed), serial * SECOND_NS, serial), is_watched=is_watched)
        return [each.serial for each in kept.up_to(kept.newest)]

    assert serials_after(*[1] * 9) == [3, 4, 5, 6, 7, 8]
    assert serials_after(1, 1, 2, 2) == [2, 3]
    assert serials_after(1, 1, 1, is_watched=False) == [2]
    monkeypatch.setattr(history, "HISTORY_BYTES", 250)
    assert serials_after(1, 1, 1, 1) == [2, 3]
