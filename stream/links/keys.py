"""The secret that the hosts of one rig share."""

import os
from pathlib import Path

import msgspec
import zmq

from ...engines.errors import UnspeckleError


class Keys(msgspec.Struct, frozen=True):
    """A CURVE key pair in Z85. Both ends of a link use the same pair, and admit no other."""

    format_version: int
    public: str
    secret: str


def make_keys(path: Path) -> None:
    public, secret = zmq.curve_keypair()
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(msgspec.json.encode(Keys(1, public.decode(), secret.decode())))
    except FileExistsError as error:
        raise UnspeckleError(f"{path} exists already; delete it or choose another name") from error


def load_keys(path: str | Path | None) -> Keys | None:
    if path is None:
        return None
    try:
        keys = msgspec.json.decode(Path(path).read_text(encoding="utf-8-sig"), type=Keys)
        if (
            keys.format_version == 1
            and len(keys.secret) == 40
            and zmq.curve_public(keys.secret.encode()).decode() == keys.public
        ):
            return keys
    except (msgspec.DecodeError, ValueError, zmq.ZMQError):
        pass
    raise UnspeckleError(f"{path} is not a key file of this version; copy it again, or run `unspeckle keys`")
