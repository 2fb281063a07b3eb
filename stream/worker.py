"""The second stage: receive, check age, despeckle, publish."""

import gc
from contextlib import closing
from dataclasses import replace
from threading import Event

import msgspec

from ..engines.settings import Settings
from .intake import Intake
from .links.inlet import Inlet
from .links.keys import Keys
from .links.outlet import Outlet
from .links.tracking import following_tracking
from .publisher import GOODBYE_S
from .pulse import pulse
from .rack import Rack


def run_worker(
    settings: Settings,
    upstream: str,
    address: str,
    budget_ms: float,
    stop: Event,
    keys: Keys | None = None,
    fallback: bool = True,
) -> None:
    rack = Rack(settings, budget_ms, fallback)
    with (
        closing(Inlet(upstream, keys)) as inlet,
        closing(Outlet(address, keys)) as outlet,
        following_tracking(upstream, keys, outlet.tracking_wanted, outlet.track),
    ):
        intake = Intake(inlet, "worker", budget_ms)
        warm = False
        for frame in intake.frames(stop):
            if not warm:  # the first frame pays for compiling, so it is never shown
                pulse.excuse()
            clean = rack.process(frame, outlet.wish)
            facts = msgspec.structs.replace(
                clean.facts, tally=intake.tally, rehearsal=frame.facts.rehearsal or not warm
            )
            outlet.publish(replace(clean, facts=facts))
            rack.review(frame, outlet.downstream_ms)
            if not warm:
                gc.freeze()  # so that no collection walks the libraries' objects in mid-frame
                warm = True
            # A recording starts when we ask for more, so let the display get ready first.
            while frame.facts.rehearsal and not (outlet.taken.wait(0.05) or stop.is_set()):
                pulse.beat()
        pulse.excuse()
        if intake.ended:
            outlet.end(intake.tally, GOODBYE_S)
            pulse.linger(stop)
