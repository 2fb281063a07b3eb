"""The rules that turn the layout network's cells into the image area."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import speckled

from unspeckle.engines.masks.area import ground_of, solid_cells, steadied, to_the_pixel
from unspeckle.engines.masks.cells import GRID

NONE = np.zeros((GRID, GRID), bool)
VIEW, PATCH, BESIDE = np.s_[20:80, 20:60], np.s_[40:50, 30:40], np.s_[40:50, 70:80]


def shares(*parts):
    plane = np.zeros((GRID, GRID), np.float32)
    for part, share in parts:
        plane[part] = share
    return plane


@pytest.mark.parametrize(("share", "is_hole"), [(0.3, False), (0.02, True)])
def test_only_a_sure_patch_makes_a_hole(share, is_hole):
    assert solid_cells(shares((VIEW, 1), (PATCH, share)), NONE)[PATCH].any() != is_hole


@pytest.mark.parametrize(
    ("part", "share", "is_view"), [(BESIDE, 0.7, False), (BESIDE, 0.95, True), (np.s_[5:8, 70:73], 1, False)]
)
def test_only_a_sure_and_sizeable_patch_is_another_view(part, share, is_view):
    assert solid_cells(shares((VIEW, 1), (part, share)), NONE)[part].any() == is_view


@pytest.mark.parametrize(("share", "stays"), [(0.3, True), (0.02, False)])
def test_doubt_takes_back_no_cell(share, stays):
    before, far_field = shares((VIEW, 1)) > 0, np.s_[60:80, 20:60]
    assert solid_cells(shares((VIEW, 1), (far_field, share)), before)[far_field].any() == stays


@given(st.integers(-4, 4), st.integers(-4, 4), st.sampled_from([0, 16, 255]))
def test_the_border_is_exact_on_any_ground_and_runs_inside_are_no_holes(down, across, ground):
    luma, expected = np.full((8 * GRID, 8 * GRID), ground, np.uint8), np.zeros((8 * GRID, 8 * GRID), bool)
    view = np.s_[160 + down : 640 + down, 160 + across : 480 + across]
    luma[view], expected[view] = 40 + np.indices((480, 320)).sum(0) % 2, True
    luma[300:400, 250:350] = ground
    b_mode = expected.reshape(GRID, 8, GRID, 8).mean((1, 3))
    assert np.array_equal(to_the_pixel(b_mode > 0.5, b_mode, luma, None) > 0, expected)


def test_tissue_at_the_border_that_goes_black_stays_tissue():
    b_mode, luma = shares((VIEW, 1)), np.zeros((8 * GRID, 8 * GRID), np.uint8)
    luma[160:640, 160:480] = speckled(480, 320).clip(1)
    before = to_the_pixel(b_mode > 0.5, b_mode, luma, None)
    luma[400:] = 0
    assert np.array_equal(to_the_pixel(b_mode > 0.5, b_mode, luma, before), before)
    assert not np.array_equal(to_the_pixel(b_mode > 0.5, b_mode, luma, None), before)


def test_a_run_is_ground_only_if_it_is_long_and_starts_outside_or_parts_two_views():
    luma = np.uint8(1 + np.indices((60, 60)).sum(0) % 2)
    outside = np.uint8(255) * (np.indices((60, 60))[1] < 10)
    luma[10, 5:16] = luma[20, 5:12] = luma[30, 12:40] = 0
    assert ground_of(luma.T.copy(), 0 * outside, 7)[12:40, 30].all()
    assert np.argwhere(ground_of(luma, outside, 11)).tolist() == [[10, x] for x in range(5, 16)]


def test_the_area_changes_only_where_something_is_lit():
    luma, before, found = np.zeros((3, 100, 100), np.uint8)
    luma[:20] = 100
    before[:, :50] = found[:, 40:] = 255
    inside = steadied(found, before, luma)
    assert np.array_equal(inside[:20], found[:20])
    assert np.array_equal(inside[30:], before[30:])
