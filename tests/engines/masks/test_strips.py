import cv2
import numpy as np
import pytest
from samples import frames_of, speckled
from strips import KINDS, LAYOUTS, score_strips, strip_cine

from unspeckle import Despeckler
from unspeckle.engines.masks.cells import GRID, Cells
from unspeckle.engines.masks.regions import Box, DeclaredRegion
from unspeckle.engines.masks.strips import MEMORY_FRAMES, StripTracker, settled


@pytest.fixture(scope="module")
def despeckle():
    return Despeckler(threads=1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_pixel_of_a_strip_changes_in_any_frame(despeckle, layout):
    cines = [
        strip_cine(seed, kind, layout, scrolls=scrolls, frames=17)
        for seed, kind in enumerate(KINDS)
        for scrolls in (False, True)
    ]
    spoilt, filtered = score_strips(despeckle, cines)
    assert spoilt == 0
    assert filtered > (0.94 if layout == "touching" else 0.97)


def test_a_strip_that_opens_in_mid_cine_is_exact_at_once(despeckle):
    (duplex,), _, strip = strip_cine(0, "m-mode", "below")
    *_, result = despeckle.video([speckled(600, 800), speckled(600, 800, 1), duplex])
    assert np.array_equal(result[strip], duplex[strip])
    assert not np.array_equal(result, duplex)


@pytest.mark.parametrize("name", ["heart-a3c-echotracker.mp4", "heart-tee-mitral.mp4"])
def test_m_mode_of_a_real_heart_keeps_its_pixels_alone_between_bars_and_beside_the_b_mode(despeckle, data, name):
    frames = np.array([np.atleast_3d(frame)[..., 0] for frame in frames_of(data / "moving" / name)[:120]])
    view = cv2.resize(frames[0], (380, 400), interpolation=cv2.INTER_AREA)
    for across in (0.42, 0.5, 0.58):
        line = frames[:, :, int(across * frames.shape[2])].T
        sweep = np.tile(line, 3)[:, :150]  # some seconds of it
        strip = cv2.resize(sweep, (560, 400), interpolation=cv2.INTER_CUBIC)
        assert not despeckle.tissue(strip).any()
        assert not despeckle.tissue(np.pad(strip, ((40, 40), (150, 150)))).any()
        tissue = despeckle.tissue(np.pad(np.hstack([view, strip]), ((80, 80), (20, 20))))[80:-80, 20:-20]
        assert not tissue[:, 380:].any()
        assert tissue[:, :360][view[:, :360] > 30].mean() > 0.97


def test_a_file_that_declares_b_mode_overrules_a_strip_that_is_only_seen(despeckle):
    (frame,), _, strip = strip_cine(0, "m-mode", "below")
    declared = [DeclaredRegion(Box(*LAYOUTS["below"][1]), is_tissue=True)]
    assert despeckle.cine(declared).step(frame).mask.on_frame(frame)[strip].mean() > 0.9 * 255


@pytest.mark.parametrize("box", [Box(37, 101, 203, 55), Box(0, 0, 300, 200), Box(-9, 150, 900, 900)])
def test_a_declared_strip_is_obeyed_to_the_pixel_whatever_it_looks_like(despeckle, box):
    frame, declared = speckled(200, 300), [DeclaredRegion(Box(0, 0, 300, 200), True), DeclaredRegion(box, False)]
    changed, strip = despeckle.cine(declared).step(frame).pixels != frame, np.zeros((200, 300), bool)
    strip[box.within(300, 200).slices] = True
    assert not changed[strip].any()
    assert changed.sum() >= 0.85 * (~strip).sum()


def test_a_strip_outlasts_doubt_but_not_a_clear_no():
    def follow(share, frames_since):
        is_low = np.indices((GRID, GRID))[0] >= 48
        return tracker.follow(is_low * share, is_low * share, frames_since)

    tracker = StripTracker()
    assert follow(0.3, 1) == []
    assert follow(0.99, 1) == follow(0.1, 15) == [Box(0, 48, GRID, 48)]
    assert follow(0.1, MEMORY_FRAMES) == []
    assert follow(0.99, 1) != follow(0.001, 1) == []


@pytest.mark.parametrize(
    ("upper", "lower", "expected"), [(0.05, 0.6, (0, 0)), (0.6, 0.9, (1, 1)), (0.01, 0.99, (0, 1))]
)
def test_a_picture_in_doubt_gets_no_seam_and_a_sure_strip_may_touch_the_b_mode(upper, lower, expected):
    strip = np.where(np.indices((GRID, GRID))[0] >= 48, lower, upper)
    strip, b_mode = settled(Cells(np.stack([0 * strip, 1 - strip, strip, 0 * strip]), strip > 0, strip > 0))
    assert tuple(strip[[0, -1]].mean(1).round()) == expected
    assert np.allclose(strip + b_mode, 1)
