import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unspeckle import Sector, UnspeckleError


def centre_of(picture):
    down, across = np.indices(picture.shape)
    return np.average(across, weights=picture), np.average(down, weights=picture)


@pytest.mark.parametrize(
    ("radius_mm", "angle_deg", "shape", "top_mm"),
    [(40, 60, (422, 560), 34.641), (0, 90, (400, 566), 0), (10, 180, (440, 880), 0), (1, 360, (808, 808), -101)],
)
@pytest.mark.parametrize("samples", [201, 2001])
def test_points_land_where_they_are(radius_mm, angle_deg, shape, top_mm, samples):
    sector = Sector(radius_mm=radius_mm, angle_deg=angle_deg, depth_mm=100, pixel_mm=0.25)
    assert sector.shape == shape
    for depth_mm, line in [(20, 10), (50, 180), (90, 300), (5, 200)]:
        frame = np.zeros((samples, 361), np.float32)
        frame[(samples - 1) * depth_mm // 100, line] = 1
        angle = np.radians(angle_deg * (line / 360 - 0.5))
        across_mm, down_mm = (radius_mm + depth_mm) * np.array([np.sin(angle), np.cos(angle)])
        expected = (shape[1] / 2 + across_mm / 0.25 - 0.5, (down_mm - top_mm) / 0.25 - 0.5)
        assert centre_of(sector(frame)) == pytest.approx(expected, abs=0.6)
        assert expected == pytest.approx(np.add(sector.apex, (across_mm / 0.25, down_mm / 0.25)), abs=0.01)


DENSE = Sector(0, 60, 40, 0.5)


@settings(max_examples=300)
@given(st.integers(100, 1950), st.integers(30, 480))
def test_no_target_falls_between_pixels(sample, line):
    frame = np.zeros((2000, 512), np.float32)
    frame[sample, line] = 1
    lines_per_pixel = 0.5 / (sample / 50 * np.radians(60) / 511)
    assert DENSE(frame).sum() > 0.1 / (25 * lines_per_pixel)  # a tenth of its share of a pixel


@pytest.mark.parametrize(("shape", "dtype"), [((900, 128), np.uint8), ((64, 32, 3), np.uint16), ((64, 32), np.float64)])
def test_an_even_frame_fills_the_sector_evenly_and_is_left_as_it_was(shape, dtype):
    frame = np.full(shape, 200, dtype)
    picture = Sector(40, 60, 100, 0.5)(frame)
    assert picture.dtype == dtype
    assert picture[picture > 0] == pytest.approx(200)
    assert np.count_nonzero(np.atleast_3d(picture)[..., 0]) * 0.5**2 == pytest.approx(
        np.pi / 6 * (140**2 - 40**2), 0.002
    )
    assert (frame == 200).all()


def test_the_caller_s_frame_is_not_averaged():
    frame = np.random.default_rng(0).integers(0, 255, (40, 512), np.uint8)
    before = frame.copy()
    DENSE(frame)
    assert np.array_equal(frame, before)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Sector(-1, 60, 100, 0.25), "radius_mm"),
        (lambda: Sector(40, 0, 100, 0.25), "angle_deg"),
        (lambda: Sector(40, 60, 0.1, 0.25), "depth_mm"),
        (lambda: Sector(40, 60, 100, np.nan), "pixel_mm"),
        (lambda: Sector(40, 60, 100, 0.00025), "larger pixel_mm"),
        (lambda: DENSE(np.ones((64, 32), complex)), "b_mode"),
        (lambda: DENSE(np.ones((5, 64, 32))), "one frame"),
    ],
)
def test_a_wrong_call_names_its_cause(call, cause):
    with pytest.raises(UnspeckleError, match=cause):
        call()
