"""Tints, and the colour maps that must not pass for them."""

import cv2
import numpy as np
import pytest
from samples import speckled

from unspeckle import Despeckler

SEPIA, GOLD = (1.15, 0.9, 0.6), (1.3, 0.9, 0.3)


@pytest.fixture(scope="module")
def despeckle():
    return Despeckler(threads=1)


def tinted(grey, gains=(1, 1, 1)):
    return np.uint8((grey[..., None] * np.array(gains)).clip(0, 255))


@pytest.mark.parametrize("gain", [0.2, 0.5, 1])
@pytest.mark.parametrize("order", [1, -1])
def test_beside_a_contrast_picture_the_grey_one_is_the_b_mode(despeckle, gain, order):
    views = tinted(speckled(220, 180)), tinted(gain * speckled(220, 180, 1), GOLD)
    frame = np.hstack([np.pad(view, ((25, 25), (12, 12), (0, 0))) for view in views[::order]])
    b_mode, contrast = np.hsplit(despeckle.tissue(frame), 2)[::order]
    assert b_mode[25:-25, 12:-12].mean() > 0.98
    assert not contrast.any()


@pytest.mark.parametrize("region", ["auto", (0, 0, 300, 260)])
@pytest.mark.parametrize(("colour", "opacity"), [((0, 0, 170), 0.5), ((0, 200, 90), 0.3), ((230, 40, 0), 0.4)])
def test_a_see_through_map_over_most_of_the_picture_keeps_its_pixels(region, colour, opacity):
    frame, covered = tinted(speckled(260, 300)), np.s_[45:250, 15:285]
    frame[covered] = (1 - opacity) * frame[covered] + opacity * np.array(colour)
    tissue = Despeckler(threads=1, region=region).tissue(frame)
    assert not tissue[covered].any()
    assert tissue[:35].mean() > 0.97


@pytest.mark.parametrize("tints", [((1, 1, 1), SEPIA), (SEPIA, (1, 1, 1)), (SEPIA, (0.6, 0.8, 1))])
def test_dim_tissue_stays_filtered_through_a_change_of_tint(despeckle, tints):
    gain = 0.2 + 0.7 * np.exp(-np.arange(200)[:, None] / 15)  # so only a small part shows the tint clearly
    grey, cine = speckled(200, 300) * gain, despeckle.cine()
    for tint in (tints[0], *tints, tints[1]):
        frame = tinted(grey := np.roll(grey, 1, 1), tint)
        assert cine.step(frame).mask.on_frame(frame)[:15].mean() > 0.97 * 255


def test_a_grey_panel_in_a_given_region_does_not_hide_the_tint():
    frame = cv2.rectangle(tinted(speckled(200, 300), SEPIA), (0, 0), (100, 200), (90, 90, 90), -1)
    assert Despeckler(threads=1, region=(0, 0, 300, 200)).tissue(frame)[:, 110:].mean() > 0.98
