import cv2
import numpy as np
import pytest
import SimpleITK as itk
import tifffile
from PIL import Image
from samples import speckled

from unspeckle import UnspeckleError
from unspeckle.calibration.evaluation.companions import Companions
from unspeckle.calibration.evaluation.findings import UNCHANGED, Finding
from unspeckle.calibration.evaluation.labels import Labels

ROWS, COLUMNS = np.indices((128, 128))
OUTLINE = np.hypot(ROWS - 64, COLUMNS - 64) < 24
EVERYWHERE = np.ones((128, 128), bool)
VIRIDIS_ENDS = np.uint8([(84, 1, 68), (37, 231, 253)])


def lesion(inside=40, radius=24, width=1.0, focus=90, across=64):
    """In tissue of grey 120, with a bright focus in its middle."""
    distance = np.hypot(ROWS - 64, COLUMNS - across)
    step = (1 + np.tanh((distance - radius) / (2 * width))) / 2
    return np.rint(inside + (120 - inside) * step + focus * np.exp(-(distance**2) / 4)).astype(np.uint8)


def figures(result, given=None, anatomy=EVERYWHERE, outline=OUTLINE):
    return dict(Finding(lesion() if given is None else given, outline, anatomy, outline).figures(result))


def test_a_copy_changes_nothing():
    found = figures(lesion())
    assert {name: found[name] for name in UNCHANGED} == UNCHANGED


def test_a_filled_in_lesion_changes_its_grey_and_contrast_but_not_its_border_s_place():
    found = figures(lesion(inside=80, focus=0), lesion(focus=0))
    assert found["grey_change"] == pytest.approx(40, abs=3)
    assert (found["contrast_kept"], found["sharpness_kept"]) == pytest.approx((0.5, 0.5), abs=0.02)
    assert found["border_moved_px"] < 0.1


@pytest.mark.parametrize("growth", [1.5, -1, 0.3])
@pytest.mark.parametrize("inside", [40, 160])
def test_a_border_that_grows_or_shrinks(growth, inside):
    found = figures(lesion(inside, 24 + growth), lesion(inside))
    assert (found["border_shift_px"], found["border_moved_px"]) == pytest.approx((growth, abs(growth)), abs=0.2)


def test_a_lesion_that_moves_does_not_average_out():
    found = figures(lesion(across=66))
    assert abs(found["border_shift_px"]) < 0.3
    assert found["border_moved_px"] > 1.4


def test_a_grey_level_on_a_shelf_is_no_move_of_the_border():
    def terraced(shelf):
        """Its upper half climbs in two steps, 8 px apart."""
        distance = np.hypot(ROWS - 64, COLUMNS - 64)
        steps = np.select([distance < 20, distance < 28], [40, shelf], 120)
        return np.where(ROWS < 64, steps, lesion(focus=0)).astype(np.uint8)

    assert figures(terraced(81), terraced(79))["border_moved_px"] < 0.3


def test_a_softer_border_and_a_faded_focus():
    found = figures(lesion(width=2, focus=30))
    assert (found["sharpness_kept"], found["foci_kept"]) == pytest.approx((0.55, 1 / 3), abs=0.06)


def test_a_focus_that_has_become_a_dip_keeps_nothing():
    assert figures(lesion(focus=-20))["foci_kept"] == 0


def test_an_erased_lesion_keeps_nothing():
    found = figures(np.full((128, 128), 120, np.uint8))
    assert [found[name] for name in ("contrast_kept", "sharpness_kept", "foci_kept")] == pytest.approx(
        [0] * 3, abs=1e-3
    )


def test_a_caliper_is_no_focus():
    def with_caliper(image):
        return cv2.drawMarker(image, (54, 54), 255, markerSize=7)

    anatomy = cv2.dilate(with_caliper(np.zeros((128, 128), np.uint8)), np.ones((3, 3))) == 0
    assert figures(with_caliper(lesion(focus=0)), with_caliper(lesion()), anatomy)["foci_kept"] < 0.05


def test_a_chamber_keeps_its_border_and_contrast_when_its_wall_is_outlined_too():
    with_wall = np.hypot(ROWS - 64, COLUMNS - 64) < 44
    result = lesion(inside=60, radius=25)
    assert dict(Finding(lesion(), OUTLINE, EVERYWHERE, with_wall).figures(result)) == figures(result)


def test_a_finding_nearby_is_not_taken_for_the_surroundings():
    neighbour = (np.hypot(ROWS - 64, COLUMNS - 100) < 8) & ~OUTLINE
    given = np.where(neighbour, 0, lesion())
    found = dict(Finding(given, OUTLINE, EVERYWHERE, OUTLINE | neighbour).figures(lesion()))
    assert found["contrast_kept"] == 1


@pytest.mark.parametrize(("tissue_from", "is_measurable"), [(50, True), (80, False), (100, False)])
def test_an_outline_that_lies_mostly_outside_the_tissue_is_left_out(tissue_from, is_measurable):
    assert Finding(lesion(), OUTLINE, tissue_from <= COLUMNS, OUTLINE).is_measurable == is_measurable


def test_any_outline_gives_finite_figures():
    rng = np.random.default_rng(0)
    given, result = rng.integers(256, size=(2, 128, 128), dtype=np.uint8)
    shapes = (cv2.GaussianBlur(rng.normal(size=(128, 128)), (0, 0), 9) > 0.02 for _ in range(12))
    for outline in (EVERYWHERE, ROWS < 1, ROWS + COLUMNS < 3, *shapes):
        assert np.isfinite(list(figures(result, given, outline=outline).values())).all()


def save_soft_jpeg(path, mask):
    cv2.imwrite(path, cv2.GaussianBlur(mask * np.uint8(255), (0, 0), 0.7))


def save_overlay(path, mask):
    Image.fromarray(np.uint8(np.dstack([EVERYWHERE * 255, 0 * mask, 0 * mask, mask * 128]))).save(path)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.png", lambda path, mask: cv2.imwrite(path, np.uint8(mask))),
        ("a_mask.png", lambda path, mask: Image.fromarray(mask).save(path)),
        ("a.tif", lambda path, mask: cv2.imwrite(path, np.uint16(mask) * 1000)),
        ("a.npy", np.save),
        ("a.npy", lambda path, mask: np.save(path, mask.astype(int))),
        ("a_gt.nii.gz", lambda path, mask: itk.WriteImage(itk.GetImageFromArray(np.float32(mask) * 3), path)),
        ("a.seg.nrrd", lambda path, mask: itk.WriteImage(itk.GetImageFromArray(np.int16(mask)), path)),
        ("a.jpg", save_soft_jpeg),
        ("a.png", save_overlay),
        ("a.tif", lambda path, mask: tifffile.imwrite(path, mask)),
        ("a.tif", lambda path, mask: tifffile.imwrite(path, np.int32(mask) * 70_000)),
        ("a.tif", lambda path, mask: tifffile.imwrite(path, np.float32(mask), imagej=True)),
        ("a.npy", lambda path, mask: np.save(path, mask[..., None])),
        ("a.npy", lambda path, mask: np.save(path, cv2.GaussianBlur(np.float32(mask), (0, 0), 0.7))),
        ("a.jpg", lambda path, mask: cv2.imwrite(path, np.uint8(mask) * 76)),
        ("a.jpg", lambda path, mask: cv2.imwrite(path, np.uint8(mask) * 255, [cv2.IMWRITE_JPEG_QUALITY, 100])),
        ("a.png", lambda path, mask: cv2.imwrite(path, cv2.GaussianBlur(np.uint8(mask) * 100, (0, 0), 0.7))),
        ("a.png", lambda path, mask: cv2.imwrite(path, cv2.blur(np.uint8(mask) * 255, (3, 3)))),
        ("a.png", lambda path, mask: cv2.imwrite(path, np.uint8(~mask) * 255)),
        ("a.png", lambda path, mask: cv2.imwrite(path, VIRIDIS_ENDS[np.uint8(mask)])),
    ],
)
def test_masks_as_people_save_them(tmp_path, name, save):
    cv2.imwrite(scan := tmp_path / "a.bmp", lesion())
    (tmp_path / "masks").mkdir()
    save(tmp_path / "masks" / name, OUTLINE)
    (outline,) = Labels(scan, Companions(tmp_path / "masks", scan, are_masks=True).of(scan)).outlines(0)
    assert (outline != OUTLINE).sum() <= 10


def outlines_in(folder, name, mask):
    cv2.imwrite(folder / "scan.png", lesion())
    cv2.imwrite(folder / name, np.uint8(mask))
    return Labels(folder / "scan.png", [folder / name]).outlines(0)


@pytest.mark.parametrize(
    "mask",
    [
        18 * (ROWS // 9) * (abs(COLUMNS - 64) < 20),
        1 + ROWS // 32,
        np.select([OUTLINE, np.hypot(ROWS - 64, COLUMNS - 64) < 25, ROWS < 9], [3, 2, 1]),
    ],
    ids=["many and bright", "no background", "a thin wall"],
)
def test_every_crisp_label_is_an_outline(tmp_path, mask):
    found = {outline.tobytes() for outline in outlines_in(tmp_path, "a.png", mask)}
    assert found == {(mask == value).tobytes() for value in np.unique(mask[mask > 0])}


@pytest.mark.parametrize(("thickness", "is_filled"), [(1, True), (3, True), (8, False)])
def test_a_thin_ring_is_a_contour_and_a_thick_one_is_a_wall(tmp_path, thickness, is_filled):
    ring = OUTLINE & (np.hypot(ROWS - 64, COLUMNS - 64) >= 24 - thickness)
    assert np.array_equal(outlines_in(tmp_path, "a.png", 255 * ring), [OUTLINE if is_filled else ring])


def test_a_fainter_paint_is_an_outline_too(tmp_path):
    paint = np.dstack([255 * EVERYWHERE] * 3 + [np.select([OUTLINE, ROWS < 9], [255, 100])])
    assert np.array_equal(outlines_in(tmp_path, "a.png", paint), [ROWS < 9, OUTLINE])


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("a.jpg", np.select([OUTLINE, ROWS < 20], [255, 100])),
        ("a.png", np.where(OUTLINE, 255, speckled(128, 128) // 2)),
    ],
    ids=["two greys in a JPEG", "painted onto the scan"],
)
def test_a_mask_whose_findings_cannot_be_told_is_refused(tmp_path, name, mask):
    with pytest.raises(UnspeckleError, match="several greys with soft edges"):
        outlines_in(tmp_path, name, mask)


def test_a_cine_s_masks_and_touching_labels(tmp_path):
    np.save(scan := tmp_path / "scan.npy", [lesion()] * 4)
    masks = np.zeros((4, 128, 128), np.uint8)
    masks[2] = OUTLINE * np.where(ROWS < 64, 2, 1)
    np.save(tmp_path / "masks.npy", masks)
    labels = Labels(scan, [tmp_path / "masks.npy"])
    assert labels.frames == [2]
    assert np.array_equal(labels.outlines(2), [masks[2] == 2, masks[2] == 1])
    for wrong, cause in ((masks[:3], "has 3 frames"), (masks[:, :100], "is 128×100")):
        np.save(tmp_path / "masks.npy", wrong)
        with pytest.raises(UnspeckleError, match=cause):
            Labels(scan, [tmp_path / "masks.npy"])


def test_companions_go_by_the_whole_name_and_folder(tmp_path):
    for name in ("masks/1.2.3.png", "masks/x/1.png", "masks/x/1_mask_2.png", "scans/x/1"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    masks = Companions(tmp_path / "masks", tmp_path / "scans", are_masks=True)
    counts = [len(masks.of(tmp_path / "scans" / name)) for name in ("1.2.3", "1.2.4", "x/1.DCM", "y/1.dcm")]
    assert counts == [1, 0, 2, 0]


def test_a_scan_is_never_its_own_mask(tmp_path):
    (scans := tmp_path / "scans").mkdir()
    for name in ("scans/1.png", "scans/1_mask.png", "1.png"):
        (tmp_path / name).touch()
    assert Companions(scans, scans, are_masks=True).files == {scans / "1_mask.png"}
    assert Companions(tmp_path, scans).files == {tmp_path / "1.png"}
