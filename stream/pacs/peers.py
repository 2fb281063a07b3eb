"""The two ends of a DICOM link as users name them, and what each needs beyond loopback."""

import re
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from ...engines.errors import UnspeckleError
from ..endpoints.addresses import is_loopback

DEFAULT_TITLE = "UNSPECKLE"


def checked_title(text: str) -> str:
    title = text.strip(" ")
    if not re.fullmatch(r"[ -~]{1,16}", title) or "\\" in title:
        raise UnspeckleError(f"{text!r} is not an AE title", "give 1 to 16 ASCII characters, without a backslash")
    return title


@dataclass(frozen=True)
class Destination:
    """Where objects are sent."""

    title: str
    host: str
    port: int
    tls: ssl.SSLContext | None = None

    @classmethod
    def parse(cls, text: str, tls: ssl.SSLContext | None = None) -> Self:
        title, _, address = text.rpartition("@")
        with suppress(ValueError):
            parts = urlsplit(f"//{address}")
            if title and parts.hostname and parts.port and parts.netloc == address:
                parts.hostname.encode("idna")  # which fails for what can be no host's name
                return cls(checked_title(title), parts.hostname, parts.port, tls)
        raise UnspeckleError(f"{text!r} is not a DICOM address", "write it like PACS@127.0.0.1:4242")

    def check_private(self, allow_unencrypted: bool) -> None:
        if not (is_loopback(self.host) or self.tls or allow_unencrypted):
            remedy = "add --send-ca for TLS, or --allow-unencrypted on a network that you trust"
            raise UnspeckleError(f"sending to {self} would put patient data on the network unencrypted", remedy)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.title}@{host}:{self.port}"


@dataclass(frozen=True)
class Listener:
    """Where objects are received."""

    title: str
    host: str
    port: int
    callers: tuple[str, ...] = ()  # the titles that may call. Any may, if there are none.
    tls: ssl.SSLContext | None = None

    def check_private(self, allow_unencrypted: bool) -> None:
        if is_loopback(self.host):
            return
        if not (self.tls or allow_unencrypted):
            remedy = "add --tls-cert and --tls-key, or --allow-unencrypted on a network that you trust"
            raise UnspeckleError(f"listening on {self.host} would put patient data on the network unencrypted", remedy)
        if not self.callers:
            remedy = "name each sender's AE title with --accept-from"
            raise UnspeckleError(f"listening on {self.host} would take objects from anyone", remedy)
