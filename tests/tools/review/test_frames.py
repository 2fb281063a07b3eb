"""Seeking gives the frames of one pass from the start, and filters few on the way."""

import numpy as np
import pytest
from samples import save_video, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.engines.cine import Cine
from unspeckle.engines.settings import Settings
from unspeckle.tools.review import checkpoints, frames
from unspeckle.tools.review.scans import ScanFile

TALL = speckled(180, 128)
# It moves, has frames that repeat, and is cut to another picture.
ROWS = [*range(14), 13, 13, 14, 14, 15, *range(70, 81)]
CINE = np.pad([TALL[row : row + 96] for row in ROWS], ((0, 0), (16, 0), (32, 0)))


@pytest.fixture
def scan(tmp_path, monkeypatch):
    for limit in ("DECODED_BYTES", "RESULT_BYTES"):
        monkeypatch.setattr(frames, limit, 4 * CINE[0].nbytes)
    monkeypatch.setattr(frames, "CHECKPOINT_EVERY_S", -1)
    np.save(tmp_path / "a.npy", CINE)
    return ScanFile.at(tmp_path / "a.npy")


@pytest.fixture
def steps(monkeypatch):
    steps, step = [], Cine.step
    monkeypatch.setattr(Cine, "step", lambda *arguments: steps.append(1) or step(*arguments))
    return steps


@pytest.mark.parametrize("engine", ["prssd", "prssd-fast", "mlnlm-local"])
def test_after_one_pass_any_frame_at_any_strength_is_exact_and_near(scan, steps, engine):
    store = frames.Frames(Settings(), True)
    expected = {strength: list(store.despeckler(engine, strength).video(CINE)) for strength in (0, 0.3, 0.7, 1)}
    assert store.seek(frames.Setting(scan, engine, 0.7), 99, patience_s=600).index == len(CINE) - 1
    steps.clear()
    store.seek(frames.Setting(scan, engine, 0.7), len(CINE) - 3, patience_s=600)
    assert len(steps) == 1  # as only two frames fit the cache
    rng = np.random.default_rng(0)
    for index in rng.permutation(len(CINE)).tolist():
        strength = rng.choice(list(expected)).item()
        steps.clear()
        found = store.seek(frames.Setting(scan, engine, strength), index, patience_s=600)
        assert np.array_equal(found.frame.pixels, expected[strength][index])
        assert len(steps) <= 3 or not strength  # two repeats, and the frame that they repeat


def test_checkpoints_are_thinned_evenly_to_fit_their_memory(monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_BYTES", 20)
    kept = checkpoints.Checkpoints()
    for index in range(1, 1001):
        for key in ("left", "right"):
            kept.add(key, checkpoints.Checkpoint(index, b"1", {}))
    starts = [
        [found.index if (found := kept.latest(key, index)) else 0 for index in range(1001)] for key in ("left", "right")
    ]
    assert sum(len(set(each) - {0}) for each in starts) == 20
    assert (np.arange(1001) - starts).max() < 2 * 1000 / 10


def test_a_slow_seek_reports_its_progress_and_goes_on(scan):
    store, setting = frames.Frames(Settings(), True), frames.Setting(scan, "prssd", 0.7)
    progress = []
    while isinstance(found := store.seek(setting, 5, patience_s=-1), int):
        progress.append(found)
    assert sorted(set(progress)) == list(range(6))
    assert np.array_equal(found.frame.pixels, list(Despeckler().video(CINE[:6]))[5])


def test_damage_never_passes_for_the_end_of_the_file(tmp_path):
    path = save_video(tmp_path / "cut.mkv", np.tile(CINE, (3, 1, 1)), "ffv1", "gray")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    store, setting = frames.Frames(Settings(), True), frames.Setting(ScanFile.at(path), "none", 0.7)
    for _ in range(2):
        with pytest.raises(UnspeckleError, match="damaged"):
            store.seek(setting, 89, patience_s=600)
