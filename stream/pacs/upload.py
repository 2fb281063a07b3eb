"""Puts an object on disk as it arrives.

pynetdicom would hold it in memory, or in the system's temporary folder, where it stays if the transfer breaks.
"""

from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import DIMSEMessage
from pynetdicom.dsutils import create_file_meta, encode_file_meta
from pynetdicom.pdu_primitives import P_DATA

from ...engines.storage.atomic import partial_in

_PREAMBLE = bytes(128) + b"DICM"


class Upload(BytesIO):
    """Stands in for pynetdicom's buffer. After an error it drops the rest, so that the sender can be told."""

    def __init__(self, path: Path, most_bytes: int, file_header: Callable[[], bytes]) -> None:
        super().__init__()
        self.path = path
        self._most_bytes = most_bytes
        self._file_header = file_header
        self._file: BinaryIO | None = None
        self._error: Exception | None = None

    def write(self, data: Any) -> int:
        if not self._error:
            try:
                self._append(data)
            except Exception as error:  # which would otherwise end the connection's thread
                self._error = error
                self.discard()
        return len(data)

    def _append(self, data: bytes) -> None:
        if not self._file:
            self._file = self.path.open("xb")
            self._file.write(self._file_header())
        if self._file.tell() + len(data) > self._most_bytes:
            raise OSError(f"it is over the limit of {self._most_bytes >> 20} MB")
        self._file.write(data)

    def finish(self) -> None:
        """Raises whatever kept the object from being written whole."""
        if self._error:
            raise self._error
        if not self._file:
            raise ValueError("the request has no object")
        self._file.close()

    def discard(self) -> None:
        """A file that has been given another name meanwhile stays."""
        if self._file:
            with suppress(OSError):
                self._file.close()
            with suppress(OSError):
                self.path.unlink()


class UploadingProvider(DIMSEServiceProvider):
    """Gives each message of one association an `Upload` in this folder."""

    def __init__(self, association: Association, folder: Path, most_bytes: int) -> None:
        super().__init__(association)
        self._folder = folder
        self._most_bytes = most_bytes
        self._uploads: list[Upload] = []

    def receive_primitive(self, primitive: P_DATA) -> None:
        if self.message is None:
            message = DIMSEMessage()
            message.data_set = Upload(partial_in(self._folder), self._most_bytes, lambda: self._file_header(message))
            self._uploads.append(message.data_set)
            self.message = message
        super().receive_primitive(primitive)

    def discard_unfinished(self) -> None:
        for upload in self._uploads:
            upload.discard()

    def _file_header(self, message: DIMSEMessage) -> bytes:
        (context,) = (each for each in self.assoc.accepted_contexts if each.context_id == message.context_id)
        meta = create_file_meta(
            sop_class_uid=message.command_set.AffectedSOPClassUID,
            sop_instance_uid=message.command_set.AffectedSOPInstanceUID,
            transfer_syntax=context.transfer_syntax[0],
        )
        return _PREAMBLE + encode_file_meta(meta)
