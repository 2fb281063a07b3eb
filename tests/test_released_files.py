"""What users stored with a release opens in every later one."""

import csv
import json
import shutil
import subprocess
import sys

import cv2
import msgspec
import numpy as np
import pydicom
import pytest
from running import lacking, need_module, succeed
from samples import difference, frames_of, speckled

from unspeckle import Despeckler
from unspeckle.engines.scanner.file import read_scanner
from unspeckle.stream.files import open_recording
from unspeckle.stream.monitoring.statistics import Report
from unspeckle.tools.reports.profile import read_profile


def only(*commits):
    """For a kind of file that not every release left."""
    return pytest.mark.parametrize("released", commits, indirect=True)


@pytest.fixture(params=["90947ee", "62099eb"])
def released(request, data, tmp_path):
    """A copy of the files that a release stored, by its commit."""
    if not (folder := data.parent / "released" / request.param).is_dir():
        lacking(f"there is no released/{request.param} beside UNSPECKLE_DATA")
    return shutil.copytree(folder, tmp_path / "released")


def test_a_checkpoint_resumes(released, data):
    need_module("torch")
    printed = succeed("train", data / "stills/nerve", "-o", "tiny.onnx", "--recipe", "recipe.toml", cwd=released)
    assert "Resuming from step" in printed
    assert Despeckler(released / "tiny.onnx", strength=1)(speckled()).std() < 0.9 * speckled().std()


@only("90947ee")
def test_a_scanner_file_is_applied_at_the_frame_s_own_scale(released, data, tmp_path, monkeypatch):
    monkeypatch.setenv("UNSPECKLE_CACHE", str(tmp_path / "cache"))
    frame = frames_of(data / "cines/Reg_Image_18122_crop.mp4")[0]
    (tmp_path / "its.onnx").write_bytes(read_scanner(released / "scanner.json").network)
    result = Despeckler(scanner=released / "scanner.json")(frame)
    assert np.array_equal(result, Despeckler(tmp_path / "its.onnx")(frame))
    assert difference(result, Despeckler()(frame)).max() > 3


@only("90947ee")
def test_a_filter_file_runs(released):
    assert Despeckler(released / "filter.json", strength=1)(speckled()).std() < speckled().std() / 2


def test_a_batch_knows_its_own_outputs(released):
    assert "1 redone" in succeed("replay", released / "export", "-o", released / "batch", "--strength", 0.5)
    assert "1 already done" in succeed("replay", released / "export", "-o", released / "batch", "--strength", 0.5)


def test_a_recording_plays_whole(released):
    assert len(frames_of(released / "recording.mkv")) == pytest.approx(
        json.loads((released / "stats.json").read_text())["captured"], abs=1
    )


@only("62099eb")
def test_a_recording_s_table_has_the_time_of_each_frame(released):
    with (released / "recording.mkv.frames.csv").open() as table:
        times_s = [float(row["time_s"]) for row in csv.DictReader(table)]
    pictures = open_recording(released / "recording.mkv").pictures()
    assert [picture.time_s for picture in pictures] == pytest.approx(times_s, abs=0.001)


@only("62099eb")
def test_a_derived_dicom_file_is_read_exactly_and_can_be_replayed(released):
    stored = pydicom.pixel_array(released / "derived.dcm", decoding_plugin="pylibjpeg")
    assert np.array_equal(frames_of(released / "derived.dcm"), [stored])
    succeed("replay", "derived.dcm", "-o", "again.dcm", "--engine", "none", cwd=released)
    assert np.array_equal(frames_of(released / "again.dcm"), [stored])


@only("62099eb")
def test_a_mask_confines_the_change(released):
    is_tissue = cv2.imread(released / "mask.png", cv2.IMREAD_GRAYSCALE) > 127
    frame = speckled(*is_tissue.shape)
    cv2.imwrite(released / "scan.png", frame)
    succeed("replay", "scan.png", "-o", "clean.png", "--mask", "mask.png", cwd=released)
    changed = frames_of(released / "clean.png")[0] != frame
    assert changed[is_tissue].mean() > 0.8
    assert not changed[~is_tissue].any()


@only("62099eb")
def test_the_calls_that_its_manual_showed_still_work(released):
    subprocess.run([sys.executable, "documented.py"], cwd=released, check=True)


def test_statistics_and_a_profile_are_read(released):
    assert msgspec.json.decode((released / "stats.json").read_bytes(), type=Report).shown > 0
    assert read_profile(released / "profile").runs[0].stages_ms["inference"].p50 > 0
