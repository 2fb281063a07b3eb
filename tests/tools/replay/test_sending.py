import cv2
import pydicom
from pacs import Pacs
from running import free_port, refusal, run, succeed
from samples import dicom, speckled

GREY = speckled(32, 48)


def test_one_file_is_written_and_then_sent(tmp_path):
    dicom([GREY]).save_as(tmp_path / "a.dcm")
    command = ["replay", tmp_path / "a.dcm", "--engine", "none", "--overwrite", "-o"]
    assert "were not sent" in refusal(*command, tmp_path / "b.dcm", "--send", f"PACS@127.0.0.1:{free_port()}")
    written = pydicom.dcmread(tmp_path / "b.dcm")
    with Pacs(require_calling_aet=["LAB"]) as pacs:
        assert "only DICOM can be sent" in refusal(*command, tmp_path / "b.png", "--send", pacs.address)
        assert "Sent 1 object" in succeed(*command, tmp_path / "b.dcm", "--send", pacs.address, "--title", "LAB")
    assert [each.SOPInstanceUID for each in pacs.stored] == [written.SOPInstanceUID]
    assert not (tmp_path / "b.png").exists()


def test_a_batch_sends_its_dicom_past_failures_and_again_when_it_is_resumed(tmp_path):
    (source := tmp_path / "in").mkdir()
    for name in "ab":
        dicom([GREY]).save_as(source / name)
    cv2.imwrite(source / "c.png", GREY)
    (source / "d.dcm").write_bytes((source / "a").read_bytes()[:-100])
    with Pacs() as pacs:
        command = ["replay", source, "-o", tmp_path / "out", "--engine", "none", "--send", pacs.address]
        pacs.answer = lambda event: 0xA700 if pacs.offered == 1 else 0
        first = run(*command)
        assert first.returncode == 2
        assert "1 of 2 object(s) were not sent" in first.stderr
        assert "d.dcm is damaged" in first.stdout
        assert "1 result(s) are not DICOM" in first.stdout
        (source / "d.dcm").unlink()
        assert "3 already done" in succeed(*command)
    written = [pydicom.dcmread(tmp_path / "out" / name).SOPInstanceUID for name in "bab"]
    assert [each.SOPInstanceUID for each in pacs.stored] == written
