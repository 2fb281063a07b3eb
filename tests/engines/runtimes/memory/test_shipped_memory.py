"""What the shipped networks make of their past. It may confirm the present, but never replace it."""

from functools import cache
from itertools import cycle, islice

import cv2
import numpy as np
import pytest
from samples import anatomy, difference, frames_of, speckled

from unspeckle import Despeckler
from unspeckle.engines.catalogue import find_network
from unspeckle.engines.pixels.arrays import Layout
from unspeckle.engines.runtimes.contract import Geometry, Scan
from unspeckle.engines.runtimes.openvino.runtime import OpenVinoRuntime
from unspeckle.stream.simulation.anatomy import Tissue, random_tissue
from unspeckle.stream.simulation.probe import Probe
from unspeckle.stream.simulation.scanner import Processing, scan

HEIGHT, WIDTH, FRAMES = 128, 160, 10
# What the weights leave of the past in raw speckle, where a change is hardest to tell. docs/figures.md states it.
MOST_LEFT_OF_A_LINE, MOST_LEFT_OF_A_FINDING = 0.06, 0.1
MOST_HIDDEN_OF_ANY_FINDING, MOST_LAG_LEVELS = 0.2, 20
MOST_LOST_IN_A_JUMP_DB = {"prssd": 0.3, "prssd-large": 0.5}


@pytest.fixture(scope="module", params=["prssd", "prssd-large"])
def despeckle(request):
    return Despeckler(request.param, strength=1, threads=1, region="all")


@cache
def cine(even, renewal=0.25):
    """Tissue that drifts by a pixel down and two across, with its speckle renewed; and the last frame's truth."""
    rng, size = np.random.default_rng(7), (HEIGHT + FRAMES, WIDTH + 2 * FRAMES)
    tissue = Tissue.even(*size) if even else random_tissue(rng, *size)
    scene = scan(rng, tissue, Probe(1, 2), Processing(), [renewal] * (FRAMES - 1))
    windows = [np.s_[at : at + HEIGHT, 2 * at : 2 * at + WIDTH] for at in range(FRAMES)]
    frames = [picture[window] for picture, window in zip([scene.speckled, *scene.later], windows, strict=True)]
    return np.stack(frames), scene.truth[windows[-1]]


def as_cine(despeckle, frames):
    return np.array(list(despeckle.video(np.uint8(np.rint(frames).clip(0, 255)))), float)


def as_stills(despeckle, frames):
    return np.array([despeckle(frame) for frame in np.uint8(np.rint(frames).clip(0, 255))], float)


def share_kept(found, shapes):
    return (found * shapes).sum() / (shapes * shapes).sum()


def soft(drawn):
    return cv2.GaussianBlur(drawn, (0, 0), 1)


def lines(ends):
    return np.stack([soft(cv2.line(np.zeros((HEIGHT, WIDTH)), start, end, 1, 2)) for start, end in ends])


def test_a_cine_is_closer_to_the_truth_than_its_stills(despeckle):
    frames, truth = cine(even=False)
    with_past, without = as_cine(despeckle, frames)[-1], despeckle(frames[-1])
    assert cv2.PSNR(np.float32(with_past), truth, 255) > cv2.PSNR(np.float32(without), truth, 255) + 1


FINE, COARSE = Probe(1, 1.6), Probe(1.3, 2.6)


@pytest.mark.parametrize("probe", [FINE, COARSE])
@pytest.mark.parametrize("renewal", [0.4, 1])
def test_spots_in_even_tissue_are_fainter_than_those_of_stills(despeckle, probe, renewal):
    """A gate that shuts by chance leaves raw speckle in a quiet mean, where it could pass for a finding."""
    scene = scan(np.random.default_rng(3), Tissue.even(192, 256), probe, Processing(), [renewal] * 17)
    frames = np.stack([scene.speckled, *scene.later])

    def strongest_spots(results):
        spots = [cv2.GaussianBlur(result - scene.truth, (0, 0), 2)[8:-8, 8:-8] for result in results]
        return np.mean([abs(each - each.mean()).max() for each in spots])

    assert strongest_spots(as_cine(despeckle, frames)[-6:]) < strongest_spots(as_stills(despeckle, frames[-6:]))


VALVE = lines(
    [
        ((20, 64), (20 + int(110 * np.cos(turn)), 64 + int(110 * np.sin(turn))))
        for turn in np.linspace(-0.6, 0.6, FRAMES)
    ]
)
SWEPT_NEEDLE = lines([((20, 10 + 9 * at), (140, 30 + 9 * at)) for at in range(FRAMES)])


@pytest.mark.parametrize("shapes", [VALVE, SWEPT_NEEDLE], ids=["valve", "needle"])
def test_a_fast_line_shows_as_in_a_still_and_leaves_little_behind(despeckle, shapes):
    frames, added = cine(even=True)[0], 70 * shapes
    shown = (as_cine(despeckle, frames + added) - as_cine(despeckle, frames))[4:]
    in_stills = (as_stills(despeckle, frames + added) - as_stills(despeckle, frames))[4:]
    assert share_kept(shown, added[4:]) > 0.9 * share_kept(in_stills, added[4:])
    assert share_kept(shown - in_stills, added[3:-1]) < MOST_LEFT_OF_A_LINE


def test_the_tip_of_a_needle_keeps_up(despeckle):
    frames, added = cine(even=True)[0], 90 * lines([((0, 20), (30 + 12 * at, 35 + 6 * at)) for at in range(FRAMES)])
    shown = (as_cine(despeckle, frames + added) - as_cine(despeckle, frames))[4:]
    in_stills = (as_stills(despeckle, frames + added) - as_stills(despeckle, frames))[4:]
    newest = np.diff(added, axis=0)[3:].clip(0)
    assert share_kept(shown, newest) > 0.85 * share_kept(in_stills, newest)


@pytest.mark.parametrize(("radius", "contrast"), [(5, -70), (8, -45), (16, -30), (4, 80)])
def test_a_finding_comes_and_goes_in_that_very_frame(despeckle, radius, contrast):
    frames, findings = cine(even=True)[0], np.zeros((HEIGHT, WIDTH))
    for centre in ((40, 35), (115, 35), (40, 92), (115, 92)):
        cv2.circle(findings, centre, radius, contrast, -1)
    added = np.zeros(frames.shape)
    added[-2] = findings = soft(findings)
    comes, gone = (as_cine(despeckle, frames + added) - as_cine(despeckle, frames))[-2:]
    in_a_still = (as_stills(despeckle, frames[-2:] + added[-2:]) - as_stills(despeckle, frames[-2:]))[0]
    assert share_kept(comes, findings) > 0.9 * share_kept(in_a_still, findings)
    assert share_kept(gone, findings) < MOST_LEFT_OF_A_FINDING


def most_hidden_of_a_new_finding(despeckle, frames):
    """Of cysts and spots that appear in the last frame, the most that the past takes of one's contrast."""
    rows, columns = (side // 32 for side in frames[0].shape)
    shares = []
    for radius, contrast in ((6, -40), (4, 50)):
        finding = soft(cv2.circle(np.zeros((32, 32)), (16, 16), radius, contrast, -1))
        marked = frames.astype(float)
        marked[-1] += np.tile(finding, (rows, columns))
        hidden = as_stills(despeckle, marked[-1:])[0] - as_cine(despeckle, marked)[-1]
        shares += [share_kept(tile, finding) for band in np.vsplit(hidden, rows) for tile in np.hsplit(band, columns)]
    return max(shares)


def test_every_new_finding_shows_in_smooth_tissue_that_boils(despeckle):
    """As a scanner's own filter leaves a heart. A mean over the findings would hide the one that is lost."""
    coarse = scan(np.random.default_rng(5), Tissue.even(HEIGHT, WIDTH), Probe(3, 6), Processing(), [0.6] * 9)
    frames = np.stack([cv2.GaussianBlur(frame, (0, 0), 3) for frame in (coarse.speckled, *coarse.later)])
    assert most_hidden_of_a_new_finding(despeckle, 80 + frames / 2) < MOST_HIDDEN_OF_ANY_FINDING


def test_the_wall_of_a_real_heart_does_not_lag(despeckle, data):
    frames = np.stack(frames_of(data / "moving" / "heart-a3c-echotracker.mp4")[:40])[:, 288:448, 128:288, 1]
    lag = as_cine(despeckle, frames) - as_stills(despeckle, frames)
    assert max(abs(cv2.GaussianBlur(each, (0, 0), 2)).max() for each in lag) < MOST_LAG_LEVELS
    assert most_hidden_of_a_new_finding(despeckle, frames[:34]) < MOST_HIDDEN_OF_ANY_FINDING


def test_after_dropped_frames_the_picture_is_about_as_good_as_a_still(despeckle):
    """The tissue then jumps by 13 pixels."""
    frames, truth = cine(even=False)
    after_gap, still = as_cine(despeckle, frames[[0, 1, 2, 3, 9]])[-1], despeckle(frames[-1])
    lost_db = cv2.PSNR(np.float32(still), truth, 255) - cv2.PSNR(np.float32(after_gap), truth, 255)
    assert lost_db < MOST_LOST_IN_A_JUMP_DB[despeckle.engine]


@pytest.mark.parametrize("grey", [0, 8, 120, 255])
def test_fluid_beside_moving_tissue_stays_flat(despeckle, grey):
    frames = cine(even=True)[0].copy()
    frames[:, 14:114, 20:140] = grey
    assert difference(as_cine(despeckle, frames)[:, 44:84, 50:110], grey).max() <= 2


@pytest.mark.parametrize(("insists_on_fp32", "most"), [(True, 0.1), (False, 0.5)])
def test_nothing_drifts_in_ten_thousand_frames_of_still_tissue(insists_on_fp32, most):
    """The noise comes round every 50 frames, so the results must too, but for what bfloat16 rounds away."""
    still = anatomy(64, 64, 3).speckled
    frames = np.uint8(np.rint(still + np.random.default_rng(0).normal(0, 3, (50, 64, 64))).clip(0, 255))
    scans = [Scan(frame, np.full_like(frame, 255), 255) for frame in frames]
    runtime = OpenVinoRuntime(find_network("prssd"), 1, insists_on_fp32=insists_on_fp32)
    estimator = runtime.open(Geometry(Layout.of(still)))

    def after(count):
        for each in islice(cycle(scans), count):
            estimate = estimator.estimate(each, may_use_past=True)
        return 255 * estimate

    first, early, late = after(1), after(100), after(10_000)
    assert difference(late, early).max() < most
    assert abs(first.mean() - still.mean()) < 1
    assert abs(late.mean() - first.mean()) < 0.5


@pytest.mark.parametrize("sigma", [2, 5, 10])
@pytest.mark.parametrize("still", [speckled(128, 160), anatomy(128, 160, 2).speckled], ids=["even", "anatomy"])
def test_still_tissue_flickers_less_at_the_default_strength(still, sigma):
    despeckle, frames = Despeckler(threads=1), still + np.random.default_rng(0).normal(0, sigma, (14, *still.shape))
    with_past, without = as_cine(despeckle, frames), as_stills(despeckle, frames)
    assert np.diff(with_past[6:], axis=0).std() < 0.6 * np.diff(without[6:], axis=0).std()


def test_the_first_frame_and_every_frame_without_the_temporal_stage_are_stills(despeckle):
    frames = cine(even=False)[0][:3]
    stills = as_stills(despeckle, frames)
    assert np.array_equal(as_cine(despeckle, frames)[0], stills[0])
    without = Despeckler(despeckle.engine, strength=1, threads=1, region="all", temporal=False)
    assert np.array_equal(as_cine(without, frames), stills)
