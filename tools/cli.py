"""The `unspeckle` command."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import cv2
import typer

from .. import __version__
from ..engines.errors import EXIT_EXPECTED_FAILURE, UnspeckleError
from ..stream.endpoints.addresses import redacted
from ..stream.supervision.run_state import RunState
from .config import allow_switching_off, with_config
from .option_groups import with_groups_spread

EXIT_INTERRUPTED = 130  # as a shell reports Ctrl-C

# Each is the function of that name in the module of that name.
COMMANDS = {
    "live": "Despeckle a live source or a recording, and show it.",
    "replay": "Despeckle every frame of a file or a folder.",
    "node": "Receive DICOM, and send a PACS the despeckled results only.",
    "view": "Review a file or a folder in the browser, frame by frame.",
    "profile": "Show where the latency goes, and whether it is within the budget.",
    "acquire": "Run only the stage that publishes a source's frames.",
    "worker": "Run only the stage that despeckles.",
    "display": "Run only the stage that shows frames.",
    "keys": "Make the keys that let stages talk across hosts.",
    "bench": "Time each engine beside OpenCV's filters.",
    "evaluate": "Measure picture quality beside peers, and write a report.",
    "calibrate": "Measure a scanner, and adapt the default engine to it.",
    "engines": "List the engines.",
    "doctor": "Check what works here, and say how to get the rest.",
    "build": "Compile an engine for TensorRT.",
    "quantize": "Make an INT8 version of an engine.",
    "train": "Train a network and export it as an engine.",
    "distill": "Turn a trained DDPM into engines of 4, 2 and 1 steps.",
    "tune": "Tune the hybrid filter, and export it as an engine.",
}


class _Command(typer.core.TyperCommand):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        allow_switching_off(self.params)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"unspeckle {__version__}")
        raise typer.Exit


def _before_any(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def _app(chosen: str | None) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="Remove speckle from ultrasound video. Research software, not a medical device.")(_before_any)
    for name, summary in COMMANDS.items():
        app.command(name, help=summary, cls=_Command)(_load_command(name) if name == chosen else _only_listed)
    return app


def _load_command(name: str) -> Callable[..., None]:
    module = import_module(f".commands.{name}", __package__)
    return with_config(with_groups_spread(getattr(module, name)))


def _only_listed() -> None:
    """Stands in for each command that was not chosen, as importing them all would slow every start."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe has no σ
    atexit.register(gc.freeze)  # or the exit walks every library's objects, several times
    log = logging.getLogger("unspeckle")
    log.addHandler(logging.StreamHandler(sys.stdout))  # stderr is for the one line that ends a failed run
    log.setLevel(logging.INFO)
    log.propagate = False
    arguments = sys.argv[1:] or ["--help"]
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    try:
        app = _app(chosen)
        sys.exit(app(arguments, "unspeckle", standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{redacted(error.format_message()).rstrip('.')}; see --help")
    except UnspeckleError as error:
        _fail(str(error))
    except OSError as error:
        name = f"{redacted(str(error.filename))}: " if error.filename else ""
        _fail(f"{name}{error.strerror or error}; check the path, its permissions and free space")
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
        _fail("there is not enough memory for frames of this size; crop them, or allow more")
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(EXIT_INTERRUPTED)


def _fail(message: str) -> None:
    if RunState.of_this_run().claim("failure"):  # when several stages fail at once, only the first one says why
        print("unspeckle:", *message.splitlines(), file=sys.stderr)
    sys.exit(EXIT_EXPECTED_FAILURE)
