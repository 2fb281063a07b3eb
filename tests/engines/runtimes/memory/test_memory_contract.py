"""What is computed around any network with memory."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import difference, node, save_network, save_network_with_memory, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.engines.pixels.arrays import Layout
from unspeckle.engines.pixels.scale import SCALES, shrunk
from unspeckle.engines.runtimes.contract import Geometry, Scan
from unspeckle.engines.runtimes.memory.estimator import InOneGo, MemoryEstimator
from unspeckle.engines.runtimes.memory.reference import ReferenceMemoryEstimator

TISSUE = speckled(160, 200)


@settings(max_examples=40)
@given(st.integers(1, 140), st.integers(1, 180), st.sampled_from(SCALES), st.floats(0, 1))
def test_the_loops_follow_the_formulas(height, width, scale, strength):
    rng, geometry = np.random.default_rng(0), Geometry(Layout(height, width, 1, 8), scale)
    gates = rng.uniform(-0.2, 1.2, (2, *(side // 8 for side in geometry.padded_size))).astype(np.float32)

    def network(image, past):
        return cv2.blur(image + 0.3 * past[1], (5, 5)), gates

    fast, plain = MemoryEstimator(InOneGo(network), geometry), ReferenceMemoryEstimator(network, geometry)
    for index, may_use_past in enumerate((True, True, True, False, True)):
        tissue = np.full((height, width), 255, np.uint8)
        tissue[10 * index :, 20 * index :][:12, :30] = 0
        frame = TISSUE[2 * index :, 3 * index :][:height, :width].copy()
        scan = Scan(shrunk(frame, scale), tissue, 255, strength)
        errors = difference(fast.estimate(scan, may_use_past), plain.estimate(scan, may_use_past))
        # Rounding can tip which pixel is the nearest, at the rim of a hole.
        assert np.count_nonzero(errors > 0.1 / 255) <= 0.002 * errors.size


@pytest.fixture
def remembers_all(tmp_path):
    """A user's own network. Its estimate is the scan, and its gates are wide open."""
    return save_network_with_memory(tmp_path / "mine.onnx")


def test_a_tenth_of_each_result_is_the_frame_s_own_whatever_the_gates(remembers_all):
    frames = [np.full((64, 64), grey, np.uint8) for grey in (100, 110, 109)]
    results = Despeckler(remembers_all, strength=1, region="all").video(frames)
    assert [int(np.unique(result).item()) for result in results] == [100, 101, 102]


def test_the_past_follows_the_tissue(remembers_all):
    frames = [TISSUE[at:, 2 * at :][:128, :160] for at in range(6)]
    last = list(Despeckler(remembers_all, strength=1, region="all").video(frames))[-1]
    assert difference(last, frames[-1]).mean() < 0.2 * difference(frames[-2], frames[-1]).mean()


def test_doppler_neither_steers_the_motion_nor_is_remembered(remembers_all):
    """The tissue stands still and brightens, under a textured patch of flow that moves and then goes."""
    frames = np.stack([np.dstack([TISSUE + np.uint8(at)] * 3) for at in range(4)])
    for at in range(3):
        frames[at, 50:110, 70:140] = (250, 0, 0)
        frames[at, 50:110, 70:140, 1] = TISSUE[:60, 4 * at :][:, :70] // 2
    result = list(Despeckler(remembers_all, strength=1).video(frames))[-1]
    assert np.array_equal(result[50:110, 70:140], frames[-1, 50:110, 70:140])
    lag = frames[-1].astype(int) - result
    assert lag[10:40, 10:-10].mean() > 1.5
    assert abs(lag).max() < 8  # a grain out of place would be off by tens


def test_speckle_that_moves_in_a_small_picture_is_no_cut(remembers_all):
    frames = [speckled(112, 112, seed) for seed in range(4)]
    results = list(Despeckler(remembers_all, strength=1, region="all").video(frames))
    assert all(difference(result, frame).mean() > 5 for result, frame in zip(results[1:], frames[1:], strict=True))


def test_gates_that_are_no_numbers_are_refused(remembers_all):
    """They would leave a black hole in the past, which grew with each frame."""
    import onnx

    model = onnx.load(remembers_all)
    model.graph.node[-1].CopyFrom(node("Div", ["cells", "cells"], ["gates"]))
    onnx.save(model, remembers_all)
    despeckle = Despeckler(remembers_all, "openvino", region="all")
    with pytest.raises(UnspeckleError, match="NaN"):
        list(despeckle.video([TISSUE, TISSUE + 1]))


def test_an_estimate_that_is_no_number_is_refused_and_leaves_no_trace(tmp_path):
    nodes = [node("Mul", ["image", "image"], ["squared"]), node("Div", ["squared", "image"], ["out"])]
    cine = Despeckler(save_network(tmp_path / "mine.onnx", nodes), "openvino", region="all").cine()
    lit = TISSUE.clip(1)
    cine(lit)
    with pytest.raises(UnspeckleError, match="NaN"):
        cine(cv2.circle(lit.copy(), (90, 80), 5, 0, -1))
    assert np.array_equal(cine(lit), lit)


def test_gates_of_the_wrong_size_are_refused(tmp_path):
    network = save_network_with_memory(tmp_path / "mine.onnx", node("Identity", ["past"], ["cells"]))
    with pytest.raises(UnspeckleError, match="with memory"):
        Despeckler(network)(TISSUE)


def test_the_error_for_a_wrong_form_tells_what_the_network_has_and_what_it_needs(remembers_all):
    import onnx

    model = onnx.load(remembers_all)
    model.graph.input.reverse()
    onnx.save(model, remembers_all)
    with pytest.raises(UnspeckleError, match=r"takes past \[1,2,\?,\?\] and image .* in that order.* H/8, W/8"):
        Despeckler(remembers_all, "openvino")(TISSUE)
