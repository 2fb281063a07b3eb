"""Sends one choice of engine and strength to `live --to tcp://…`."""

import time
from contextlib import closing

from ...engines.errors import UnspeckleError
from . import wire
from .keys import Keys
from .requester import Requester

PATIENCE_S = 2.0


def send_choice(address: str, keys: Keys | None, choice: wire.ChoiceRequest) -> bool:
    """False if nothing answers. It has a connection of its own, so any thread may call it."""
    deadline = time.monotonic() + PATIENCE_S
    with closing(Requester(address, keys)) as requester:
        while time.monotonic() < deadline:
            reply, _ = requester.ask(choice)
            if isinstance(reply, wire.Chosen):
                if reply.refusal:
                    raise UnspeckleError(reply.refusal)
                return True
    return False
