import math
from functools import partial

import cv2
import numpy as np
import pytest
from samples import speckled

from unspeckle.calibration.evaluation import metrics, suites
from unspeckle.calibration.evaluation.cases import Case
from unspeckle.calibration.evaluation.lesions import count_lesions
from unspeckle.calibration.evaluation.patches import even_patches, layered_patches
from unspeckle.calibration.evaluation.peers import gaussian
from unspeckle.calibration.evaluation.pictures import HATCH_COLOURS, sample_of
from unspeckle.calibration.evaluation.stills import Control, measure

RNG = np.random.default_rng(0)


def test_the_figures_of_known_distributions():
    one, other = RNG.normal(100, 10, 10**5), RNG.normal(120, 10, 10**5)
    assert metrics.enl(one) == pytest.approx(100, rel=0.02)
    assert metrics.cnr(one, other) == pytest.approx(2**0.5, rel=0.02)
    assert metrics.gcnr(one, other) == pytest.approx(math.erf(1 / 2**0.5), abs=0.01)
    assert metrics.snr_db(one, np.full(10**5, 100.0)) == pytest.approx(20, abs=0.1)
    assert metrics.mape_percent(np.array([90, 220, 9.0]), np.array([100, 200, 0.0])) == pytest.approx(10)


def test_sdme_by_hand():
    block = np.full((5, 5), 20.0)
    block[0, 0], block[4, 4] = 10, 70
    assert metrics.sdme_db(np.tile(block, (2, 3))) == pytest.approx(-20 * math.log(40 / 120))


@pytest.mark.parametrize("sigma", [1.5, 4])
def test_widths_of_a_gaussian_point_and_edge(sigma):
    point = np.exp(-0.5 * (np.arange(-28, 29) / sigma) ** 2)
    assert metrics.point_width_px(30 + 90 * point) == pytest.approx(2.355 * sigma, rel=0.03)
    assert metrics.edge_width_px(200 - point.cumsum()) == pytest.approx(2.563 * sigma, rel=0.07)


def test_edge_preservation_falls_with_blur():
    image = speckled().astype(np.float32)
    kept = [metrics.edge_preservation(cv2.GaussianBlur(image, (0, 0), sigma), image) for sigma in (0.1, 1.5, 4)]
    assert kept[0] == pytest.approx(1)
    assert kept[2] < kept[1] < 0.95


def test_a_blur_gains_nothing_over_its_control_though_its_contrast_figures_rise():
    cases = suites.phantoms(1)[1].cases
    plain, blurred = (measure("", method, cases) for method in (np.copy, partial(gaussian, sigma_px=2.4)))
    score = Control(cases).beside(blurred)
    assert (plain.mean("detail_kept"), plain.mean("speckle_left")) == (1, 1)
    assert score.matched_blur_px == pytest.approx(2.4, abs=0.1)
    assert abs(score.detail_over_blur) < 0.02
    assert all(score.mean(name) > plain.mean(name) for name in ("gcnr", "cnr", "enl"))


def layered(slope):
    """Speckle, with fascia in its upper half."""
    y, x = np.indices((256, 256))
    return np.uint8((speckled(256, 256) + 45 * np.sin((y - slope * x) / 2) * (y < 128)).clip(4, 250))


@pytest.mark.parametrize("slope", [0, 0.3, -0.6])
def test_layers_are_never_taken_for_even_tissue(slope):
    even, layers = even_patches(layered(slope)), layered_patches(layered(slope))
    assert even
    assert layers
    assert all(down.start >= 100 for down, _ in even)
    assert all(each.patch[0].start < 128 and math.tan(each.turn) == pytest.approx(slope, abs=0.1) for each in layers)


def test_a_blur_fades_layers_and_fills_gaps_and_a_copy_does_not():
    cases = suites.real([layered(0.2)])[0].cases
    copy, blur = (measure("", method, cases) for method in (np.copy, partial(gaussian, sigma_px=2)))
    assert [copy.mean(name) for name in ("layers_kept", "gaps_kept", "false_spots")] == [1, 1, 0]
    assert blur.mean("layers_kept") == pytest.approx(math.exp(-0.52), abs=0.08)  # a Gaussian's gain on that sine
    assert blur.mean("gaps_kept") < 0.5


def test_only_spots_that_the_scan_did_not_show_are_false():
    given = cv2.circle(np.float32(RNG.normal(100, 10, (128, 128))), (30, 30), 4, 250, -1)
    result = cv2.circle(np.full_like(given, 100), (30, 30), 2, 140, -1)
    assert metrics.false_spots(given, result) == 0
    assert metrics.false_spots(given, cv2.circle(result, (90, 90), 2, 80, -1)) == 1


def test_erased_and_invented_cysts_are_counted():
    erasing = count_lesions(partial(gaussian, sigma_px=9), 1)
    assert (erasing.erased, erasing.invented) == (erasing.cysts, 0)
    assert count_lesions(np.copy, 1).erased <= 1
    assert count_lesions(lambda image: cv2.circle(gaussian(image, 9), (99, 99), 5, 0, -1), 1).invented == 1


def is_hatched(picture):
    return (picture[..., None, :] == HATCH_COLOURS).all(3).any(2)


@pytest.mark.parametrize("protocol", ["real", "prssd", "ddpm", "mlnlm", "hybrid"])
def test_pictures_hold_no_lettering(protocol):
    screen = np.zeros((300, 300), np.uint8)
    screen[60:, 20:280] = speckled(240, 260).clip(0, 200)
    cv2.putText(screen, "DOE, JANE", (20, 30), 0, 0.7, 255, 2)
    (case,) = suites.on_scans(protocol, [screen])[0].cases
    sample = sample_of(case, {"blur": gaussian(case.image, 1)})
    assert case.image[: len(case.image) // 8].any()
    for picture in (sample.given, *sample.results["blur"]):
        assert is_hatched(picture)[: len(picture) // 8].all()
        assert is_hatched(picture).mean() < 0.4


@pytest.mark.parametrize(("size", "grey"), [(0.7, 255), (2.5, 255), (0.7, 0), (2.5, 0)])
def test_lettering_on_tissue_leaves_no_outline_to_read(size, grey):
    ink = cv2.putText(np.zeros((300, 320), np.uint8), "DOE, J", (30, 150), 0, size, 255, round(3 * size))
    case = Case(np.where(ink, np.uint8(grey), speckled(300, 320)), None, [], 0, tissue=ink == 0)
    left, top, width, height = cv2.boundingRect(ink)
    picture = sample_of(case, {}).given
    assert is_hatched(picture)[top : top + height, left : left + width].all()
    assert np.array_equal(picture[200:, :, 0], case.image[200:])


def test_a_cyst_that_the_mask_leaves_out_is_shown_and_lettering_in_it_is_not():
    cyst = cv2.ellipse(np.zeros((300, 320), np.float32), (160, 150), (70, 14), 0, 0, 360, 1, -1)
    image = np.uint8(speckled(300, 320) * (1 - cv2.GaussianBlur(cyst, (0, 0), 3)))
    tissue = image > 2
    assert (~tissue).sum() > 1000
    assert Case(image, None, [], 0, tissue=tissue).showable[120:180, 70:250].all()
    cv2.putText(image, "DOE", (145, 154), 0, 0.4, 60)
    assert is_hatched(sample_of(Case(image, None, [], 0, tissue=tissue), {}).given)[146:154, 147:168].all()


def test_a_sector_s_sides_blank_none_of_its_tissue():
    inside = cv2.fillConvexPoly(np.zeros((300, 320), np.uint8), np.array([(160, 0), (310, 290), (10, 290)]), 1)
    tissue = cv2.erode(inside, np.ones((3, 3))) > 0
    tissue[10:20, 5:15] = True  # a stray scrap, by which the background comes within the hull
    case = Case(speckled(300, 320) * inside, None, [], 0, tissue=tissue)
    assert case.showable[tissue].mean() > 0.97


def test_the_cyst_of_a_real_breast_scan_is_pictured(data):
    image = cv2.imread(data / "stills/breast/11.png", cv2.IMREAD_GRAYSCALE)
    (case,) = suites.real([image])[0].cases
    assert image[95:105, 240:280].mean() < 10
    assert case.showable[60:140, 200:340].all()


def test_a_graphic_beside_even_tissue_is_no_layer():
    image = np.random.default_rng(0).normal(20, 4, (96, 64)).clip(0).astype(np.uint8)
    image[64:] = 255
    assert not layered_patches(image, image < 255)
