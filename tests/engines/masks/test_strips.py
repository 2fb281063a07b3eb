import numpy as np
import pytest
from samples import frames_of, speckled
from strips import KINDS, LAYOUTS, score_strips, strip_cine

from unspeckle import Despeckler
from unspeckle.engines.masks.regions import Box, DeclaredRegion
from unspeckle.engines.masks.strips import GRID, MEMORY_FRAMES, StripNetwork, StripTracker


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


def test_no_real_b_mode_is_taken_for_a_strip(data):
    network, paths = StripNetwork(), [*(data / "screens").iterdir(), *(data / "cines").iterdir()]
    for path in paths:
        for frame in frames_of(path)[::40]:
            assert not StripTracker().find(np.atleast_3d(frame)[..., frame.ndim - 2].copy(), network, 1), path.name


@pytest.mark.parametrize("box", [Box(37, 101, 203, 55), Box(0, 0, 300, 200), Box(-9, 150, 900, 900)])
def test_a_declared_strip_is_obeyed_to_the_pixel_whatever_it_looks_like(despeckle, box):
    frame, declared = speckled(200, 300), [DeclaredRegion(Box(0, 0, 300, 200), True), DeclaredRegion(box, False)]
    changed, strip = despeckle.cine(declared).step(frame).pixels != frame, np.zeros((200, 300), bool)
    strip[box.within(300, 200).slices] = True
    assert not changed[strip].any()
    assert changed.sum() >= 0.85 * (~strip).sum()


def test_a_strip_outlasts_doubt_but_not_a_clear_no():
    class Says:
        def __init__(self, logit):
            self.logits = lambda luma: np.where(np.indices(GRID)[0] >= 36, logit, -9.0)

    tracker, luma = StripTracker(), np.zeros((720, 960), np.uint8)
    assert tracker.find(luma, Says(1), 1) == []
    assert tracker.find(luma, Says(5), 1) == tracker.find(luma, Says(-3), 15) == [Box(0, 350, 960, 370)]
    assert tracker.find(luma, Says(-3), MEMORY_FRAMES) == []
    assert tracker.find(luma, Says(5), 1) != tracker.find(luma, Says(-9), 1) == []
