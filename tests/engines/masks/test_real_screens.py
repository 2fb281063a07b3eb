"""The masks on real screens and clips."""

from itertools import islice, pairwise

import cv2
import numpy as np
import pytest
from real_screens import FORMS, real_screens
from samples import frames_of

from unspeckle import Despeckler
from unspeckle.engines.masks.cells import LayoutNetwork
from unspeckle.stream.files import open_recording


@pytest.fixture(scope="module")
def despeckle():
    return Despeckler(threads=1)


@pytest.fixture(scope="module")
def screens(data):
    return list(real_screens(data))


@pytest.mark.parametrize("form", [form for form in FORMS if form != "turned"])
def test_the_tissue_is_filtered_and_strips_and_furniture_are_not(despeckle, screens, form):
    shown = (screen.in_form(form) for screen in screens)
    tissue, furniture, strip = np.transpose([screen.score(despeckle.tissue(screen.frame)) for screen in shown])
    assert tissue.min() > 0.95
    assert (tissue < 0.98).sum() <= 2
    assert furniture.max() < 0.015
    assert not strip.any()


@pytest.mark.parametrize(
    "changed",
    [
        lambda scan: scan // 8 + 100,
        lambda scan: scan // 8,
        lambda scan: cv2.resize(scan, (64, 64), interpolation=cv2.INTER_AREA),
        lambda scan: cv2.resize(scan[32:96, 32:96], None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC),
    ],
    ids=["faint", "dark", "tiny", "enlarged"],
)
def test_weak_grain_is_not_taken_for_a_blank_screen(despeckle, screens, changed):
    network = LayoutNetwork()
    for screen in screens:
        tissue = np.atleast_3d(screen.frame)[..., 0] * despeckle.tissue(screen.frame)
        x, y = cv2.minMaxLoc(cv2.blur(tissue, (128, 128))[64:-64, 64:-64])[3]  # its brightest part
        assert network.read(changed(screen.frame[y : y + 128, x : x + 128])).has_grain.any()


def test_turned_screens_are_read_too(despeckle, screens):
    turned = (screen.in_form("turned") for screen in screens)
    tissue, furniture, strip = np.transpose([screen.score(despeckle.tissue(screen.frame)) for screen in turned])
    assert tissue.min() > 0.5
    assert (tissue < 0.98).sum() <= 3
    assert furniture.mean() < 0.015
    assert not strip.any()


@pytest.mark.parametrize("greys", [256, 32])
@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("moving/heart-a3c-echotracker.mp4", 0.01),
        ("moving/glove-phantom-convex.mp4", 0.01),
        ("cines/liver-sweep.mp4", 0.01),
        ("moving/heart-tee-mitral.mp4", 0.025),  # a wall swings into a black part of the border
        ("cines/Reg_Image_18122_crop.mp4", 0.02),  # its thin black margins pass for drawn lines
    ],
)
def test_the_mask_of_a_clip_holds_still(despeckle, data, name, most, greys):
    step, cine = 256 // greys, despeckle.cine()
    frames = (picture.pixels // step * step for picture in islice(open_recording(data / name).pictures(), 34))
    masks = (cine.find_tissue(frame, None, despeckle.loaded).on_frame(frame) > 0 for frame in frames)
    assert max(np.count_nonzero(one ^ other) / np.count_nonzero(other) for one, other in pairwise(masks)) < most


@pytest.mark.parametrize(
    ("name", "calipers"),
    [
        ("0879-l", [(154, 299), (293, 291)]),
        ("0889-r", [(191, 164), (270, 130)]),
        ("0912-r", [(78, 284), (436, 243)]),
        ("0924-l", [(176, 173), (283, 89), (373, 170), (283, 235)]),
    ],
)
def test_the_soft_calipers_of_resized_exports_are_spared(despeckle, data, name, calipers):
    (frame,) = frames_of(data / f"hard/busbra-benign_{name}.png")
    tissue = despeckle.tissue(frame)
    for x, y in calipers:
        assert not tissue[y, x - 4 : x + 5].any()
        assert not tissue[y - 4 : y + 5, x].any()


def test_an_ecg_over_a_heart_that_was_shrunk_to_112_pixels_is_spared(despeckle, data):
    frame = next(open_recording(data / "moving/heart-a3c-echotracker.mp4").pictures()).pixels[..., 1]
    x = np.arange(frame.shape[1])
    line = np.stack([x, 440 - 50 * np.exp(-(((x % 190 - 60) / 5) ** 2))], 1).astype(np.int32)
    marked = cv2.polylines(frame.copy(), [line], False, 220, 2)
    bare, marked = (cv2.resize(each, (112, 112), interpolation=cv2.INTER_AREA) for each in (frame, marked))
    tissue = despeckle.tissue(marked)
    assert tissue[cv2.absdiff(marked, bare) > 25].mean() < 0.05
    assert tissue[:70][bare[:70] > 40].mean() > 0.95
