"""Another program's results, however it has saved them."""

import cv2
import numpy as np
import pytest
import tifffile
from samples import difference, speckled

from unspeckle.calibration.evaluation.archive import read_frames
from unspeckle.calibration.evaluation.companions import Companions
from unspeckle.calibration.evaluation.results import ResultsFolder
from unspeckle.engines.errors import UnspeckleError

SCANS = np.stack([speckled(96, 80, seed) for seed in range(12)])
RESULTS = np.stack([cv2.GaussianBlur(scan, (0, 0), 2) for scan in SCANS])
RESULTS[:, 0, 0] = 255
OVERSHOOTING = RESULTS.astype(np.float32)
OVERSHOOTING[:, 0, 0] = 290


def save(path, frames):
    """A name with # is a file for each frame."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if "#" in path.name:
        for number, frame in enumerate(frames, 1):
            save(path.with_name(path.name.replace("#", str(number))), frame)
    elif path.suffix == ".npy":
        np.save(path, frames)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, frames)
    else:
        cv2.imwrite(path, frames)
    return path


def read(tmp_path, name, results, scans=SCANS):
    scan = save(tmp_path / "scans/a.npy", scans)
    save(tmp_path / "results" / name, results)
    folder = ResultsFolder("theirs", Companions(tmp_path / "results", tmp_path / "scans"))
    folder.check(scan)
    return folder.read(scan, range(len(scans)), scans.shape[1:])


@pytest.mark.parametrize(
    ("name", "results"),
    [
        ("a.npy", RESULTS),
        ("a.npy", OVERSHOOTING),
        ("a.npy", OVERSHOOTING / 255),
        ("a.tif", OVERSHOOTING),
        ("a.tif", np.float64(OVERSHOOTING) / 255),
        ("a.tif", np.int16(OVERSHOOTING)),
        ("a.tif", np.uint16(OVERSHOOTING)),
        ("a.tif", np.uint16(RESULTS) * 257),
        ("a/frame#.png", RESULTS),
        ("a/#.tif", OVERSHOOTING / 255),
    ],
)
def test_results_have_the_same_greys_in_any_form(tmp_path, name, results):
    assert np.array_equal(read(tmp_path, name, results), RESULTS)


@pytest.mark.parametrize("unit", [np.float32(1 / 220), np.float32(1.1), np.uint16(5)])
def test_results_are_on_the_scale_of_their_scan(tmp_path, unit):
    """A filter takes the highlights, by which the white of a file by itself would be chosen."""
    scans = SCANS.clip(0, 190)
    scans[:, :12] = 250
    results = read(tmp_path, "a.npy", scans.clip(0, 190) * unit, scans * unit)
    shown = np.stack(read_frames(tmp_path / "scans/a.npy", range(len(scans))))
    assert difference(results, shown)[:, 12:].max() == 0


def test_results_that_are_darker_stay_so(tmp_path):
    assert np.array_equal(read(tmp_path, "a.npy", RESULTS // 4), RESULTS // 4)


@pytest.mark.parametrize(
    ("name", "results", "cause"),
    [
        ("a.tif", np.where(RESULTS == 255, np.nan, RESULTS), "NaN"),
        ("a/#.png", RESULTS[:5], "has 5 frame"),
        ("a/#.png", [*RESULTS[:-1], RESULTS[-1, :50]], "at that size"),
    ],
)
def test_results_that_cannot_be_compared_are_refused(tmp_path, name, results, cause):
    with pytest.raises(UnspeckleError, match=cause):
        read(tmp_path, name, results)


def test_the_results_of_a_folder_of_stills_are_not_those_of_a_cine_of_its_name(tmp_path):
    save(tmp_path / "scans/a/#.png", SCANS)
    with pytest.raises(UnspeckleError, match="no result"):
        read(tmp_path, "a/#.png", RESULTS)
