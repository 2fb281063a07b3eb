import math
from functools import partial
from itertools import product

import numpy as np
import pytest
from samples import anatomy, speckled

from unspeckle.calibration.evaluation import suites
from unspeckle.calibration.evaluation.cases import Case
from unspeckle.calibration.evaluation.peers import PEERS, gaussian
from unspeckle.calibration.evaluation.peers.obnlm import obnlm
from unspeckle.calibration.evaluation.peers.srad import srad
from unspeckle.calibration.evaluation.stills import left_by, measure


def test_a_step_of_srad_follows_the_paper_s_equations():
    image = anatomy(24, 32).speckled
    echoes = np.exp(image / 255)
    blocks = echoes.reshape(3, 8, 4, 8).swapaxes(1, 2).reshape(12, 64)
    q0_squared = np.median(blocks.var(1) / blocks.mean(1) ** 2)
    padded = np.pad(echoes, 1, "edge")
    north, south = padded[:-2, 1:-1] - echoes, padded[2:, 1:-1] - echoes
    west, east = padded[1:-1, :-2] - echoes, padded[1:-1, 2:] - echoes
    gradient_squared = (north**2 + south**2 + west**2 + east**2) / echoes**2
    laplacian = (north + south + west + east) / echoes
    q_squared = (gradient_squared / 2 - laplacian**2 / 16) / (1 + laplacian / 4) ** 2
    c = (1 / (1 + (q_squared - q0_squared) / (q0_squared * (1 + q0_squared)))).clip(0, 1)
    divergence = c * (north + west) + np.roll(c, -1, 0) * south + np.roll(c, -1, 1) * east
    assert c.min() < 0.5
    assert srad(image, 0.4) == pytest.approx(255 * np.log(echoes + 0.4 / 4 * divergence), abs=0.01)


@pytest.mark.parametrize("size", [(9, 12), (10, 7)])
def test_obnlm_is_the_mean_of_its_restored_blocks(size):
    image = np.uint8(speckled(*size) * np.linspace(0.2, 1.3, size[1]))
    padded = np.pad(image + 100.0, 10, "symmetric")
    total, count = np.zeros_like(padded), np.zeros_like(padded)
    for row, column in product(range(0, size[0], 2), range(0, size[1], 2)):
        place = np.s_[row + 7 : row + 14, column + 7 : column + 14]
        others = [padded[row + y : row + y + 7, column + x : column + x + 7] for y, x in np.ndindex(15, 15)]
        others = [each for each in others if 0.9 < each.mean() / padded[place].mean() < 1 / 0.9]
        weights = [math.exp(-np.sum((padded[place] - each) ** 2 / each) / 9**2) for each in others]
        total[place] += np.average(others, 0, weights)
        count[place] += 1
    assert obnlm(image, 9) == pytest.approx(total[10:-10, 10:-10] / count[10:-10, 10:-10] - 100, abs=0.02)


@pytest.mark.parametrize("name", ["srad", "obnlm"])
def test_they_keep_an_edge_that_a_blur_loses(name):
    truth = np.tile(np.repeat([60, 180], 32), (64, 1))
    image = np.uint8(truth + np.random.default_rng(0).normal(0, 8, truth.shape))
    result = PEERS[name].run(image, PEERS[name].settings[6])
    assert (result - truth).std() < 4 < 8 < (gaussian(image, 2) - truth).std()


@pytest.mark.parametrize("name", ["srad", "obnlm"])
@pytest.mark.parametrize(("size", "grey"), [((1, 1), 9), ((2, 40), 255), ((30, 30), 0)])
def test_they_leave_a_flat_or_tiny_picture_alone(name, size, grey):
    assert (PEERS[name].run(np.full(size, grey, np.uint8), 2) == grey).all()


def test_a_peer_is_tuned_to_its_best():
    cases = suites.phantoms(1)[0].cases
    tuned = measure("", PEERS["gaussian"].tuned(cases)[1], cases).mean("psnr_db")
    others = (partial(gaussian, sigma_px=sigma) for sigma in PEERS["gaussian"].settings)
    assert tuned == max(measure("", method, cases).mean("psnr_db") for method in others)


@pytest.mark.parametrize("name", ["gaussian", "bilateral", "nlm", "srad", "obnlm"])
@pytest.mark.parametrize("wanted", [0.4, 0.7])
def test_a_peer_is_set_to_leave_a_given_share_of_the_speckle(name, wanted):
    cases = [Case(speckled(64, 64), None, [np.s_[8:56, 8:56]], 0)]
    _, method = PEERS[name].matched(partial(left_by, cases), wanted)
    assert measure("", method, cases).mean("speckle_left") == pytest.approx(wanted, abs=0.025)
