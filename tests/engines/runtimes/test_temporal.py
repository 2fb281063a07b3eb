import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import succeed
from samples import anatomy, difference, frames_of, speckled

from unspeckle import Despeckler
from unspeckle.engines.runtimes import loops
from unspeckle.engines.runtimes.reference import steadied
from unspeckle.engines.runtimes.temporal import LONE_PIXEL, MEMORY, SHIFT_GAIN

TISSUE = speckled(128, 160)


@pytest.fixture(scope="module")
def steady():
    """It has the plain temporal stage."""
    return Despeckler("prssd-fast", strength=1, threads=1)


@pytest.fixture(scope="module", params=["prssd", "prssd-fast"])
def either(request):
    """With memory, and with the plain stage."""
    return Despeckler(request.param, strength=1, threads=1)


def steady_in_place(current, previous, tolerance):
    loops.steady(current, previous, tolerance, MEMORY, SHIFT_GAIN, LONE_PIXEL)


def noisy(frames, sigma=4):
    rng = np.random.default_rng(0)
    return [np.uint8(np.rint(frame + rng.normal(0, sigma, frame.shape)).clip(0, 255)) for frame in frames]


def both(steady, frames):
    """With the temporal stage, and without."""
    return np.array(list(steady.video(frames)), float), np.array([*map(steady, frames)], float)


@pytest.mark.parametrize("sigma", [2, 5, 10])
@pytest.mark.parametrize("still", [TISSUE, anatomy(128, 160, 2).speckled], ids=["even", "anatomy"])
def test_still_tissue_flickers_less(either, still, sigma):
    with_it, without = both(either, noisy([still] * 12, sigma))
    assert np.diff(with_it[4:], axis=0).std() < 0.6 * np.diff(without[4:], axis=0).std()


@pytest.mark.parametrize(("radius", "contrast"), [(4, 70), (8, 40), (14, 15), (20, 7), (12, 8)])
def test_a_new_cyst_shows_at_once(steady, radius, contrast):
    cyst = cv2.circle(np.zeros(TISSUE.shape), (80, 64), radius, 1, -1)
    with_it, without = both(steady, noisy([TISSUE] * 6 + [TISSUE - contrast * cyst]))
    shown, due = ((each[-2] - each[-1])[cyst > 0].mean() for each in (with_it, without))
    assert shown > min(0.9 * due, due - 1)  # a grey level is what rounding hides


def test_a_moving_needle_leaves_no_trail(steady):
    needles = [cv2.line(np.zeros(TISSUE.shape), (20, 20 + 8 * at), (140, 40 + 8 * at), 1, 2) for at in range(8)]
    with_it, without = both(steady, noisy([TISSUE + 90 * cv2.GaussianBlur(needle, (0, 0), 1) for needle in needles]))
    for at in range(1, 8):
        for place in (needles[at] > 0, needles[at - 1] > 0):
            assert abs((with_it - without)[at][place].mean()) < 0.3


@pytest.mark.parametrize("after", [TISSUE // 2, TISSUE[:96]], ids=["a cut", "another size"])
def test_it_starts_afresh(either, after):
    after = after.copy()
    after[:30] = TISSUE[:30]  # which would otherwise be steadied
    frames = noisy([TISSUE, TISSUE, after])
    assert np.array_equal(list(either.video(frames))[-1], either(frames[-1]))


def test_a_frozen_picture_keeps_nothing_of_earlier_ones(either):
    frames = noisy([TISSUE] * 4)
    results = list(either.video(frames + frames[-1:] * 32))
    assert np.array_equal(results[3], results[10])
    assert difference(results[-1], either(frames[-1])).mean() < 0.01 < difference(results[3], results[-1]).mean()


def tick_clock(frame, at):
    frame[2:8, 2:8] = 100 + at // 20


def move_caliper(frame, at):
    cv2.drawMarker(frame, (60 + at // 10, 90), 255, markerSize=9)


@pytest.mark.parametrize("draw", [tick_clock, move_caliper])
@pytest.mark.parametrize("engine", ["prssd", "prssd-fast"])
def test_a_picture_is_frozen_whatever_is_drawn_on_the_screen(engine, draw):
    despeckle = Despeckler(engine, threads=1, region=(0, 32, 160, 128))
    moving = noisy([TISSUE] * 4)
    frames = np.pad(moving + moving[-1:] * 42, ((0, 0), (32, 0), (0, 0)))
    for at, frame in enumerate(frames):
        draw(frame, at)
    without = Despeckler(engine, threads=1, region=(0, 32, 160, 128), temporal=False)
    results, stills = list(despeckle.video(frames)), list(without.video(frames))
    assert not np.array_equal(results[32], stills[32])
    assert np.array_equal(results[33:], stills[33:])


def test_a_frozen_picture_stays_a_still_at_another_strength_and_has_a_past_once_it_moves():
    despeckle, frames = Despeckler(threads=1, region="all"), noisy([TISSUE] * 3)
    cine = despeckle.cine()
    for frame in frames[:1] + frames[1:2] * 31:
        cine(frame)
    for despeckle.strength in (0.8, 1):
        assert np.array_equal(cine(frames[1]), despeckle(frames[1]))
    assert np.array_equal(cine(frames[2]), list(despeckle.video(frames[1:]))[-1])


def test_a_little_tissue_that_moves_in_much_black_is_not_frozen():
    despeckle, frames = Despeckler(threads=1, region="all"), np.zeros((34, 256, 256), np.uint8)
    frames[:, 100:128, 100:128] = noisy([TISSUE[:28, :28]] * len(frames))
    assert not np.array_equal(list(despeckle.video(frames))[-1], despeckle(frames[-1]))


def test_it_fades_with_strength():
    frames = noisy([TISSUE] * 4)
    assert difference(list(Despeckler(strength=0.01).video(frames)), frames).max() <= 1


def test_cines_and_stills_share_nothing(either):
    frames = noisy([TISSUE] * 6)
    alone, first = list(either.video(frames[:3])), either(frames[0])
    for expected, one, _ in zip(alone, either.video(frames[:3]), either.video(frames[3:]), strict=True):
        assert np.array_equal(one, expected)
        assert np.array_equal(either(frames[0]), first)
    assert np.array_equal(alone[0], first)


@given(st.integers(1, 21), st.integers(1, 40), st.floats(3, 12), st.floats(0.1, 12))
def test_it_follows_its_formula_and_no_pixel_strays_far_from_its_own_frame(height, width, tolerance, spread):
    current, previous = np.random.default_rng(0).normal(100, spread, (2, height, width)).astype(np.float32)
    steady_in_place(current, result := previous.copy(), tolerance)
    assert difference(result, steadied(current, previous, tolerance)).max() < 1e-3
    assert difference(result, current).max() <= 0.6 * tolerance
    assert ((result - current) * (previous - result) > -1e-3).all()


def test_a_lasting_change_is_reached():
    result, target = np.full((8, 8), 100, np.float32), np.full((8, 8), 104, np.float32)
    for _ in range(8):
        steady_in_place(target, result, 12)
    assert difference(result, target).max() < 0.5


def test_replay_steadies_a_cine_but_not_a_batch_of_stills(tmp_path):
    steady = Despeckler(strength=1, threads=1)
    (tmp_path / "in").mkdir()
    frames = noisy([TISSUE] * 3)
    for index, frame in enumerate(frames):
        cv2.imwrite(tmp_path / f"in/{index}.png", frame)
    succeed("replay", tmp_path / "in", "-o", tmp_path / "stills", "--strength=1")
    succeed("replay", tmp_path / "in/%d.png", "-o", tmp_path / "on.npy", "--strength=1")
    succeed("replay", tmp_path / "in/%d.png", "-o", tmp_path / "off.npy", "--no-temporal", "--strength=1")
    with_it, without = both(steady, frames)
    assert difference(frames_of(tmp_path / "on.npy"), with_it).mean() < 0.01 < difference(with_it, without).mean()
    assert difference(frames_of(tmp_path / "off.npy"), without).mean() < 0.01
    assert difference(frames_of(tmp_path / "stills/%d.png"), without).mean() < 0.01
