from pathlib import Path

import cv2
import numpy as np
import pytest
from samples import speckled

from unspeckle.calibration.data.scans import FoundScan
from unspeckle.calibration.evaluation.archive import Excerpt, Place, read_excerpt, take
from unspeckle.calibration.evaluation.cines import CineTrial
from unspeckle.calibration.evaluation.clips import Clip
from unspeckle.calibration.evaluation.contenders import Filter
from unspeckle.calibration.evaluation.peers import gaussian

STEP_PX = 2


class WithPast(Filter):
    def through(self, frames, count):
        return iter(self.method(frames))


def drifting(count=12, renewed=0.3):
    """Tissue that moves to the left, while a share of its speckle is new in each frame."""
    tissue = speckled(112, 160)
    lasting = [tissue[:, STEP_PX * at : STEP_PX * at + 112] for at in range(count)]
    fresh = [speckled(112, 112, at + 1) for at in range(count)]
    return [cv2.addWeighted(old, 1 - renewed, new, renewed, 0) for old, new in zip(lasting, fresh, strict=True)]


def trial_of(frames):
    return CineTrial(Clip.of(Excerpt(Path(), range(len(frames)), frames), np.ones(frames[0].shape, bool)))


@pytest.fixture(scope="module")
def trial():
    return trial_of(drifting())


def figures(trial, method):
    return trial.measure(WithPast("", "peer", method)).means


def persistence(frames):
    results = [frames[0].astype(float)]
    for frame in frames[1:]:
        results.append((results[-1] + frame) / 2)
    return np.rint(results).astype(np.uint8)


def test_the_cysts_ride_along_with_the_tissue(trial):
    first, *_, last = trial.clip.cysts()
    moved_px = 11 * STEP_PX
    assert (
        np.corrcoef(first[10:-10, 10 + moved_px : -10].ravel(), last[10:-10, 10 : -10 - moved_px].ravel())[0, 1] > 0.8
    )


@pytest.mark.parametrize("count", [2, 3, 12])
def test_a_copy_changes_nothing_however_short_the_clip(count):
    found = figures(trial_of(drifting(count)), np.copy)
    assert [found[name] for name in ("boiling_left", "riding_kept", "fast_kept", "sudden_kept")] == [1, 1, 1, 1]
    assert (found["lag_frames"], found["ghost"]) == pytest.approx((0, 0), abs=0.01)


@pytest.mark.parametrize("delay", [1, 2])
def test_a_delay_is_a_lag_of_as_many_frames(trial, delay):
    found = figures(trial, lambda frames: frames[np.maximum(np.arange(len(frames)) - delay, 0)])
    assert found["lag_frames"] == pytest.approx(delay, abs=0.05)
    assert (found["sudden_kept"], found["fast_kept"]) == pytest.approx((0, 0), abs=0.02)
    assert found["ghost"] == pytest.approx(1 if delay == 1 else 0, abs=0.1)


def test_persistence_halves_what_is_new_and_leaves_a_quarter_behind(trial):
    found = figures(trial, persistence)
    assert (found["sudden_kept"], found["fast_kept"], found["ghost"]) == pytest.approx((0.5, 0.5, 0.25), abs=0.04)
    assert 0.3 < found["lag_frames"] < 1
    assert found["detail_over_blur"] < -0.1


def test_a_wide_blur_has_no_lag_no_ghost_and_no_gain(trial):
    found = trial.measure(Filter("", "peer", lambda frame: gaussian(frame, 4))).means
    assert (found["lag_frames"], found["ghost"], found["detail_over_blur"]) == pytest.approx((0, 0, 0), abs=0.02)
    assert found["fast_kept"] < 0.5


def test_boiling_is_the_change_that_is_not_motion(trial):
    assert figures(trial, lambda _: np.stack(drifting(renewed=0.15)))["boiling_left"] == pytest.approx(0.5, abs=0.1)


def test_a_frozen_picture_is_no_cine():
    frames = [speckled(112, 112) for _ in range(6)]
    for at, frame in enumerate(frames):
        frame[50, 50 + at] += 1
    assert trial_of(frames).is_frozen
    assert not trial_of(drifting(3)).is_frozen


def test_an_excerpt_leaves_out_a_grabber_s_repeats(tmp_path):
    np.save(tmp_path / "clip.npy", np.repeat(drifting(5), 3, 0))
    assert read_excerpt(Place(tmp_path / "clip.npy", 7)).numbers == [2, 5, 7]
    assert np.array_equal(read_excerpt(Place(tmp_path / "clip.npy", 0), fewest=12).frames, drifting(5))


@pytest.mark.parametrize(("most", "counts"), [(12, [3, 3, *[1] * 6]), (9, [2, *[1] * 7]), (99, [8, 8, *[1] * 6])])
def test_every_file_is_used_once_before_any_twice(most, counts):
    lengths = [8, 8, *[1] * 6]
    found = [FoundScan(Path(str(file)), 10 * at, None) for file, length in enumerate(lengths) for at in range(length)]
    places = take(found, most)
    assert len(set(places)) == len(places)
    assert np.bincount([int(place.path.name) for place in places]).tolist() == counts
    assert len({place.path for place in take(found, 5)}) == 5
