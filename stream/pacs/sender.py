"""Sends DICOM files by C-STORE: as they are stored if the receiver takes that, and otherwise uncompressed."""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydicom import Dataset, FileMetaDataset, uid
from pynetdicom import AE, build_context, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from ...engines.errors import UnspeckleError
from ..files.dicom import DicomFile
from ..files.dicom_data_set import as_stored, uncompressed
from ..files.dicom_encoding import TooLargeError
from .connection import PACKET_BYTES, SILENCE_S, apply_limits, hang_up
from .peers import Destination

CONNECT_TIMEOUT_S = 10
_FALLBACKS = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_ALREADY_STORED = 0x0111  # "duplicate SOP instance", which a resend is meant to be
_BYTES_AHEAD = 2 * PACKET_BYTES  # few, as the time in which the receiver must answer runs while they leave
_FRAGMENT_HEAD_BYTES = 6
_MORE_DATA = b"\x00"
_LAST_DATA = b"\x02"


class UnreachableError(UnspeckleError):
    """The receiver takes nothing for now."""


class NotStoredError(UnspeckleError):
    """The receiver did not take this object, but may take others. The message quotes nothing of the object."""


class Sender:
    """Keeps its association open from one object to the next, until `close`."""

    def __init__(self, destination: Destination, own_title: str) -> None:
        self.destination = destination
        self._entity = AE(own_title)
        self._entity.connection_timeout = CONNECT_TIMEOUT_S
        self._entity.acse_timeout = CONNECT_TIMEOUT_S
        self._entity.dimse_timeout = SILENCE_S
        self._association: Association | None = None
        self._offered: tuple[str, str] | None = None  # the class and the syntax for which it was made

    def send(self, path: Path) -> None:
        """Returns once the receiver has confirmed that it has the object."""
        scan = DicomFile(path)
        if not all(re.fullmatch(r"[0-9.]{1,64}", each) for each in (scan.class_uid, scan.instance_uid)):
            raise NotStoredError("its SOP Class UID or SOP Instance UID is missing or malformed")
        was_open = self._is_open_for(scan)
        status = self._store(scan)
        if status is None and was_open:  # some receivers end an association after each object, or after a while
            status = self._store(scan)
        if status is None:
            raise NotStoredError(f"{self.destination} hung up, or did not answer")
        if status != _ALREADY_STORED and code_to_category(status) not in ("Success", "Warning"):
            _, meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "unknown"))
            raise NotStoredError(f"{self.destination} answered with status {status:04X} ({meaning})")

    def close(self) -> None:
        if self._association:
            self._association.release()
            self._association = None

    def interrupt(self) -> None:
        """From another thread. Whatever is being sent fails."""
        if association := self._association:
            hang_up(association)

    def _abandon(self) -> None:
        if self._association:
            hang_up(self._association)
            self._association.kill()
            self._association = None

    def _store(self, scan: DicomFile) -> int | None:
        """The receiver's status, if it gave one."""
        association = self._association_for(scan)
        accepted = [context.transfer_syntax[0] for context in association.accepted_contexts]
        syntax = next(each for each in (scan.syntax, *_FALLBACKS) if each in accepted)
        chunks = as_stored(scan.path) if syntax == scan.syntax else uncompressed(scan, syntax)
        status: int | None = None
        try:
            # pynetdicom raises RuntimeError if the association has just ended.
            with closing(chunks), _streaming(association, chunks), suppress(RuntimeError):
                status = association.send_c_store(_request(scan, syntax)).get("Status")
        except TooLargeError as error:
            raise NotStoredError(f"{self.destination} takes no compressed syntax, and {error.cause}") from error
        finally:
            if status is None:
                self._abandon()
        return status

    def _is_open_for(self, scan: DicomFile) -> bool:
        is_open = self._association is not None and self._association.is_established
        return is_open and self._offered == (scan.class_uid, scan.syntax)

    def _association_for(self, scan: DicomFile) -> Association:
        if not (self._association and self._is_open_for(scan)):
            self.close()
            self._offered = (scan.class_uid, scan.syntax)
            self._association = self._associate(*self._offered)
        return self._association

    def _associate(self, sop_class: uid.UID, syntax: uid.UID) -> Association:
        to = self.destination
        # A context for each syntax, as within one context the receiver would choose.
        contexts = [build_context(sop_class, each) for each in dict.fromkeys((syntax, *_FALLBACKS))]
        try:
            with _connection_errors() as errors:
                association = self._entity.associate(
                    to.host,
                    to.port,
                    contexts,
                    to.title,
                    tls_args=(to.tls, to.host) if to.tls else None,
                    evt_handlers=[(evt.EVT_CONN_OPEN, apply_limits), (evt.EVT_CONN_OPEN, self._note_association)],
                )
        except OSError as error:  # the name is not known
            raise UnreachableError(f"{to} cannot be reached ({error.strerror or error})") from error
        if association.is_established:
            return association
        if association.rejected_contexts:
            raise NotStoredError(f"{to} does not take objects of its class")
        if association.is_rejected and (answer := association.acceptor.primitive):
            raise UnreachableError(f"{to} turns {self._entity.ae_title} away ({answer.reason_str})")
        raise UnreachableError(f"{to} cannot be reached ({errors[0] if errors else 'it hung up, or did not answer'})")

    def _note_association(self, opened: Event) -> None:
        """Already now, so that the wait for the receiver's greeting can be interrupted too."""
        self._association = opened.assoc


@contextmanager
def _connection_errors() -> Iterator[list[str]]:
    """pynetdicom says why it could not connect only in its log."""
    errors: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        _, found, cause = record.getMessage().partition("TCP Initialisation Error: ")
        if found:
            errors.append(cause)
        return True

    logger = logging.getLogger("pynetdicom.transport")
    logger.addFilter(note)
    try:
        yield errors
    finally:
        logger.removeFilter(note)


def _request(scan: DicomFile, syntax: uid.UID) -> Dataset:
    """As much of the object as pynetdicom needs for the command."""
    request = Dataset()
    request.SOPClassUID = scan.class_uid
    request.SOPInstanceUID = scan.instance_uid
    request.file_meta = FileMetaDataset()
    request.file_meta.TransferSyntaxUID = syntax
    return request


@contextmanager
def _streaming(association: Association, chunks: Iterable[bytes]) -> Iterator[None]:
    """Puts these bytes in the place of the next request's data set, at the pace of the network.

    pynetdicom would queue the whole object in memory. This way a conversion needs no room on a disk either.
    """

    def replace_data_set(sent: Event) -> None:
        message: Any = sent.message
        message.data_set = None
        command_packets = message.encode_msg

        def packets(context_id: int, most_bytes: int) -> Iterator[P_DATA]:
            yield from command_packets(context_id, most_bytes)
            length = min(most_bytes or PACKET_BYTES, PACKET_BYTES) - _FRAGMENT_HEAD_BYTES  # 0 stands for any length
            for fragment in _fragments(chunks, length - length % 2):
                if not _wait_for_room(association, _BYTES_AHEAD // length):
                    return
                packet = P_DATA()
                packet.presentation_data_value_list.append((context_id, fragment))
                yield packet

        message.encode_msg = packets

    association.bind(evt.EVT_DIMSE_SENT, replace_data_set)
    try:
        yield
    finally:
        association.unbind(evt.EVT_DIMSE_SENT, replace_data_set)


def _fragments(chunks: Iterable[bytes], length: int) -> Iterator[bytes]:
    """Each begins with the byte that says whether it is the last."""
    waiting = bytearray()
    for chunk in chunks:
        waiting += chunk
        while len(waiting) > length:
            yield _MORE_DATA + waiting[:length]
            del waiting[:length]
    yield _LAST_DATA + waiting


def _wait_for_room(association: Association, most_packets: int) -> bool:
    """False if the connection is lost."""
    while association.dul.is_alive() and association.dul.to_provider_queue.qsize() > most_packets:
        time.sleep(0.001)
    return association.dul.is_alive()
