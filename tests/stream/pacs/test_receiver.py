import logging
import os
import socket
import struct
from contextlib import ExitStack, contextmanager

import numpy as np
import pydicom
import pytest
from pacs import EXPLICIT, IMPLICIT, associate, certificate, store
from pydicom import uid
from pynetdicom import AE, build_context
from pynetdicom.dimse_messages import C_STORE_RQ
from running import eventually
from samples import dicom, speckled

from unspeckle.stream.files.dicom import READABLE_SYNTAXES
from unspeckle.stream.pacs import connection, receiver, tls
from unspeckle.stream.pacs.peers import Listener
from unspeckle.tools.node.spool import Spool, objects_in

GREY = speckled(32, 48)


@pytest.fixture
def spool(tmp_path):
    with (files := Spool(tmp_path / "spool")).opened():
        yield files


@contextmanager
def listening(spool, most_bytes=1 << 20, **options):
    with receiver.receiving(Listener("UNSPECKLE", "127.0.0.1", 0, **options), spool, most_bytes) as port:
        yield port


def test_an_object_is_on_disk_when_it_is_acknowledged_under_no_name_of_its_own(spool, tmp_path, monkeypatch):
    synced = []
    fsync = os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (synced.append(os.fstat(file).st_ino), fsync(file)))
    scan = dicom([GREY], syntax=IMPLICIT)
    with pytest.warns(UserWarning, match="Invalid value"), listening(spool) as port:  # noqa: PT031
        scan.SOPInstanceUID = "../../../escaped"
        assert store(port, scan, scan) == [0, 0]
        first, _ = files = sorted(spool.incoming.iterdir())
    assert set(synced) >= {path.stat().st_ino for path in (*files, spool.incoming)}
    assert np.array_equal(pydicom.dcmread(first).pixel_array, GREY)
    assert not list(tmp_path.parent.rglob("*escaped*"))


def test_what_is_negotiated(spool):
    old_ultrasound, wanted = "1.2.840.10008.5.1.4.1.1.6", [uid.JPIPHTJ2KReferenced, uid.JPEGBaseline8Bit, EXPLICIT]
    contexts = [build_context(uid.UltrasoundMultiFrameImageStorage, syntax) for syntax in READABLE_SYNTAXES]
    contexts += [build_context(each, wanted) for each in (uid.SecondaryCaptureImageStorage, old_ultrasound)]
    contexts += [build_context(each) for each in ("1.2.840.10008.1.1", uid.CTImageStorage)]
    with listening(spool) as port:
        association = AE().associate("127.0.0.1", port, contexts)
        assert association.send_c_echo().Status == 0
        association.release()
        assert store(port, dicom([GREY], SOPClassUID=old_ultrasound)) == [0]
    accepted = [context.transfer_syntax[0] for context in association.accepted_contexts]
    assert accepted[:-1] == [*READABLE_SYNTAXES, uid.JPEGBaseline8Bit, uid.JPEGBaseline8Bit]
    assert [context.abstract_syntax for context in association.rejected_contexts] == [uid.CTImageStorage]


def test_an_object_over_the_limit_is_refused_and_the_next_is_taken(spool, caplog):
    with listening(spool) as port:
        assert store(port, dicom(np.zeros((3, 700, 700), np.uint8)), dicom([GREY])) == [0xA700, 0]
    assert len(list(spool.incoming.iterdir())) == 1
    assert "over the limit of 1 MB" in caplog.text


def test_callers_and_associations_are_limited(spool, monkeypatch, caplog):
    monkeypatch.setattr(receiver, "MOST_ASSOCIATIONS", 2)
    scan = dicom([GREY])
    with listening(spool, callers=("SCANNER",)) as port:
        held = [associate(port, [scan]) for _ in range(2)]
        assert store(port, scan) is None
        held.pop().release()
        eventually(lambda: store(port, scan) == [0])
        held.pop().release()
        eventually(lambda: store(port, scan, title="STRANGER") is None and "title not recog" in caplog.text)
    assert "limit exceeded" in caplog.text
    assert len(objects_in(spool.incoming)) == 1


@pytest.mark.parametrize("ending", ["hangs up", "goes silent"])
def test_a_broken_transfer_leaves_nothing_and_frees_its_place(spool, monkeypatch, ending):
    monkeypatch.setattr(receiver, "MOST_ASSOCIATIONS", 1)
    scan = dicom([GREY])
    with listening(spool) as port:
        monkeypatch.setattr(connection, "SILENCE_S", 0.2)
        association = associate(port, [scan])
        monkeypatch.setattr(connection, "SILENCE_S", 60)
        message = C_STORE_RQ()
        message.command_set.update({"AffectedSOPClassUID": scan.SOPClassUID, "AffectedSOPInstanceUID": "1.2"})
        message.command_set.update({"CommandField": 1, "CommandDataSetType": 1, "MessageID": 1, "Priority": 2})
        (command,) = message.encode_msg(1, 0)
        wire = association.dul.socket.socket
        for fragment in (command.presentation_data_value_list[0][1], bytes(1001)):
            wire.sendall(struct.pack(">BxIIB", 4, len(fragment) + 5, len(fragment) + 1, 1) + fragment)
        eventually(lambda: list(spool.incoming.iterdir()))
        wire.sendall(struct.pack(">BxI", 4, 1000))
        if ending == "hangs up":
            wire.shutdown(socket.SHUT_RDWR)
        eventually(lambda: not list(spool.incoming.iterdir()))
        eventually(lambda: store(port, scan) == [0])


def test_a_packet_of_senseless_length_is_not_waited_for(spool):
    with listening(spool) as port, socket.create_connection(("127.0.0.1", port), 30) as peer:
        peer.sendall(struct.pack(">BxI", 1, 1 << 31))
        assert peer.recv(1) == b""


def test_tls_takes_only_known_certificates_and_a_silent_caller_holds_up_nobody(spool, tmp_path, caplog):
    caplog.set_level(logging.WARNING, "unspeckle")
    node, scanner, stranger = (certificate(tmp_path, name) for name in ("node", "scanner", "stranger"))
    scan = dicom([GREY])
    with ExitStack() as stack:
        port = stack.enter_context(listening(spool, tls=tls.for_listening(*node, scanner[0])))
        stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert store(port, scan, tls=tls.for_sending(*scanner, node[0])) == [0]
        assert "timed out" not in caplog.text
        assert store(port, scan, tls=tls.for_sending(*stranger, node[0])) is None
        assert store(port, scan) is None
    assert len(objects_in(spool.incoming)) == 1
