"""The second stage: receive, check age, despeckle, publish."""

import gc
from contextlib import closing
from dataclasses import replace
from threading import Event

import msgspec

from ...engines.settings import Settings
from ..budget.live_filter import LiveFilter
from ..links.client import FrameClient
from ..links.keys import Keys
from ..links.server import GOODBYE_S, FrameServer
from ..links.tracking import following_tracking
from ..supervision.heartbeat import Heartbeat
from ..supervision.run_state import RunState
from .receiver import FrameReceiver
from .time_limit import ALL_READY


def run_worker(
    settings: Settings,
    upstream: str,
    address: str,
    budget_ms: float,
    stop: Event,
    heartbeat: Heartbeat,
    keys: Keys | None = None,
    fallback: bool = True,
    forever: bool = False,
) -> None:
    live_filter = LiveFilter(settings, budget_ms, fallback)
    with (
        closing(FrameClient(upstream, keys)) as client,
        closing(FrameServer(address, keys)) as server,
        following_tracking(upstream, keys, server.tracking_wanted, server.track),
    ):
        receiver = FrameReceiver(client, "worker", budget_ms, forever=forever)
        receiver.between_feeds = lambda: server.pause(receiver.tally)
        is_warm = False  # the first frame pays for compiling, so it is never shown
        all_are_ready = False
        while not (stop.is_set() or receiver.ended):
            heartbeat.beat(worked=receiver.has_worked)
            if not all_are_ready and server.taken.is_set():
                all_are_ready = True
                RunState.of_this_run().claim(ALL_READY)

            frame = receiver.take(of_any_age=not is_warm)
            if frame is None:
                continue
            if live_filter.should_skip(frame.facts):
                receiver.counter.drop("paced")
                continue
            if not is_warm:
                heartbeat.expect_long_task()
            clean = live_filter.process(frame, server.choice)
            is_warm_up = frame.facts.warm_up or not is_warm
            facts = msgspec.structs.replace(clean.facts, tally=receiver.tally, warm_up=is_warm_up)
            server.publish(replace(clean, facts=facts))
            live_filter.review(frame, server.downstream_ms)

            if not is_warm:
                gc.freeze()  # so that no collection walks the libraries' objects in mid-frame
                is_warm = True
            if frame.facts.warm_up:
                _wait_for_display(server, stop, heartbeat)

        heartbeat.expect_long_task()
        if receiver.ended:
            server.end(receiver.tally, GOODBYE_S)
            heartbeat.wait_for_end_of_run(stop)


def _wait_for_display(server: FrameServer, stop: Event, heartbeat: Heartbeat) -> None:
    """A file starts to play when we ask for the next frame, so the display must be ready before we do."""
    while not (server.taken.wait(0.05) or stop.is_set()):
        heartbeat.beat()
