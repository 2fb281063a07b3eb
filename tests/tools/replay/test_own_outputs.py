import json
import shutil

import cv2
import numpy as np
import pydicom
import pytest
from running import refusal, succeed
from samples import dicom, speckled

from unspeckle.engines.settings import Settings
from unspeckle.stream.files import open_recording, write_recording
from unspeckle.stream.files.contract import Origin
from unspeckle.stream.files.kinds import WRITERS
from unspeckle.tools.replay.job import Replayer, ReplaySettings
from unspeckle.tools.replay.own_outputs import was_filtered

WITHOUT_A_PLACE = {".bmp", ".gif", ".mpeg", ".mpg", ".ts", ".npy"}
FILTERED = ReplaySettings(Settings()).description("openvino")


@pytest.fixture
def original(tmp_path):
    dicom([speckled(64, 96)], DerivationDescription="JPEG compressed").save_as(tmp_path / "original.dcm")
    return tmp_path / "original.dcm"


def write_as_filtered(source, path):
    recording = open_recording(source)
    write_recording(path, "".join(path.suffixes), recording.pictures(), Origin(recording, FILTERED))
    return path


@pytest.mark.parametrize("suffix", sorted(set(WRITERS) - WITHOUT_A_PLACE))
def test_each_format_is_known_as_filtered_even_after_a_conversion(original, tmp_path, suffix):
    convert = Replayer(ReplaySettings(Settings("none"), own_outputs="once"))
    convert.to_file(open_recording(original), tmp_path / "plain", suffix)
    assert not was_filtered(open_recording(tmp_path / "plain").provenance)
    filtered = open_recording(write_as_filtered(original, tmp_path / f"filtered{suffix}"))
    assert was_filtered(filtered.provenance)
    convert.to_file(filtered, tmp_path / "converted", suffix)
    provenance = open_recording(tmp_path / "converted").provenance
    assert was_filtered(provenance)
    assert provenance.count("engine prssd") == 1


@pytest.mark.parametrize(
    ("order", "changes_pixels"),
    [
        (ReplaySettings(Settings(strength=0.01)), True),
        (ReplaySettings(Settings(strength=0)), False),
        (ReplaySettings(Settings("none"), compare=True), False),
        (ReplaySettings(Settings("none"), compare=True, other_engines=("prssd",)), True),
    ],
)
def test_which_settings_count_as_filtering(order, changes_pixels):
    assert was_filtered(order.description("openvino")) == changes_pixels


def test_one_file_is_refused_and_a_batch_skips_it_unless_the_user_insists(original, tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_as_filtered(original, folder / "1.png")
    for source in (folder / "1.png", folder / "%d.png"):
        assert "--filter-again" in refusal("replay", source, "-o", tmp_path / "twice.tif")
    assert not (tmp_path / "twice.tif").exists()
    succeed("replay", folder / "1.png", "-o", tmp_path / "twice.tif", "--filter-again")
    assert open_recording(tmp_path / "twice.tif").provenance.count("engine prssd") == 2

    shutil.copy(original, folder)
    said = succeed("replay", folder, "-o", tmp_path / "out")
    assert "1 skipped, 1 despeckled" in said
    assert "--filter-again" in said
    skipped, _ = json.loads((tmp_path / "out" / "unspeckle-manifest.json").read_text())["files"]
    assert (skipped["outcome"], "despeckled already" in skipped["reason"]) == ("skipped", True)


def test_the_uid_follows_the_mask_in_use_and_not_a_file_that_has_replaced_it(original, tmp_path):
    def result_of(replayer):
        replayer.to_file(open_recording(original), tmp_path / "result", ".dcm")
        result = pydicom.dcmread(tmp_path / "result")
        return result.SOPInstanceUID, result.PixelData

    mask = np.full((64, 96), 255, np.uint8)
    cv2.imwrite(tmp_path / "mask.png", mask)
    order = ReplaySettings(Settings(mask=str(tmp_path / "mask.png")))
    running = Replayer(order)
    before = result_of(running)
    mask[:, :48] = 0
    cv2.imwrite(tmp_path / "mask.png", mask)
    assert result_of(running) == before
    restarted = result_of(Replayer(order))
    assert restarted[0] != before[0]
    assert restarted[1] != before[1]
