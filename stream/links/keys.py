"""The secret that the hosts of one rig share."""

import os
from pathlib import Path

import msgspec
import zmq

from ...engines.errors import UnspeckleError

FORMAT_VERSION = 1
KEY_CHARACTERS = 40


class Keys(msgspec.Struct, frozen=True):
    """A CURVE key pair in Z85. Both ends of a link use the same pair, and admit no other."""

    format_version: int
    public: str
    secret: str


def make_keys(path: Path) -> None:
    public, secret = zmq.curve_keypair()
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(msgspec.json.encode(Keys(FORMAT_VERSION, public.decode(), secret.decode())))
    except FileExistsError as error:
        raise UnspeckleError(f"{path} exists already; delete it or choose another name") from error


def _is_a_pair(keys: Keys) -> bool:
    return len(keys.secret) == KEY_CHARACTERS and zmq.curve_public(keys.secret.encode()).decode() == keys.public


def load_keys(path: str | Path | None) -> Keys | None:
    if path is None:
        return None
    try:
        keys = msgspec.json.decode(Path(path).read_text(encoding="utf-8-sig"), type=Keys)
        if keys.format_version == FORMAT_VERSION and _is_a_pair(keys):
            return keys
    except (msgspec.DecodeError, ValueError, zmq.ZMQError):
        pass
    raise UnspeckleError(f"{path} is not a key file of this version; copy it again, or run `unspeckle keys`")
