"""Answers C-ECHO, and takes ultrasound and secondary captures by C-STORE."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from socketserver import BaseServer
from typing import Any, Protocol

from pydicom import Dataset, uid
from pynetdicom import AE, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import Event
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import register_uid
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from ...engines.errors import UnspeckleError
from ..files.dicom import READABLE_SYNTAXES
from .connection import PACKET_BYTES, SILENCE_S, apply_limits, hang_up
from .peers import Listener
from .upload import Upload, UploadingProvider

log = logging.getLogger(__name__)

LISTEN_AGAIN_S = 1.0
MOST_ASSOCIATIONS = 16
IDLE_S = 600  # some scanners keep an association open through a whole examination

_VERIFICATION = "1.2.840.10008.1.1"
_RETIRED_CLASSES = {  # which older scanners still send
    "RetiredUltrasoundImageStorage": "1.2.840.10008.5.1.4.1.1.6",
    "RetiredUltrasoundMultiFrameImageStorage": "1.2.840.10008.5.1.4.1.1.3",
}
_CLASSES = (
    uid.UltrasoundImageStorage,
    uid.UltrasoundMultiFrameImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    *_RETIRED_CLASSES.values(),
)
_SUCCESS = 0x0000
_OUT_OF_RESOURCES = 0xA700
_CANNOT_UNDERSTAND = 0xC000
_COMMENT_CHARACTERS = 64

for _keyword, _class in _RETIRED_CLASSES.items():
    register_uid(_class, _keyword, StorageServiceClass)


class Inbox(Protocol):
    incoming: Path  # the folder in which objects are written as they arrive

    def accept(self, partial: Path) -> Path:
        """Makes the file durable under a name of its own, or raises OSError."""


@contextmanager
def receiving(listener: Listener, inbox: Inbox, most_bytes: int, *, is_patient: bool = False) -> Iterator[int]:
    """Serves in the background, and gives the port. If it `is_patient`, it waits until its address can be had."""
    entity = _entity(listener)
    handlers: list[Any] = [
        (evt.EVT_CONN_OPEN, apply_limits),
        (evt.EVT_CONN_OPEN, _upload_to_disk, [inbox.incoming, most_bytes]),
        (evt.EVT_REQUESTED, _follow_senders_preference),
        (evt.EVT_REJECTED, _report_rejection),
        (evt.EVT_C_STORE, _store, [inbox]),
        (evt.EVT_CONN_CLOSE, _discard_unfinished),
    ]
    server = _server_once_free(entity, listener, handlers) if is_patient else _server(entity, listener, handlers)
    threading.Thread(target=server.serve_forever, args=(0.1,), name="receiver", daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        BaseServer.shutdown(server)  # pynetdicom's own is only for a server that it has started itself
        server.server_close()
        for association in entity.active_associations:
            hang_up(association)


def _server(entity: AE, listener: Listener, handlers: list[Any]) -> Any:
    try:
        return entity.make_server(
            (listener.host, listener.port),
            evt_handlers=handlers,
            server_class=_Server,
            request_handler=_handler_for(listener),
        )
    except (OSError, UnicodeError) as error:
        cause = f"the node cannot listen on {listener.host} port {listener.port}: {getattr(error, 'strerror', error)}"
        raise UnspeckleError(cause, "choose another --host or --port") from error


def _server_once_free(entity: AE, listener: Listener, handlers: list[Any]) -> Any:
    """At boot the network may not be up yet, and at a restart the last node may still hold the port."""
    last_cause = None
    while True:
        try:
            return _server(entity, listener, handlers)
        except UnspeckleError as error:
            if error.cause != last_cause:
                log.warning("Waiting, as %s", error.cause)
            last_cause = error.cause
        time.sleep(LISTEN_AGAIN_S)


def _entity(listener: Listener) -> AE:
    entity = AE(listener.title)
    entity.require_calling_aet = list(listener.callers)
    entity.maximum_associations = MOST_ASSOCIATIONS
    entity.maximum_pdu_size = PACKET_BYTES
    entity.network_timeout = IDLE_S
    entity.add_supported_context(_VERIFICATION)
    for sop_class in _CLASSES:
        entity.add_supported_context(sop_class, list(READABLE_SYNTAXES))
    return entity


class _Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 2 * MOST_ASSOCIATIONS


def _handler_for(listener: Listener) -> type[RequestHandler]:
    class Handler(RequestHandler):
        """Shakes hands on the caller's own thread. pynetdicom would let one silent caller stop all the others."""

        def handle(self) -> None:
            if listener.tls:
                try:
                    self.request.settimeout(SILENCE_S)
                    self.request = listener.tls.wrap_socket(self.request, server_side=True)
                except OSError as error:
                    log.warning("Turned away %s, as TLS failed: %s", self.client_address[0], error)
                    return
            super().handle()

    return Handler


def _upload_to_disk(opened: Event, folder: Path, most_bytes: int) -> None:
    opened.assoc.dimse = UploadingProvider(opened.assoc, folder, most_bytes)
    opened.assoc.dul.daemon = True


def _follow_senders_preference(requested: Event) -> None:
    """A sender names first the syntax in which it has the object, and may be unable to convert it."""
    request = requested.assoc.requestor.primitive
    assert request
    for context in request.presentation_context_definition_list:
        readable = [syntax for syntax in context.transfer_syntax if syntax in READABLE_SYNTAXES]
        if readable and context.abstract_syntax in _CLASSES:
            context.transfer_syntax = [readable[0]]


def _report_rejection(rejected: Event) -> None:
    caller = rejected.assoc.requestor
    answer = rejected.assoc.acceptor.primitive
    assert answer
    log.warning("Turned away %s at %s: %s", caller.ae_title, caller.address, answer.reason_str)


def _store(event: Event, inbox: Inbox) -> Dataset:
    assert isinstance(event.request, C_STORE)
    upload = event.request.DataSet
    assert isinstance(upload, Upload)
    caller = event.assoc.requestor.ae_title
    try:
        upload.finish()
        stored = inbox.accept(upload.path)
    except OSError as error:
        return _refusal(caller, _OUT_OF_RESOURCES, error.strerror or str(error))
    except Exception:  # whose text might quote the object
        return _refusal(caller, _CANNOT_UNDERSTAND, "the request is malformed")
    finally:
        upload.discard()
    log.info("%s: received from %s", stored.name, caller)
    answer = Dataset()
    answer.Status = _SUCCESS
    return answer


def _refusal(caller: str, status: int, cause: str) -> Dataset:
    log.warning("Refused an object from %s: %s", caller, cause)
    answer = Dataset()
    answer.Status = status
    answer.ErrorComment = cause[:_COMMENT_CHARACTERS]
    return answer


def _discard_unfinished(closed: Event) -> None:
    assert isinstance(closed.assoc.dimse, UploadingProvider)
    closed.assoc.dimse.discard_unfinished()
