"""Removes speckle from live ultrasound video. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .engines.despeckler import Despeckler
    from .engines.errors import UnspeckleError
    from .engines.pixels.echoes import b_mode
    from .engines.pixels.sector import Sector
    from .stream.publisher import Publisher
    from .stream.subscriber import Subscriber

__version__ = "0.3.0"
__all__ = ["Despeckler", "Publisher", "Sector", "Subscriber", "UnspeckleError", "b_mode"]

# Loaded on first use, so that each process pays only for the libraries it needs.
_HOMES = {
    "Despeckler": ".engines.despeckler",
    "Publisher": ".stream.publisher",
    "Sector": ".engines.pixels.sector",
    "Subscriber": ".stream.subscriber",
    "UnspeckleError": ".engines.errors",
    "b_mode": ".engines.pixels.echoes",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
