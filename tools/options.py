"""Options that several commands share, so that they mean the same in each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from ..engines.catalogue import DEFAULT_STRENGTH, with_steps
from ..engines.settings import Settings
from ..stream.sinks import SINK_CHOICES
from ..stream.sources import SOURCE_CHOICES

DEFAULT_BUDGET_MS = 33.0
VIEWER_PORT = 8765
CAPTURE_ADDRESS = "tcp://127.0.0.1:5555"
RESULT_ADDRESS = "tcp://127.0.0.1:5556"


def _positive(value: float | None) -> float | None:
    if value is not None and not 1e-4 <= value <= 1e8:
        raise BadParameter(f"must be from 0.0001 to 100000000, not {value}")
    return value


Engine = Annotated[str, Option(help="A name from `unspeckle engines`, or an engine's file.")]
Runtime = Annotated[str, Option(help="auto, tensorrt, openvino or openvino-fp32.")]
Strength = Annotated[float, Option(min=0, max=1, help="From 0 (unchanged) to 1.")]
Threads = Annotated[int | None, Option(min=1, help="CPU threads for the engine.", show_default="all cores")]
Regions = Annotated[
    list[str] | None,
    Option(help="X,Y,WIDTH,HEIGHT of an image area, which may be repeated, or all for no masks.", show_default="auto"),
]
Mask = Annotated[str | None, Option(metavar="FILE", help="An image that is white where the tissue is.")]
Deinterlace = Annotated[bool, Option(help="Undo interlacing that is declared, or that shows as combing.")]
Echoes = Annotated[bool, Option("--echoes", help="An array with no value below 0 is an envelope, not grey levels.")]
ShowBanners = Annotated[bool, Option(help="Mark unfiltered frames in the picture. Off is for programs that read it.")]
SamplerSteps = Annotated[int | None, Option("--steps", help="For ddpm: 1, 2 or 4.", show_default="1")]
Temporal = Annotated[bool, Option(help="Steady cines and live feeds from frame to frame.")]
Scanner = Annotated[str | None, Option(metavar="FILE", help="A file from `unspeckle calibrate`.")]

Source = Annotated[str, Argument(help=f"One of {SOURCE_CHOICES}.")]
Fps = Annotated[float | None, Option(callback=_positive, help="Replaces a file's own frame rate.")]
Loop = Annotated[bool, Option("--loop", help="Play a file again and again.")]
Forever = Annotated[bool, Option(help="Wait for the source, outlive the end of a feed, and number the recordings.")]
Seconds = Annotated[float | None, Option(callback=_positive, help="Stop after this long, not counting the warm-up.")]
Record = Annotated[Path | None, Option(dir_okay=False, help="Record the raw feed, losslessly, to this .mkv file.")]

BudgetMs = Annotated[float, Option(callback=_positive, help="From capture to the sinks. Later frames are marked LATE.")]
Fallback = Annotated[bool, Option(help="Step down to cheaper engines to hold the budget.")]
MetricsPort = Annotated[int | None, Option(min=1, max=65535, help="Serve Prometheus metrics on this loopback port.")]
TraceFile = Annotated[Path | None, Option(hidden=True)]
Sinks = Annotated[list[str] | None, Option("--to", help=f"{SINK_CHOICES}. May be repeated.", show_default="browser")]
Stats = Annotated[Path | None, Option(dir_okay=False, help="Write statistics to this JSON file at the end.")]
Host = Annotated[str, Option(help="Where the viewer listens. Beyond loopback it asks for a token.")]
Port = Annotated[int, Option(min=0, max=65535, help="The viewer's port. 0 takes a free one.")]
OpenBrowser = Annotated[bool, Option("--open/--no-open", help="Open the viewer in a browser.")]
AllowUnencrypted = Annotated[bool, Option("--allow-unencrypted", help="Let igtl:// listen beyond loopback.")]

KeysFile = Annotated[Path | None, Option(help="A file from `unspeckle keys`. Needed beyond loopback.")]
Upstream = Annotated[str, Option("--from", help="The address of the stage before this one.")]
Listen = Annotated[str, Option(help="The address on which this stage publishes.")]


@dataclass(frozen=True)
class Filtering:
    """How frames are despeckled, in `live`, `worker`, `replay` and `profile`."""

    runtime: Runtime = "auto"
    strength: Strength = DEFAULT_STRENGTH
    threads: Threads = None
    region: Regions = None
    mask: Mask = None
    steps: SamplerSteps = None
    temporal: Temporal = True
    scanner: Scanner = None

    def settings(self, engine: str) -> Settings:
        return Settings(
            engine=with_steps(engine, self.steps),
            runtime=self.runtime,
            strength=self.strength,
            threads=self.threads,
            region=tuple(self.region or ["auto"]),
            temporal=self.temporal,
            scanner=self.scanner,
            mask=self.mask,
        )


@dataclass(frozen=True)
class Capturing:
    """In `live` and `acquire`."""

    fps: Fps = None
    loop: Loop = False
    seconds: Seconds = None
    record: Record = None
    deinterlace: Deinterlace = True
    echoes: Echoes = False


@dataclass(frozen=True)
class Showing:
    """In `live` and `display`."""

    to: Sinks = None
    banners: ShowBanners = True
    stats: Stats = None
    host: Host = "127.0.0.1"
    port: Port = VIEWER_PORT
    open: OpenBrowser = True
    allow_unencrypted: AllowUnencrypted = False
    metrics_port: MetricsPort = None
    trace: TraceFile = None


def stepped(engines: Sequence[str], steps: int | None) -> list[str]:
    """Among several engines, --steps is for ddpm alone."""
    if "ddpm" in engines:
        return [with_steps(name, steps) if name == "ddpm" else name for name in engines]
    return [with_steps(name, steps) for name in engines]  # which refuses --steps for any other engine
