"""The second stage: receive, check age, despeckle, publish."""

from contextlib import closing
from threading import Event

from msgspec.structs import replace

from ..engines.settings import Settings
from .frame import Frame
from .intake import Intake
from .links.inlet import Inlet
from .links.outlet import Outlet
from .publisher import GOODBYE_S
from .rack import Rack


def run_worker(settings: Settings, upstream: str, address: str, budget_ms: float, stop: Event) -> None:
    rack = Rack(settings)
    with closing(Inlet(upstream)) as inlet, closing(Outlet(address)) as outlet:
        intake = Intake(inlet, "worker", budget_ms)
        warm = False
        for frame in intake.frames(stop):
            clean, treatment = rack.process(frame.pixels, outlet.wish)
            # The first frame pays for compiling, so it is never shown.
            rehearsal, warm = frame.facts.rehearsal or not warm, True
            facts = replace(frame.facts, tally=intake.tally, treatment=treatment, rehearsal=rehearsal)
            outlet.publish(Frame(clean, facts.stamped("despeckle"), frame.pixels))
            if frame.facts.rehearsal:
                # A recording starts when we ask for more, so let the display get ready first.
                while not (outlet.taken.wait(0.05) or stop.is_set()):
                    pass
        if intake.ended:
            outlet.end(intake.tally, GOODBYE_S)
