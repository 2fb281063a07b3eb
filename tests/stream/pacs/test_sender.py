import socket
import ssl
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pacs import EXPLICIT, IMPLICIT, Pacs, certificate
from pydicom import uid
from running import free_port
from samples import dicom, frames_of, speckled

from unspeckle import UnspeckleError
from unspeckle.stream.pacs import connection, sender, tls
from unspeckle.stream.pacs.peers import Destination
from unspeckle.stream.pacs.sender import NotStoredError, Sender, UnreachableError

GREY = speckled(33, 47)


def send(address, *paths, context=None):
    with closing(Sender(Destination.parse(address, context), "UNSPECKLE")) as link:
        for path in paths:
            link.send(path)


@pytest.fixture
def cine(tmp_path):
    scan = dicom([GREY, GREY[::-1], GREY // 2], SpecificCharacterSet="ISO_IR 192", PatientName="Q" * 10)
    scan.RequestAttributesSequence = [pydicom.Dataset()]
    scan.RequestAttributesSequence[0].RequestedProcedureDescription = "Q" * 10
    scan.compress(uid.RLELossless)
    scan.save_as(path := tmp_path / "cine.dcm", enforce_file_format=True)
    path.write_bytes(path.read_bytes().replace(b"Q" * 10, "Prüf^Jörg ".encode("latin-1")))  # which is not UTF-8
    return path


@pytest.mark.parametrize("packet_bytes", [0, 333])
@pytest.mark.parametrize("taken", [(IMPLICIT, EXPLICIT, uid.RLELossless), (IMPLICIT, EXPLICIT), (IMPLICIT,)])
def test_the_best_syntax_that_the_receiver_takes_carries_the_same_object(cine, taken, packet_bytes):
    with Pacs(taken, maximum_pdu_size=packet_bytes) as pacs:
        send(pacs.address, cine)
    (got,) = pacs.stored
    assert got.file_meta.TransferSyntaxUID == taken[-1]
    assert got.SOPInstanceUID == got.file_meta.MediaStorageSOPInstanceUID == pydicom.dcmread(cine).SOPInstanceUID
    assert np.array_equal(got.pixel_array, frames_of(cine))
    texts = [got.get_item("PatientName"), got.RequestAttributesSequence[0].get_item("RequestedProcedureDescription")]
    assert [text.value for text in texts] == ["Prüf^Jörg ".encode("latin-1")] * 2


def test_real_files_of_every_encoding_arrive_whole_at_the_plainest_receiver(data):
    paths = sorted((data / "dicom").iterdir())
    with Pacs([IMPLICIT], classes={pydicom.dcmread(path, force=True).SOPClassUID for path in paths}) as pacs:
        send(pacs.address, *paths)
    for path, got in zip(paths, pacs.stored, strict=True):
        pixels = got.pixel_array
        if got.PhotometricInterpretation == "PALETTE COLOR":  # it was stored in this syntax, and went as it was
            pixels = pydicom.pixels.apply_color_lut(pixels, got) >> 8
        assert np.array_equal(pixels, np.squeeze(frames_of(path))), path.name


def test_a_file_without_a_header_of_its_own(tmp_path):
    scan = dicom([GREY])
    bare = pydicom.Dataset(scan)
    bare.save_as(tmp_path / "old", implicit_vr=True, little_endian=True)
    with Pacs() as pacs:
        send(pacs.address, tmp_path / "old")
    assert np.array_equal(pacs.stored[0].pixel_array, GREY)


def test_a_long_cine_is_never_held_in_memory(tmp_path):
    scan = dicom(np.zeros((1, 512, 512), np.uint8))
    scan.compress(uid.RLELossless)
    scan.PixelData = pydicom.encaps.encapsulate([next(pydicom.encaps.generate_frames(scan.PixelData))] * 200)
    scan.NumberOfFrames = 200
    scan.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with Pacs([EXPLICIT]) as pacs:
        pacs.answer = lambda event: 0xB000  # a warning, with which it does not copy the object
        tracemalloc.start()
        send(pacs.address, tmp_path / "a.dcm")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 1.5 * 200 * 512 * 512  # the receiver's own copy is counted too


@pytest.mark.parametrize(("status", "is_stored"), [(0xB007, True), (0x0111, True), (0xA700, False), (0xC211, False)])
def test_only_a_confirmation_counts(cine, status, is_stored):
    with Pacs() as pacs:
        pacs.answer = lambda event: status
        if is_stored:
            send(pacs.address, cine)
        else:
            with pytest.raises(NotStoredError, match=f"status {status:04X}"):
                send(pacs.address, cine)
    assert pacs.offered == 1


def test_an_abort_costs_one_object(cine):
    with Pacs() as pacs, closing(Sender(Destination.parse(pacs.address), "UNSPECKLE")) as link:
        pacs.answer = lambda event: pacs.offered == 1 and (event.assoc.abort() or 0xC000)
        with pytest.raises(NotStoredError, match="hung up"):
            link.send(cine)
        pacs.answer = lambda event: 0
        link.send(cine)
    assert len(pacs.stored) == 1


def test_a_receiver_that_takes_one_object_for_each_association(cine):
    served = set()

    def answer(event):
        if event.assoc in served:
            event.assoc.abort()
            return 0xC000
        served.add(event.assoc)
        return 0

    with Pacs() as pacs:
        pacs.answer = answer
        send(pacs.address, cine, cine, cine)
    assert len(pacs.stored) == 3


def test_a_file_that_breaks_off_during_its_conversion_is_not_stored(cine):
    scan = pydicom.dcmread(cine)
    scan.NumberOfFrames = 4
    scan.save_as(cine)
    with Pacs([EXPLICIT], maximum_pdu_size=333) as pacs, pytest.raises(UnspeckleError, match="damaged"):
        send(pacs.address, cine)
    assert not pacs.offered


def test_each_failure_is_named(cine, monkeypatch):
    with pytest.raises(UnreachableError, match="refused"):
        send(f"PACS@127.0.0.1:{free_port()}", cine)
    with Pacs(require_calling_aet=["OTHER"]) as pacs, pytest.raises(UnreachableError, match="Calling AE title"):
        send(pacs.address, cine)
    with Pacs(classes=[uid.CTImageStorage]) as pacs, pytest.raises(NotStoredError, match="its class"):
        send(pacs.address, cine)
    monkeypatch.setattr(sender, "CONNECT_TIMEOUT_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(UnreachableError, match="did not answer"):
        send(f"PACS@127.0.0.1:{mute.getsockname()[1]}", cine)


def test_a_receiver_that_stops_halfway_through_its_greeting_is_given_up(cine, monkeypatch):
    monkeypatch.setattr(connection, "SILENCE_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as stalling, ThreadPoolExecutor(1) as pool:
        sent = pool.submit(send, f"PACS@127.0.0.1:{stalling.getsockname()[1]}", cine)
        with stalling.accept()[0] as peer:
            peer.sendall(b"\x02\0\0\0")
            assert isinstance(sent.exception(), UnreachableError)


def test_tls_checks_the_authority_and_the_host(cine, tmp_path):
    ours, theirs, elsewhere = (certificate(tmp_path, *each) for each in (["a"], ["b"], ["c", "127.0.0.9"]))
    with Pacs(tls=tls.for_listening(*theirs, ours[0])) as pacs:
        send(pacs.address, cine, context=tls.for_sending(*ours, theirs[0]))
        with pytest.raises(UnreachableError, match="certificate verify failed"):
            send(pacs.address, cine, context=tls.for_sending(*ours, elsewhere[0]))
        with pytest.raises(UnreachableError):
            send(pacs.address, cine, context=tls.for_sending(None, None, theirs[0]))
    assert len(pacs.stored) == 1
    with Pacs(tls=tls.for_listening(*elsewhere, None)) as pacs, pytest.raises(UnreachableError, match="mismatch"):
        send(pacs.address, cine, context=tls.for_sending(None, None, elsewhere[0]))
    assert tls.for_sending(None, None, ours[0]).minimum_version >= ssl.TLSVersion.TLSv1_2
    with pytest.raises(UnspeckleError, match="PEM certificate and its key"):
        tls.for_listening(ours[0], theirs[1], None)


@pytest.mark.parametrize("text", ["PACS@127.0.0.1:104", "A@B C@localhost:1", "X@[::1]:65535"])
def test_an_address_reads_back_as_written(text):
    assert str(Destination.parse(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "PACS",
        "pacs:104",
        "@pacs:1",
        "A@pacs",
        "A@pacs:0",
        "A@pacs:70000",
        "A@pacs:1/x",
        "A@a..b:1",
        "A\\B@pacs:1",
        "É@pacs:1",
        f"{'A' * 17}@pacs:1",
        " @pacs:1",
    ],
)
def test_a_wrong_address_is_refused(text):
    with pytest.raises(UnspeckleError, match=r"is not an? (DICOM address|AE title)"):
        Destination.parse(text)


@given(st.lists(st.binary(max_size=30)), st.integers(1, 20))
def test_fragments_hold_the_bytes_and_mark_the_last(chunks, length):
    fragments = list(sender._fragments(chunks, length))
    assert b"".join(each[1:] for each in fragments) == b"".join(chunks)
    assert [each[0] for each in fragments] == [0] * (len(fragments) - 1) + [2]
    assert max(map(len, fragments)) <= length + 1
