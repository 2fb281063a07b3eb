"""Renders a report as one file that needs no other."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import jinja2

from ... import __version__
from ...engines.pixels.arrays import Pixels

TITLES = {"calibration.html": "calibration", "evaluation.html": "evaluation", "profile.html": "latency profile"}
WARNING = "Warning: "  # a verdict's line that starts so stands out on the page
NUMBERING = "Files are numbered in the order of their paths, as a name can be a patient's. The command printed the key."


def picture(image: Pixels) -> str:
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", image)[1].data).decode()


def scanner_use(not_adapted: Mapping[str, int], total: int, unit: str) -> str:
    """`not_adapted` counts the images or frames that did not get the file's network, by reason."""
    use = f"applied to {total - sum(not_adapted.values())} of {total} {unit}"
    if not not_adapted:
        return use
    others = ", and not to the others" if sum(not_adapted.values()) < total else ""
    among_others = " for instance" if len(not_adapted) > 1 else ""
    return f"{use}{others},{among_others} as {max(not_adapted, key=not_adapted.__getitem__)}"


def scanner_sentence(use: str, is_always_applied: bool) -> str:
    return f"{'' if is_always_applied else WARNING}The scanner file was {use}."


def about(
    settings: Mapping[str, str], scanner: str | Path | None, inputs: Mapping[str, str], use: str
) -> dict[str, str]:
    """What every report says of itself. `inputs` are a ledger's rows, and `use` is what became of the scanner file."""
    scanner_row = f"{Path(scanner).name}: {use}" if scanner else "none"
    numbering = {"File numbers": NUMBERING} if inputs else {}
    return {"Version": f"unspeckle {__version__}", **settings, "Scanner file": scanner_row, **inputs, **numbering}


def render(template: str, verdict: Sequence[str], about: Mapping[str, str], **values: object) -> bytes:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    values |= {"title": TITLES[template], "verdict": verdict, "about": about, "picture": picture}
    values["warning"] = WARNING
    return environment.get_template(template).render(values).encode()


def is_rendered(path: Path, template: str) -> bool:
    """Whether the file is such a report, which a new one may replace."""
    with path.open("rb") as file:
        return f"<title>unspeckle {TITLES[template]}</title>".encode() in file.read(1000)
