"""`unspeckle node` as a user runs it."""

import json
import re
import socket
import subprocess
import threading
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pacs import Pacs, certificate, dcmtk, store
from pydicom import uid
from running import eventually, free_port, kill_all, lacking, need_program, refusal, succeed
from samples import dicom, frames_of, speckled

from unspeckle.stream.pacs import tls

GREY = speckled()
PATIENT = {"PatientName": "Secret^Name", "PatientID": "SECRET7", "AccessionNumber": "../SECRET"}


class Node:
    def __init__(self, start, *options, **process_options):
        self.process = start("node", *options, **process_options)
        self.log = ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.port = int(self.wait_for(r"Listening as \S+:(\d+),")[0])

    def _read(self):
        for line in self.process.stdout:
            self.log += line

    def wait_for(self, pattern, times=1):
        eventually(lambda: len(re.findall(pattern, self.log)) >= times or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.stderr.read()
        return re.findall(pattern, self.log)

    def stop(self):
        self.process.terminate()
        assert (self.process.wait(60), self.process.stderr.read()) == (0, "")
        self._reader.join()


def files_in(spool):
    return sorted(path for path in spool.glob("*/*"))


def test_a_day_in_the_life(start, tmp_path):
    """The PACS is down, the node is killed, and bad objects and its own results arrive among the good."""
    spool, port = tmp_path / "spool", free_port()
    options = ["--port", 0, "--send", f"PACS@127.0.0.1:{port}", "--spool", spool]
    cine = dicom([GREY, GREY[::-1]], FrameTime=40, **PATIENT)
    blank = dicom([GREY * 0], **PATIENT)
    damaged = dicom([GREY], PhotometricInterpretation="SECRET", **PATIENT)
    of_a_ct = dicom([GREY], SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="CT", **PATIENT)

    first = Node(start, *options)
    assert store(first.port, damaged, blank, of_a_ct, cine) == [0] * 4
    kill_all(first.process)
    first.process.wait()
    (spool / "outgoing" / ".unspeckle-partial-left-by-the-kill").touch()
    node = Node(start, *options)
    node.wait_for("cannot be reached.*refused")
    with Pacs(port=port) as pacs:
        node.wait_for("delivered to PACS")
        assert store(node.port, pacs.stored[0], cine) == [0, 0]
        node.wait_for("passed over")
        node.wait_for("delivered to PACS", 2)
    node.stop()

    cine.save_as(tmp_path / "cine.dcm")
    succeed("replay", tmp_path / "cine.dcm", "-o", tmp_path / "clean.dcm")
    replayed = pydicom.dcmread(tmp_path / "clean.dcm")
    assert [each.SOPInstanceUID for each in pacs.stored] == [replayed.SOPInstanceUID] * 2
    assert np.array_equal(pacs.stored[0].pixel_array, replayed.pixel_array)
    assert replayed.pixel_array.std() < 0.8 * GREY.std()

    kept = files_in(spool)
    assert {path.parent.name for path in kept} == {"set-aside"}
    assert [pydicom.dcmread(path) for path in kept[::2]] == [damaged, blank, of_a_ct]
    for note, words in zip(kept[1::2], ["8-bit SECRET pixels", "no tissue", "not ultrasound"], strict=True):
        assert words in note.read_text()
    assert not re.search(f"(?i)secret|{cine.SOPInstanceUID}", f"{first.log}{node.log}{kept}")


def test_forever_waits_for_a_port_that_is_taken(start, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port, pacs = holder.getsockname()[1], f"PACS@127.0.0.1:{free_port()}"
        options = ("--port", port, "--spool", tmp_path / "spool", "--send", pacs, "--engine", "none")
        assert "cannot listen" in refusal("node", *options)
        node = start("node", *options, "--forever")
        assert any("Waiting, as the node cannot listen" in line for line in node.stdout)
    assert any(f"Listening as UNSPECKLE@127.0.0.1:{port}" in line for line in node.stdout)


def test_a_full_disk_loses_nothing_and_passes(start, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = [
        need_program("unshare"),
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=1m none {disk} && exec "$@"',
        "sh",
    ]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        lacking("mounting a small disk needs root")
    node_files, scanner_files = certificate(tmp_path, "node"), certificate(tmp_path, "scanner")
    secure = tls.for_sending(*scanner_files, node_files[0])
    options = ["--tls-cert", node_files[0], "--tls-key", node_files[1], "--tls-ca", scanner_files[0]]
    small = dicom(np.zeros((4, 300, 300), np.uint8))
    small.compress(uid.RLELossless)
    with Pacs() as pacs:
        options += ["--engine", "none", "--transfer-syntax", "uncompressed", "--send", pacs.address]
        node = Node(start, "--port", 0, "--spool", disk, *options, prefix=mount)
        seen_by_the_node = Path(f"/proc/{node.process.pid}/root{disk}")
        (seen_by_the_node / "ballast").write_bytes(bytes(900_000))
        assert store(node.port, dicom(np.zeros((4, 300, 300), np.uint8)), small, tls=secure) == [0xA700, 0]
        node.wait_for("No space left on device.*trying again")
        (seen_by_the_node / "ballast").unlink()
        node.wait_for("delivered")
        assert not files_in(seen_by_the_node)
        assert store(node.port, pacs.stored[0], tls=secure) == [0]
        node.wait_for("passed over")  # although `none` has filtered nothing
    assert pacs.stored[0].SourceImageSequence[0].ReferencedSOPInstanceUID == small.SOPInstanceUID


def test_between_dcmtk_and_an_orthanc_that_forwards_everything(start, spawn, hosts, tmp_path, data):
    """Both listen on every interface, so they get a host of their own."""
    ours, theirs = hosts
    (tmp_path / "forward.lua").write_text("function OnStoredInstance(id)\n  SendToModality(id, 'node')\nend\n")
    settings = {"StorageDirectory": str(tmp_path / "orthanc"), "LuaScripts": [str(tmp_path / "forward.lua")]}
    settings["DicomModalities"] = {"node": ["UNSPECKLE", "10.77.0.1", 11112]}
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    spawn(*theirs, need_program("Orthanc"), tmp_path / "orthanc.json", stderr=subprocess.DEVNULL)
    options = ["--host", "10.77.0.1", "--accept-from", "ORTHANC", "--accept-from", "STORESCU", "--allow-unencrypted"]
    node = Node(start, *options, "--send", "ORTHANC@10.77.0.2:4242", "--spool", tmp_path / "spool", prefix=ours)

    def call(program, *arguments):
        return subprocess.run([*theirs, dcmtk(program), *map(str, arguments)], capture_output=True).returncode == 0

    assert not call("echoscu", "10.77.0.1", 11112)
    assert call("echoscu", "-aet", "STORESCU", "10.77.0.1", 11112)
    eventually(lambda: call("echoscu", "10.77.0.2", 4242))
    jpeg, big_endian = data / "dicom" / "1.2.840.10008.1.2.4.50.dcm", data / "dicom" / "US-RGB-8-epicard"
    assert call("storescu", "-xy", "10.77.0.2", 4242, jpeg)
    assert call("storescu", "10.77.0.1", 11112, big_endian)
    node.wait_for("passed over", 2)
    node.wait_for("delivered to", 2)
    assert "trying again" not in node.log
    node.stop()
    assert not files_in(tmp_path / "spool")
    stored = {pydicom.dcmread(path).SOPInstanceUID: path for path in (tmp_path / "orthanc").glob("??/??/*")}
    assert len(stored) == 3

    # dcmtk's receiver takes no compressed syntax by default.
    (tmp_path / "originals").mkdir()
    (tmp_path / "received").mkdir()
    for path in (jpeg, big_endian):
        (tmp_path / "originals" / path.name).symlink_to(path)
    spawn(*ours, dcmtk("storescp"), "-od", tmp_path / "received", 104)
    eventually(lambda: call("echoscu", "10.77.0.1", 104))
    replay = start("replay", "originals", "-o", "clean", "--send", "ANY@127.0.0.1:104", prefix=ours, cwd=tmp_path)
    assert "Sent 2 object(s)" in replay.communicate()[0]
    received = {pydicom.dcmread(path).SOPInstanceUID: path for path in (tmp_path / "received").iterdir()}
    assert len(received) == 2
    for instance, path in received.items():
        assert np.array_equal(frames_of(path), frames_of(stored[instance]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "add --send"),
        ("--send PACS@127.0.0.1:11112", "the node itself"),
        ("--send PACS@localhost:11112 --host 0.0.0.0 --accept-from UNSPECKLE --allow-unencrypted", "the node itself"),
        ("--send PACS@10.77.0.2:104", "add --send-ca for TLS, or --allow-unencrypted"),
        ("--send PACS@127.0.0.1:104 --host 10.77.0.1 --accept-from A", "add --tls-cert"),
        ("--send PACS@127.0.0.1:104 --host 10.77.0.1 --allow-unencrypted", "--accept-from"),
        ("--send PACS@127.0.0.1:104 --tls-ca a.pem", "add --tls-cert"),
        ("--send PACS@127.0.0.1:104 --engine magic", "unknown engine"),
    ],
)
def test_unsafe_or_senseless_settings_are_refused_before_anything_starts(tmp_path, options, words):
    assert words in refusal("node", "--spool", tmp_path / "spool", *options.split())
    assert not (tmp_path / "spool").exists()
