"""The options that `replay` and `node` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from ..stream.files.contract import TransferSyntax
from ..stream.pacs import tls
from ..stream.pacs.peers import DEFAULT_TITLE, Destination, checked_title

Syntax = Annotated[TransferSyntax, Option(help="How DICOM is stored. All are lossless.")]


@dataclass(frozen=True)
class Sending:
    send: Annotated[str | None, Option(metavar="AE@HOST:PORT", help="Send the DICOM results to this PACS.")] = None
    title: Annotated[str, Option(metavar="AE", help="Our own AE title.")] = DEFAULT_TITLE
    send_ca: Annotated[Path | None, Option(help="Send with TLS, to a PACS that this PEM authority vouches for.")] = None
    send_cert: Annotated[Path | None, Option(help="Our PEM certificate, for a PACS that asks for one.")] = None
    send_key: Annotated[Path | None, Option(help="Its key, unless that is in the same file.")] = None
    allow_unencrypted: Annotated[
        bool, Option("--allow-unencrypted", help="Let DICOM go beyond loopback without TLS.")
    ] = False

    @property
    def own_title(self) -> str:
        return checked_title(self.title)

    def destination(self) -> Destination | None:
        if self.send is None:
            return None
        checked_title(self.title)
        destination = Destination.parse(self.send, tls.for_sending(self.send_cert, self.send_key, self.send_ca))
        destination.check_private(self.allow_unencrypted)
        return destination
