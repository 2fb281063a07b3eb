"""What holds for every engine."""

from functools import cache

import cv2
import numpy as np
import pytest
from running import read_stats, succeed
from samples import anatomy, difference, speckled

from unspeckle import Despeckler
from unspeckle.engines.catalogue import ENGINES, WEIGHTS, fallbacks

SCENE = anatomy(128, 160, seed=1)
ON_THE_INPUT_S_SCALE = sorted(ENGINES.keys() - {"none", "lprnn-enhanced"})
every_engine = pytest.mark.parametrize("name", ON_THE_INPUT_S_SCALE)


@cache
def engine(name, region="all"):
    return Despeckler(name, threads=2, region=region)


@every_engine
def test_it_removes_speckle_and_keeps_the_mean_grey(name):
    result = engine(name)(SCENE.speckled)
    before, after = (cv2.PSNR(np.float32(image), SCENE.truth, 255) for image in (SCENE.speckled, result))
    assert after > before + (1 if name == "prssd-paper" else 4)
    assert abs(result.mean() - SCENE.speckled.mean()) < (4 if name == "prssd-paper" else 1.5)
    assert np.array_equal(engine(name)(SCENE.speckled), result)


@every_engine
def test_twelve_bits_in_sixteen_give_the_same_picture(name):
    deep = engine(name)(SCENE.speckled.astype(np.uint16) * 16)
    assert difference(deep / 16, engine(name)(SCENE.speckled)).mean() < 0.4


@every_engine
def test_nothing_is_drawn_into_fluid(name):
    frame = speckled(128, 160)
    frame[14:114, 20:140] = 8
    assert difference(engine(name)(frame), frame)[44:84, 50:110].max() <= 2


@pytest.mark.parametrize("name", ["ddpm", "mlnlm", "hybrid", "lprnn"])
def test_masks_tint_and_strength(name):
    screen = np.zeros((200, 260), np.uint8)
    screen[40:168, 50:210] = SCENE.speckled
    screen = np.uint8(np.rint(screen[..., None] * [1, 0.8, 0.5]))
    cv2.putText(screen, "LIVER", (90, 110), 0, 0.6, (255, 255, 255))
    despeckle = Despeckler(name, strength=1)
    result, tissue = despeckle(screen), despeckle.tissue(screen)
    assert np.array_equal(result[~tissue], screen[~tissue])
    assert not tissue[screen[..., 2] > 200].any()
    assert difference(result, screen)[tissue].mean() > 4
    assert result[tissue][:, 2].mean() / result[tissue][:, 0].mean() == pytest.approx(0.5, abs=0.01)
    despeckle.strength = 0.5
    assert difference(despeckle(screen), result / 2 + screen / 2).max() <= 1


@pytest.mark.parametrize(
    ("options", "name", "runtime"), [(["ddpm", "--steps", 2], "ddpm-2", "openvino"), (["hybrid"], "hybrid", "numba")]
)
def test_it_runs_live(tmp_path, options, name, runtime):
    stats = tmp_path / "stats.json"
    succeed(
        "live",
        "phantom:160x120",
        "--to",
        "null",
        "--seconds",
        0.4,
        "--no-fallback",
        "--runtime=openvino",
        "--stats",
        stats,
        "--engine",
        *options,
    )
    assert (list(read_stats(stats)["engines"]), read_stats(stats)["runtime"]) == ([name], runtime)


def test_every_ladder_ends_unfiltered_and_the_weights_are_small():
    assert all(fallbacks(name)[-1] == "none" for name in ON_THE_INPUT_S_SCALE)
    assert set(WEIGHTS.iterdir()) - {each.file for each in ENGINES.values()} == {
        WEIGHTS / "overlays.onnx",
        WEIGHTS / "layout.onnx",
    }
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 20e6
