"""`unspeckle keys`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ...stream.links.keys import make_keys


def keys(file: Annotated[Path, Argument(help="The file to write.")] = Path("unspeckle.keys")) -> None:
    make_keys(file)
    print(f"Wrote {file}. Copy it to each host over a safe channel, and give every stage --keys {file}")
