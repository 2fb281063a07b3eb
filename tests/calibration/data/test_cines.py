from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from recipes import small_recipe

from unspeckle.calibration.data import cine_batches
from unspeckle.calibration.data.cine_feed import CineSource, cines_from
from unspeckle.calibration.data.cines import SimulatedCine
from unspeckle.calibration.data.grain import renewed_grain
from unspeckle.calibration.data.scenes import SceneShares, training_scene
from unspeckle.calibration.networks.memory import moved
from unspeckle.stream.simulation.anatomy import Reflector, Tissue
from unspeckle.stream.simulation.probe import Probe
from unspeckle.stream.simulation.scanner import Processing, scan


def correlation(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def test_speckle_is_renewed_as_fast_as_asked():
    rng, renewals = np.random.default_rng(0), [0, 0.3, 1]
    scene = scan(rng, Tissue.even(192, 192), Probe(1, 1.5), Processing(range_db=120), renewals)
    powers = [10 ** (picture * (120 / 255) / 10) for picture in (scene.speckled, *scene.later)]
    grains = list(renewed_grain(rng, np.ones((3, 3), np.float32), (192, 192), renewals))
    for pictures in (powers, grains):
        assert list(map(correlation, pictures, pictures[1:])) == pytest.approx([1, 0.7, 0], abs=0.05)


def test_wires_in_opposite_phase_have_a_null_between_them_and_side_lobes_beside():
    def row_through(second_echo, side_lobes):
        tissue = Tissue.even(64, 128)
        for place, echo in ((60 + 32j, 100), (68 + 32j, second_echo)):
            tissue.reflector(Reflector(place, echo, side_lobes, 0, 0))
        return scan(np.random.default_rng(0), tissue, Probe(1, 3), Processing(range_db=100)).truth[32]

    in_phase, opposed, lobed = row_through(100, 0), row_through(-100, 0), row_through(100, 1)
    assert opposed[62:67].min() < in_phase[62:67].min() - 30
    assert lobed[80:90].max() > in_phase[80:90].max() + 20


def test_workers_simulate_the_same_cines():
    source = CineSource(partial(training_scene, grains=(), shares=SceneShares(even=1)), 2, 5, seed=1)
    here, there = (list(islice(cines_from(source, 3, workers), 2)) for workers in (0, 1))
    for one, other in zip(here, there, strict=True):
        assert np.array_equal(one.speckled, other.speckled)
        assert np.array_equal(one.motion, other.motion)
    assert not np.array_equal(here[0].speckled, here[1].speckled)


def test_the_motion_is_mirrored_and_turned_with_its_crop(monkeypatch):
    texture = np.random.default_rng(0).integers(0, 256, (270, 270), np.uint8)
    frames = np.stack([texture[at:, 3 * at :][:256, :256] for at in range(5)])
    motion = np.broadcast_to(np.float32([3, 1])[:, None, None], (4, 2, 16, 16)).copy()
    cine = SimulatedCine(frames, np.float16(frames), np.full_like(frames, 255), motion)
    monkeypatch.setattr(CineSource, "cine", lambda self, index: cine)
    for name, share in (("CUT_SHARE", 0), ("JUMP_SHARE", 0), ("ON_ITS_SIDE_SHARE", 0.5), ("UPSIDE_DOWN_SHARE", 0.5)):
        monkeypatch.setattr(cine_batches, name, share)
    crops = cine_batches.CineCrops(small_recipe("prssd-memory"), None, torch.device("cpu"))
    for step in range(20):
        batch = crops.at(step)
        assert (moved(batch.speckled[1], batch.places[2]) - batch.speckled[2])[..., 3:-3, 3:-3].abs().max() < 1e-3
