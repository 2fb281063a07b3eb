"""`unspeckle node`."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.errors import UnspeckleError
from ...stream.files.contract import DEFAULT_SYNTAX
from ...stream.pacs import tls
from ...stream.pacs.peers import Destination, Listener, checked_title
from ...stream.pacs.receiver import receiving
from ...stream.pacs.sender import Sender
from ...stream.supervision.shutdown import interrupt_on_signals
from .. import options
from ..dicom_options import Sending, Syntax
from ..node.filter_queue import FilterQueue
from ..node.send_queue import SendQueue
from ..node.spool import Spool
from ..replay.job import ReplaySettings
from ..replay.workers import local_runners

log = logging.getLogger(__name__)

DICOM_PORT = 11112


def node(
    *,
    spool: Annotated[Path, Option(file_okay=False, help="A folder of its own, for what is not yet delivered.")],
    port: Annotated[int, Option(min=0, max=65535, help="Where it listens. 0 takes a free one.")] = DICOM_PORT,
    host: Annotated[str, Option(help="The address on which it listens.")] = "127.0.0.1",
    accept_from: Annotated[
        list[str] | None, Option(metavar="AE", help="A title that may call. May be repeated. Needed beyond loopback.")
    ] = None,
    tls_cert: Annotated[Path | None, Option(help="Listen with TLS, and show this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its key, unless that is in the same file.")] = None,
    tls_ca: Annotated[Path | None, Option(help="Take only callers with a certificate from this authority.")] = None,
    max_object_mb: Annotated[int, Option(min=1, help="Larger objects are refused.")] = 4096,
    sending: Sending,
    engine: options.Engine = DEFAULT_ENGINE,
    filtering: options.Filtering,
    deinterlace: options.Deinterlace = True,
    transfer_syntax: Syntax = DEFAULT_SYNTAX,
    jobs: Annotated[int, Option(min=1, help="Objects that are filtered at a time.")] = 1,
    forever: Annotated[bool, Option(help="Wait for its address, where that cannot be had at the start.")] = False,
) -> None:
    interrupt_on_signals()
    destination = sending.destination()
    if not destination:
        raise UnspeckleError("a node needs somewhere to send its results", "add --send AE@HOST:PORT")
    callers = tuple(map(checked_title, accept_from or []))
    listener = Listener(sending.own_title, host, port, callers, tls.for_listening(tls_cert, tls_key, tls_ca))
    listener.check_private(sending.allow_unencrypted)
    _check_not_itself(listener, destination)
    order = ReplaySettings(
        filtering.settings(engine), deinterlace=deinterlace, transfer_syntax=transfer_syntax, own_outputs="never"
    )
    order.settings.despeckler()  # so bad settings fail here, and not for every object
    files = Spool(spool)
    _log_with_times()
    with (
        suppress(KeyboardInterrupt),  # which is how a node ends
        files.opened(),
        local_runners(order, jobs) as runners,
        receiving(listener, files, max_object_mb << 20, is_patient=forever) as bound_port,
        SendQueue(files, Sender(destination, listener.title)).running(),
    ):
        log.info("Listening as %s, and sending to %s", Destination(listener.title, host, bound_port), destination)
        FilterQueue(files, runners).run()


def _check_not_itself(listener: Listener, destination: Destination) -> None:
    """It would pass over its own results, and so lose every one."""
    own_names = {listener.host}
    if listener.host in ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::"):
        own_names |= {"localhost", "127.0.0.1", "::1"}
    if destination.port == listener.port and destination.host in own_names:
        raise UnspeckleError(f"{destination} is the node itself", "give --send the address of the PACS")


def _log_with_times() -> None:
    for handler in logging.getLogger("unspeckle").handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
