import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import speckled

from unspeckle.engines.runtimes.memory.motion import Pyramid, find_motion

SCAN = speckled(192, 256) / np.float32(255)
ALL_TISSUE = np.full(SCAN.shape, 255, np.uint8)


def moved(image, across, down):
    """Each pixel shows what lay that far from it."""
    y, x = np.indices(image.shape, np.float32)
    return cv2.remap(image, np.float32(x + across), np.float32(y + down), cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)


def motion_between(now, before, tissue=ALL_TISSUE):
    return find_motion(Pyramid.of(now, tissue), Pyramid.of(before, tissue))


@settings(max_examples=30)
@given(st.floats(-6, 6), st.floats(-4, 4))
def test_a_shift_is_found_to_a_fraction_of_a_pixel(across, down):
    errors = motion_between(moved(SCAN, across, down), SCAN) - np.array([across, down])[:, None, None]
    assert np.median(np.hypot(*errors)) < 0.15


def test_a_wall_that_slides_is_told_from_the_tissue_that_stays():
    now = np.vstack([SCAN[:96], moved(SCAN, 3, 0)[96:]])
    across = motion_between(now, SCAN)[0]
    assert (np.median(across[:4]), np.median(across[-4:])) == pytest.approx((0, 3), abs=0.1)


def test_what_is_not_tissue_does_not_steer():
    tissue, now = ALL_TISSUE.copy(), SCAN.copy()
    tissue[56:136, 88:168] = 0
    now[64:128, 96:160] = moved(SCAN, 2, 0)[64:128, 96:160]
    assert abs(motion_between(now, SCAN)).max() > 1.5
    assert abs(motion_between(now, SCAN, tissue)).max() < 0.01


@pytest.mark.parametrize("now", [np.zeros_like(SCAN), SCAN[::-1].copy(), np.float32(SCAN > 0.5)])
@pytest.mark.parametrize("before", [np.ones_like(SCAN), SCAN])
def test_pictures_that_do_not_match_give_a_bounded_motion(now, before):
    assert abs(motion_between(now, before)).max() <= 42
