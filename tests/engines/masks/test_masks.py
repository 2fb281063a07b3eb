import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import difference, frames_of, speckled
from screens import compose, score

from unspeckle import Despeckler, UnspeckleError
from unspeckle.engines.masks.framing import Framing
from unspeckle.engines.masks.regions import Box, DeclaredRegion
from unspeckle.stream.simulation.anatomy import Tissue
from unspeckle.stream.simulation.phantom import Phantom
from unspeckle.stream.simulation.probe import Probe
from unspeckle.stream.simulation.scanner import Processing, scan


@pytest.fixture(scope="module")
def despeckle():
    return Despeckler(strength=1, threads=1)


def on_black(*placed):
    screen = np.zeros((480, 640), np.uint8)
    for x, y, image in placed:
        screen[y : y + len(image), x : x + image.shape[1]] = image
    return screen


def test_composed_screens(despeckle):
    overlays, on_tissue, tissue, outside = score(despeckle, map(compose, range(12)))
    assert overlays > 0.99
    assert on_tissue > 0.98
    assert tissue > 0.96
    assert outside == 0


def test_a_spectrum_is_left_alone(despeckle):
    screen = compose(3, size=(800, 600), with_spectrum=True)
    assert screen.pixels[450:570, 100:700].std() > 30
    assert np.array_equal(despeckle(screen.pixels)[400:], screen.pixels[400:])


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.8, 0.5), (0.55, 0.75, 1)])
def test_tints_and_chroma_noise_are_tissue(despeckle, tint):
    tinted = np.uint8(speckled(200, 300)[..., None] * np.array(tint, float))
    noisy = np.clip(tinted + np.random.default_rng(0).normal(0, 2, tinted.shape), 0, 255).astype(np.uint8)
    stored = cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR)
    assert despeckle.tissue(stored).mean() > 0.99
    assert difference(despeckle(stored).mean((0, 1)), stored.mean((0, 1))).max() < 2


def test_doppler_that_fills_most_of_the_picture_is_not_taken_for_a_tint(despeckle):
    frame = np.dstack([speckled(200, 300)] * 3)
    frame[:, 90:] = frame[:, 90:] * np.array([1, 0.3, 0])
    tissue = despeckle.tissue(frame)
    assert tissue[:, 90:].mean() < 0.01
    assert tissue[:, :85].mean() > 0.97


@pytest.mark.parametrize("ink", [(255, 255, 255), (255, 255, 0)])
def test_graphics_cast_no_halo(despeckle, ink):
    bare = np.dstack([speckled(200, 300) // 2] * 3)
    marked = cv2.putText(bare.copy(), "LIVER 3.2", (40, 90), cv2.FONT_HERSHEY_SIMPLEX, 0.8, ink, 2)
    cv2.drawMarker(marked, (150, 150), ink, markerSize=14)
    drawn = (marked != bare).any(2)
    result = despeckle(marked)
    assert (result == marked).all(2)[drawn].mean() > 0.99
    distance = cv2.distanceTransform(np.uint8(~drawn), cv2.DIST_L2, 3)
    ring = (distance > 3) & (distance < 7)
    assert abs(result[ring].mean() - despeckle(bare)[ring].mean()) < 1.5
    assert result[ring].std() < 0.5 * bare[ring].std()


def test_needles_calcifications_and_bone_are_tissue(despeckle):
    rng, tissue = np.random.default_rng(0), Tissue.even(256, 320)
    cv2.line(tissue.mirror, (20, 30), (250, 110), 25.0, 3)
    for x in range(40, 300, 50):
        tissue.lesion(rng, complex(x, 160), 2.5, 30)
    tissue.layer(rng, 220, -10, 35)
    frame = scan(rng, tissue, Probe(1.2, 2.2), Processing(level=0.4)).speckled
    assert despeckle.tissue(frame)[frame > 200].mean() > 0.9


def test_a_large_cyst_gets_no_seam_and_nothing_drawn_in(despeckle):
    frame = speckled(300, 400)
    distance = np.hypot(*(np.indices(frame.shape) - np.array([150, 200])[:, None, None]))
    frame = np.uint8(frame * np.clip((distance - 90) / 4, 0, 1))
    result = despeckle(frame)
    assert despeckle.tissue(frame)[distance < 120].all()
    assert result[distance < 85].max() <= 2
    assert np.percentile(difference(result, Despeckler(strength=1, region="all")(frame))[frame > 0], 99.9) <= 1


@pytest.mark.parametrize("bits", [10, 12])
def test_full_white_lettering_does_not_hide_dim_16_bit_tissue(despeckle, bits):
    frame = speckled(200, 300).astype(np.uint16) << (bits - 8)
    frame[cv2.putText(np.zeros(frame.shape, np.uint8), "L BREAST", (20, 40), 0, 0.6, 255) > 99] = 65535
    assert despeckle.tissue(frame)[60:].mean() > 0.97


def test_speckle_clipped_to_black_leaves_no_holes_and_a_gap_between_views_stays(despeckle):
    dark = scan(np.random.default_rng(0), Tissue.even(240, 320), Probe(2, 5), Processing(level=0.06)).speckled
    frame = np.hstack([dark, np.zeros((240, 12), np.uint8), dark])
    assert (dark == 0).mean() > 0.25
    assert despeckle.tissue(frame)[30:-30, 30:280].mean() > 0.99
    assert not despeckle(frame)[:, 320:332].any()


def smooth_tissue(least=80):
    return cv2.resize(np.uint8(least + speckled(150, 160) / 6), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)


def test_runs_of_one_grey_in_smooth_tissue_leave_no_unfiltered_dashes(despeckle, data):
    frame = frames_of(data / "cines/Pneu_prospective_file3.mp4")[9]
    real = cv2.resize(frame, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    assert despeckle.tissue(real)[60:300, 150:600].mean() > 0.999
    assert despeckle.tissue(smooth_tissue())[40:-40, 40:-40].all()


@pytest.mark.parametrize("in_mid_cine", [False, True])
@pytest.mark.parametrize(("least", "grey"), [(80, 0), (80, 60), (80, 140), (20, 0), (20, 90)])
def test_a_panel_over_smooth_tissue_is_exact(despeckle, least, grey, in_mid_cine):
    bare, marked, panel = smooth_tissue(least), smooth_tissue(least), np.s_[201:241, 203:293]
    marked[panel] = grey
    cv2.putText(marked, "2.3 cm", (213, 226), 0, 0.6, 255)
    *_, result = despeckle.video([bare] * in_mid_cine + [marked])
    assert np.array_equal(result[panel], marked[panel])
    assert (result != marked)[400:].mean() > 0.5


@pytest.mark.parametrize("in_mid_cine", [False, True])
def test_black_lettering_is_exact(despeckle, in_mid_cine):
    bare = np.uint8(60 + 0.6 * cv2.GaussianBlur(speckled(200, 300), (0, 0), 0.8))
    marked = cv2.putText(bare.copy(), "RT LOBE 4.1", (40, 90), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 0, 2)
    *_, result = despeckle.video([bare] * in_mid_cine + [marked])
    assert (result == marked)[marked < 30].mean() > 0.99
    assert (result != marked)[120:].mean() > 0.8


def test_a_gap_between_dim_real_views_stays_though_graphics_cross_it(despeckle, data):
    scans = [cv2.imread(path, 0) for path in sorted((data / "stills").rglob("*.png"))]
    screen = compose(1012, scans)
    assert (despeckle(screen.pixels) == screen.pixels)[~screen.area].all()


def test_the_sparse_noise_in_fluid_is_filtered_up_to_its_rim(despeckle):
    distance = np.hypot(*(np.indices((300, 400)) - np.array([150, 200])[:, None, None]))
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(300, 400)), (0, 0), 2, sigmaY=1)
    frame = np.uint8((speckled(300, 400) * np.clip((distance - 80) / 30, 0, 1) + 90 * noise - 22).clip(0, 255))
    assert (frame[distance < 75] == 0).mean() > 0.9
    assert despeckle.tissue(frame)[frame > 0].mean() > 0.995
    assert despeckle.tissue(frame)[(frame > 0) & (distance < 85)].mean() > 0.99


def test_a_faint_colour_fringe_keeps_its_colour(despeckle):
    frame = np.dstack([speckled(200, 300).clip(20, 200)] * 3)
    frame[90:100, :, 0] += 8
    result = np.int16(despeckle(frame))
    assert (result[90:100, :, 0] - result[90:100, :, 2]).mean() == pytest.approx(8, abs=1)


def test_text_alone_is_not_tissue(despeckle):
    frame = np.zeros((300, 400), np.uint8)
    for y in range(20, 300, 16):
        cv2.putText(frame, "Patient list, 12:08:55 Gain 56 dB TIS 0.4 MI 1.1", (5, y), 0, 0.45, 255)
    assert np.array_equal(despeckle(frame), frame)


@pytest.mark.parametrize("grey", [0, 16, 128, 255])
def test_a_blank_screen_has_no_tissue(despeckle, grey):
    assert not despeckle.tissue(np.full((240, 320), grey, np.uint8)).any()


@pytest.mark.parametrize("size", [(64, 64), (256, 256), (480, 640)])
@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 125])
def test_ramps_and_bars_have_no_tissue(despeckle, size, degrees):
    rows, columns = np.indices(size)
    along = columns * np.cos(np.radians(degrees)) + rows * np.sin(np.radians(degrees))
    along = (along - along.min()) / np.ptp(along)
    for pattern in (40 * along, 127 * along, 255 * along, 30 * np.floor(8 * along), 120 + 60 * np.sin(30 * along)):
        assert not despeckle.tissue(np.uint8(pattern)).any()


def test_a_region_overrides_the_search():
    frame = speckled(200, 300)
    changed = Despeckler(region=(50, 40, 100, 400))(frame) != frame
    assert changed[40:, 50:150].mean() > 0.9
    assert changed.sum() == changed[40:, 50:150].sum()
    with pytest.raises(UnspeckleError, match="outside the 300×200 frame"):
        Despeckler(region="300,0,10,10")(frame)


def test_declared_regions_help_and_wrong_ones_do_no_harm(despeckle):
    left, right, trace = Box(40, 40, 260, 200), Box(340, 40, 260, 200), Box(40, 280, 560, 160)
    frame = on_black(*((box.x, box.y, speckled(box.height, box.width)) for box in (left, right, trace)))

    def filtered(*hints):
        changed = despeckle.cine(hints).step(frame).pixels != frame
        return [
            round(changed[box.slices].mean()) if changed[box.slices].any() else None for box in (left, right, trace)
        ]

    assert filtered(
        DeclaredRegion(left, True),
        DeclaredRegion(right, True),
        DeclaredRegion(trace, False),
        DeclaredRegion(Box(900, 9, 50, 50), True),
    ) == [
        1,
        1,
        None,
    ]
    assert filtered(DeclaredRegion(Box(0, 0, 30, 30), True))[:2] == [1, 1]
    assert filtered(DeclaredRegion(Box(0, 0, 640, 480), False)) == [None] * 3


def test_the_mask_holds_still_and_follows_a_new_layout(despeckle):
    phantom, cine, masks = Phantom(), despeckle.cine(), []
    for index in range(12):
        frame = phantom.frame(index / 10)
        mask = cine.step(frame).mask
        masks.append((mask.box, (mask.on_frame(frame) == 0) & (frame > 30)))
    assert len({box for box, _ in masks}) == 1
    assert max(left_out.mean() for _, left_out in masks) < 0.001
    shallow = on_black((20, 20, speckled(150, 200)))
    changed = cine.step(shallow).pixels != shallow
    assert changed[20:170, 20:220].mean() > 0.9
    assert changed.sum() == changed[20:170, 20:220].sum()
    assert np.array_equal(cine.step(frame[:, 160:480].copy()).pixels, despeckle(frame[:, 160:480]))


def test_repeats_reuse_the_result_and_leave_the_state_alone(despeckle):
    frames = [Phantom().frame(0), speckled(480, 640)]
    once = list(despeckle.video(frames))
    thrice = list(despeckle.video(frame for frame in frames for _ in range(3)))
    assert np.array_equal(thrice, np.repeat(once, 3, 0))
    cine = despeckle.cine()
    first, again = cine.step(frames[0]), cine.step(frames[0].copy())
    assert again.pixels is first.pixels
    assert (first.is_repeat, again.is_repeat, again.stamps_ns) == (False, True, {})


@given(st.lists(st.tuples(*[st.integers(0, 16)] * 4), min_size=1, max_size=30))
def test_a_box_that_wobbles_is_covered_with_few_sizes(wobbles):
    framing, sizes = Framing(1921, 1080), set()
    for dx, dy, dw, dh in wobbles:
        needed = Box(500 + dx, 100 + dy, 890 + dw, 700 + dh)
        box = framing.around(needed)
        assert box == box.within(1921, 1080)
        assert needed._replace(x=needed.x - box.x, y=needed.y - box.y).within(box.width, box.height).area == needed.area
        sizes.add(box[2:])
    assert len(sizes) <= 3


@pytest.mark.parametrize(
    ("name", "tissue"),
    [("US1_J2KR.dcm", np.s_[285:320, 100:500]), ("JPGLosslessP14SV1_1s_1f_8b.dcm", np.s_[300:450, 400:600])],
)
def test_real_screens_keep_their_colour_and_lettering(despeckle, data, name, tissue):
    (frame,) = frames_of(data / "dicom" / name)
    frame = np.atleast_3d(frame) * np.ones(3, np.uint8)
    exact = (despeckle(frame) == frame).all(2)
    assert exact[(np.ptp(frame, axis=2) > 60) | (frame.min(2) == 255)].mean() > 0.99
    assert exact[:60].all()
    assert exact[tissue].mean() < 0.2
