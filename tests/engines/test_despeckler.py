import copy
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from samples import anatomy, difference, node, save_halving_network, save_network, speckled

from unspeckle import Despeckler, UnspeckleError, __version__
from unspeckle.calibration.evaluation.lesions import count_lesions
from unspeckle.stream.simulation.anatomy import Tissue
from unspeckle.stream.simulation.probe import Probe
from unspeckle.stream.simulation.scanner import Processing, scan


@pytest.fixture(scope="module")
def despeckle():
    return Despeckler(strength=1, threads=1)


@pytest.mark.parametrize("seed", range(3))
def test_beats_the_best_gaussian_blur(despeckle, seed):
    scene = anatomy(seed=seed)

    def error(image):
        return np.mean((image - scene.truth) ** 2)

    blurs = (cv2.GaussianBlur(scene.speckled, (0, 0), sigma) for sigma in (1, 2, 3, 4, 6))
    assert error(despeckle(scene.speckled)) < 0.9 * min(map(error, blurs))


@pytest.mark.parametrize(("radius", "contrast_db"), [(5, -20), (9, -10), (2.5, 22)])
def test_small_lesions_keep_their_contrast(despeckle, radius, contrast_db):
    rng, tissue = np.random.default_rng(1), Tissue.even(192, 192)
    for x in (40, 96, 152):
        for y in (40, 96, 152):
            tissue.lesion(rng, complex(x, y), radius, contrast_db)
    scene = scan(rng, tissue, Probe(1, 2), Processing())
    level = np.median(scene.truth)
    lesions = abs(scene.truth - level) > 0.5 * abs(scene.truth - level).max()
    kept = (despeckle(scene.speckled)[lesions].mean() - level) / (scene.speckled[lesions].mean() - level)
    assert 0.8 < kept < 1.1


def test_most_borderline_cysts_stay_and_few_are_invented():
    found = count_lesions(Despeckler(region="all", threads=1), 8)
    assert found.erased < found.cysts / 3.2
    assert found.invented < found.cysts / 15


@pytest.mark.parametrize("engine", ["prssd", "prssd-large"])
@pytest.mark.parametrize(("radius", "contrast"), [(14, 15), (20, 15), (30, 10)])
def test_wide_faint_lesions_are_not_erased(engine, radius, contrast):
    despeckle, lesion = (
        Despeckler(engine, strength=1, threads=1),
        cv2.circle(np.zeros((128, 160)), (80, 64), radius, 1, -1),
    )
    changes = [
        despeckle(even := speckled(128, 160, seed)).astype(float)
        - despeckle(np.uint8((even - contrast * lesion).clip(0)))
        for seed in range(6)
    ]
    assert np.mean(changes, 0)[lesion > 0].mean() > 0.4 * contrast


@pytest.mark.parametrize("grey", [0, 1, 8, 128, 255])
def test_flat_frames_come_back_exactly(despeckle, grey):
    assert (despeckle(np.full((96, 128), grey, np.uint8)) == grey).all()


def test_nothing_is_drawn_into_fluid(despeckle):
    frame = speckled(192, 256)
    frame[40:150, 60:200] = 5
    assert difference(despeckle(frame), frame)[60:130, 80:180].max() <= 2


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (33, 2, 3), (431, 637), (50, 67, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_pixel_goes_through_the_network_in_its_place(tmp_path, shape, dtype):
    grey = np.random.default_rng(0).integers(0, np.iinfo(dtype).max // 2, shape[:2], dtype) * 2
    frame = grey if len(shape) == 2 else np.dstack([grey] * 3)
    result = Despeckler(save_halving_network(tmp_path / "half.onnx"), strength=1, region="all")(frame)
    assert result.dtype == dtype
    assert np.array_equal(result, frame // 2)


def test_padding_leaves_no_edge(despeckle):
    result = despeckle(speckled(100, 131))
    assert abs(result[-2:].mean() - result.mean()) < 4
    assert abs(result[:, -2:].mean() - result.mean()) < 4


@pytest.mark.parametrize("scale", [4, 16, 257])
def test_bit_depth_does_not_change_the_picture(scale):
    despeckle, frame = Despeckler(runtime="openvino-fp32", strength=1, threads=1), speckled()
    assert difference(despeckle(frame.astype(np.uint16) * scale) / scale, despeckle(frame)).max() < 0.7


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_not_rounded_to_grey_levels(despeckle, dtype):
    frame = np.pad(speckled(), ((0, 0), (100, 0)))
    given = ((frame + np.random.default_rng(0).uniform(0, 0.4, frame.shape)) / 255).astype(dtype)
    result, tissue = despeckle(given), despeckle.tissue(given)
    assert result.dtype == dtype
    assert np.array_equal(result[~tissue], given[~tissue])
    assert len(np.unique(result[tissue])) > 1000
    assert difference(255 * result, despeckle(frame)).mean() < 0.5


@pytest.mark.parametrize("engine", ["prssd", "ddpm", "hybrid", "mlnlm", "none"])
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_it_can_be_pickled_copied_and_forked_after_use(engine):
    despeckle, frame = Despeckler(engine, strength=0.9, threads=2, region=(8, 8, 100, 80)), speckled()
    expected = despeckle(frame)
    Despeckler(threads=2)(frame)  # which leaves idle threads behind
    for twin in (pickle.loads(pickle.dumps(despeckle)), copy.deepcopy(despeckle)):
        assert twin.provenance == despeckle.provenance
        assert np.array_equal(twin(frame), expected)
    fork = multiprocessing.get_context("fork")
    results = fork.Queue()
    (child := fork.Process(target=lambda: results.put(despeckle(frame)))).start()
    try:
        assert np.array_equal(results.get(timeout=30), expected)
    finally:
        child.kill()


def test_the_provenance_follows_what_decides_the_pixels():
    others = ({}, {"strength": 0.5}, {"engine": "prssd-fast"}, {"temporal": False}, {"region": "all"})
    lines = {Despeckler(**options).provenance for options in others}
    assert len(lines) == len(others)
    assert all(line.startswith(f"unspeckle {__version__}, ") and "weights sha256" in line for line in lines)


def test_grey_as_rgb_gives_the_grey_result(despeckle):
    frame = speckled()
    assert np.array_equal(despeckle(np.dstack([frame] * 3)), np.dstack([despeckle(frame)] * 3))


def test_a_tint_is_filtered_and_kept(despeckle):
    sepia = np.rint(speckled()[..., None] * [1.0, 0.8, 0.5]).astype(np.uint8)
    result = despeckle(sepia)
    assert (result.std((0, 1)) < 0.4 * sepia.std((0, 1))).all()
    assert np.median(result[..., 2] / result[..., 0]) == pytest.approx(0.5, abs=0.02)


def test_strength_blends(despeckle):
    frame = speckled()
    assert difference(Despeckler(strength=0.25)(frame), 0.75 * frame + 0.25 * despeckle(frame)).max() < 0.7
    assert np.array_equal(Despeckler(strength=0)(frame), frame)
    assert np.array_equal(Despeckler("none")(frame), frame)


def test_views_and_threads_get_their_own_results(despeckle):
    frames = [speckled(128, 96, seed).T for seed in range(8)]
    expected = [despeckle(frame.copy()) for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(despeckle, frames)), expected)
    assert np.array_equal(list(Despeckler(strength=1, threads=1, temporal=False).video(iter(frames))), expected)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros((8, 8), np.int64), "int64"),
        (np.full((8, 8), 200.0), "divide grey levels by 255"),
        (np.full((8, 8), np.nan), "NaN"),
        (np.zeros((5, 8, 8), np.uint8), "video"),
        (np.zeros((3, 8, 8), np.uint8), "Despeckle"),
        (np.zeros((8, 8, 4), np.uint8), r"\(8, 8, 4\)"),
        (np.zeros((0, 8), np.uint8), "8×0"),
        (np.zeros((1, 8193), np.uint8), "8192×8192"),
        (None, "NoneType"),
    ],
)
def test_bad_frames_are_refused(despeckle, frame, cause):
    with pytest.raises(UnspeckleError, match=cause):
        despeckle(frame)


@pytest.mark.parametrize(
    "options",
    [
        {"engine": "magic"},
        {"runtime": "magic"},
        {"strength": 1.5},
        {"strength": float("nan")},
        {"threads": 0},
        {"region": "1,2"},
        {"steps": 2},
        {"steps": 3, "engine": "ddpm"},
        {"scanner": "nowhere"},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(UnspeckleError, match=next(iter(options))):
        Despeckler(**options)


def test_a_network_of_another_kind_is_refused(tmp_path):
    shrinking = node("MaxPool", ["image"], ["out"], kernel_shape=[2, 2], strides=[2, 2])
    with pytest.raises(UnspeckleError, match=r"\(1, 1, H, W\)"):
        Despeckler(save_network(tmp_path / "shrink.onnx", [shrinking]))(speckled())


def test_a_signal_is_survived_after_despecklers_were_freed():
    program = """
import gc, signal, numpy, unspeckle
made = [unspeckle.Despeckler(region="all") for _ in range(2)]
while made:
    made.pop(0)(numpy.zeros((64, 64), "u1"))
    gc.collect()
signal.signal(signal.SIGINT, lambda *_: None)
signal.raise_signal(signal.SIGINT)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_cine_takes_frames_one_by_one_from_a_reused_buffer(despeckle):
    frames = [np.roll(speckled(), shift, 1) for shift in (0, 1, 1, 2)]
    cine, buffer = despeckle.cine(), np.empty_like(frames[0])
    for frame, expected in zip(frames, list(despeckle.video(frames)), strict=True):
        buffer[:] = frame
        clean = cine(buffer)
        assert np.array_equal(clean, expected)
        clean[:] = 0
    assert not np.array_equal(expected, despeckle(frames[-1]))  # so the past counted
