"""The second stage: receive, check age, despeckle, publish."""

from contextlib import closing
from threading import Event

from msgspec.structs import replace

from ..engines.settings import Settings
from .frame import Frame
from .intake import Intake
from .links.inlet import Inlet
from .links.keys import Keys
from .links.outlet import Outlet
from .links.tracking import following_tracking
from .publisher import GOODBYE_S
from .rack import Rack


def run_worker(
    settings: Settings, upstream: str, address: str, budget_ms: float, stop: Event, keys: Keys | None = None
) -> None:
    rack = Rack(settings)
    with (
        closing(Inlet(upstream, keys)) as inlet,
        closing(Outlet(address, keys)) as outlet,
        following_tracking(upstream, keys, outlet.tracking_wanted, outlet.track),
    ):
        intake = Intake(inlet, "worker", budget_ms)
        warm = False
        for frame in intake.frames(stop):
            clean, change, treatment = rack.process(frame, outlet.wish)
            # The first frame pays for compiling, so it is never shown.
            rehearsal, warm = frame.facts.rehearsal or not warm, True
            facts = replace(frame.facts, tally=intake.tally, treatment=treatment, rehearsal=rehearsal)
            outlet.publish(Frame(clean, facts.stamped("despeckle"), change))
            if frame.facts.rehearsal:
                # A recording starts when we ask for more, so let the display get ready first.
                while not (outlet.taken.wait(0.05) or stop.is_set()):
                    pass
        if intake.ended:
            outlet.end(intake.tally, GOODBYE_S)
