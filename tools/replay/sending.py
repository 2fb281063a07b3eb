"""`replay --send`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...stream.pacs.peers import Destination
from ...stream.pacs.sender import Sender, UnreachableError
from ..progress import progress_bar
from .manifest import printable


def send_files(files: Sequence[Path], destination: Destination, own_title: str, remedy: str) -> None:
    """One that the receiver refuses does not stop the rest."""
    sent = 0
    causes = []
    with closing(Sender(destination, own_title)) as sender, progress_bar(len(files)) as advance:
        for file in files:
            try:
                sender.send(file)
                sent += 1
            except UnreachableError as error:
                causes.append(error.cause)
                break
            except UnspeckleError as error:
                causes.append(printable(f"{file}: {error.cause}"))
            advance("sent")
    if sent:
        print(f"Sent {sent} object(s) to {destination}")
    for cause in causes[:-1]:
        print(cause)
    if causes:
        raise UnspeckleError(f"{len(files) - sent} of {len(files)} object(s) were not sent ({causes[-1]})", remedy)
