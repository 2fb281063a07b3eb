"""The working scale."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import anatomy, difference, frames_of, save_halving_network, save_video, speckled

from unspeckle import Despeckler
from unspeckle.engines.masks.changes import SEARCH_EVERY_FRAMES
from unspeckle.engines.pixels.scale import SCALES, enlarged, shrunk
from unspeckle.stream.files import open_recording


@pytest.fixture(scope="module")
def despeckle():
    return Despeckler(threads=1, strength=1)


def shown_at(times, image, how=cv2.INTER_CUBIC):
    return cv2.resize(image, None, fx=times, fy=times, interpolation=how)


def scales_of(despeckle, frames):
    cine = despeckle.cine()
    return [cine.step(frame).geometry.scale for frame in frames]


@pytest.mark.parametrize(
    ("times", "expected"), [(1, {1}), (1.5, {1, 1.5}), (2, {1.5, 2}), (2.6, {1.5, 2}), (3, {2, 3}), (5, {3})]
)
@pytest.mark.parametrize("bits", [8, 12])
def test_enlargement_is_undone_and_no_more(despeckle, times, expected, bits):
    frame = shown_at(times, anatomy(304, 320).speckled)
    assert scales_of(despeckle, [frame if bits == 8 else frame * np.uint16(16)])[0] in expected


@pytest.mark.parametrize("times", [2, 3])
def test_an_enlarged_scan_comes_out_as_well_as_the_scan(despeckle, times):
    scene = anatomy(304, 320)
    own, big = (
        cv2.PSNR(np.float32(despeckle(shown_at(each, scene.speckled))), shown_at(each, scene.truth), 255)
        for each in (1, times)
    )
    assert big > own - 0.3


@pytest.mark.parametrize("how", [cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4])
def test_a_big_screen_is_shrunk_whatever_enlarged_it(despeckle, how):
    assert scales_of(despeckle, [shown_at(3, speckled(300, 320), how)])[0] >= 1.5


def on_a_big_screen(frame):
    return np.pad(frame[:1080], ((0, max(0, 1080 - len(frame))), (0, 1920 - frame.shape[1])))


@pytest.mark.parametrize(
    ("name", "times", "expected"),
    [("liver-sweep.mp4", 2, {1.5, 2}), ("Pneu_prospective_file3.mp4", 3, {2}), ("BoneUltrasound_L14.igs.mha", 1, {1})],
)
def test_compression_neither_hides_nor_feigns_enlargement(despeckle, data, tmp_path, name, times, expected):
    screen = on_a_big_screen(shown_at(times, next(open_recording(data / "cines" / name).pictures()).pixels))
    jpeg = cv2.imdecode(cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_GRAYSCALE)
    (h264,) = frames_of(save_video(tmp_path / "screen.mp4", [screen], crf=20))
    assert {scales_of(despeckle, [each])[0] for each in (screen, jpeg, h264)} <= expected


def test_faint_fine_texture_is_not_taken_for_a_codec_s_noise(despeckle):
    faint = np.uint8(np.random.default_rng(0).normal(90, 1.3, (900, 900)).round())
    assert scales_of(despeckle, [on_a_big_screen(faint)]) == [1]


def test_a_small_smooth_picture_is_not_shrunk_to_a_thumbnail(despeckle):
    assert scales_of(despeckle, [shown_at(5, speckled(100, 150))]) == [1.5]


def test_text_does_not_sway_it(despeckle):
    frame = shown_at(3, anatomy(240, 256).speckled)
    for y in range(20, len(frame), 110):
        cv2.putText(frame, "LT KIDNEY 2.34 cm, Gn 56, 12:08:55 TIS 0.4", (8, y), 0, 0.55, 255)
    assert scales_of(despeckle, [frame]) == [2]


def test_it_follows_a_zoom_both_ways(despeckle):
    plain, zoomed = speckled(240, 320), shown_at(3, speckled(80, 107))[:, :320]
    scales = scales_of(despeckle, [np.roll(each, at, 1) for each in (zoomed, plain, zoomed) for at in range(50)])
    assert (scales[49], scales[99], scales[149]) == (1.5, 1, 1.5)
    assert np.count_nonzero(np.diff(scales)) == 2
    assert scales[50 + SEARCH_EVERY_FRAMES] == 1


@pytest.mark.parametrize("times", [1.6, 1.8, 2])
def test_it_does_not_flutter_on_a_real_clip_between_two_scales(despeckle, data, times):
    frames = frames_of(data / "cines/Reg_Image_18122_crop.mp4")
    assert len(set(scales_of(despeckle, [shown_at(times, frame) for frame in frames]))) == 1


def test_your_own_network_runs_at_the_frame_s_scale(tmp_path):
    frame = shown_at(3, speckled()) // 2 * 2
    assert np.array_equal(
        Despeckler(save_halving_network(tmp_path / "half.onnx"), strength=1, region="all")(frame), frame // 2
    )


@given(st.integers(24, 70), st.integers(24, 70), st.sampled_from(SCALES))
def test_a_round_trip_leaves_everything_in_its_place(height, width, scale):
    ramp = np.float32(np.arange(width) + 2 * np.arange(height)[:, None])
    back = enlarged(shrunk(ramp, scale), scale)[:height, :width]
    assert back.shape == ramp.shape
    assert difference(back, ramp)[9:-9, 9:-9].max() < 0.5
