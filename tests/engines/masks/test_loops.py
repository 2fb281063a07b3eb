"""The masks' inner loops, against OpenCV."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unspeckle.engines.masks.loops import SAMPLE_ACROSS, SAMPLE_DOWN, has_plain_edge, subtract_graphics

sides = st.integers(1, 150)


@given(sides, sides)
def test_graphics_are_what_is_drawn_or_coloured_or_touches_coloured_tissue(height, width):
    rng = np.random.default_rng(0)
    tissue, coloured, drawn = (np.uint8(255) * (rng.random((height, width)) < share) for share in (0.8, 0.05, 0.05))
    halved, (clear, graphics) = drawn[::2, ::2].copy(), np.empty((2, height, width), np.uint8)
    subtract_graphics(tissue, halved, coloured, clear, graphics)
    expected = halved.repeat(2, 0).repeat(2, 1)[:height, :width] | coloured | cv2.dilate(coloured & tissue, None)
    assert np.array_equal([graphics, clear], [tissue & expected, tissue & ~expected])


@given(st.integers(20, 70), st.integers(60, 99), st.sampled_from([1, 3]), st.integers(2, 9), st.booleans())
def test_a_panel_s_edge_is_found_and_a_line_is_not(height, width, channels, top, is_panel):
    frame = np.random.default_rng(0).integers(60, 200, (height, width, channels), np.uint8)
    frame[top : top + (8 if is_panel else 2), -45:] = 0
    cells = np.ones((-(-height // 8), -(-width // 8)), np.uint8)
    samples = frame[::SAMPLE_DOWN, ::SAMPLE_ACROSS, channels // 2]
    beside = np.uint8(cells * (np.arange(cells.shape[1]) < (width - 45) // 8))
    for find in (has_plain_edge, has_plain_edge.py_func):  # only the second checks its bounds
        assert find(samples, cells, 8) == is_panel
        assert not find(samples, beside, 8)
