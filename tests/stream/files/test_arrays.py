"""Grey levels and echoes in the formats that store any type of number."""

import gzip
from contextlib import suppress
from itertools import product

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from running import refusal
from samples import dicom, difference, frames_of, replayed, speckled

from unspeckle import Despeckler, UnspeckleError, b_mode
from unspeckle.stream.files import open_recording

GREY = np.pad([speckled(seed=seed) for seed in range(4)], ((0, 0), (16, 16), (16, 16)))
SUFFIXES = [".npy", ".mha", ".nrrd", ".nii.gz"]


def save(path, array, spacing=None):
    if path.suffix == ".npy":
        np.save(path, array)
    else:
        image = sitk.GetImageFromArray(array)
        image.SetSpacing(spacing or [1] * array.ndim)
        sitk.WriteImage(image, path)
    return path


def load(path):
    return np.load(path) if path.suffix == ".npy" else sitk.GetArrayFromImage(sitk.ReadImage(path))


def iq_and_rf():
    rng, depth = np.random.default_rng(0), np.arange(256)[:, None]
    pulses = (np.exp(-(((depth - middle) / 7) ** 2)) for middle in range(30, 226, 3))
    iq = sum(rng.normal(size=(40, 2)).view(complex).T * pulse for pulse in pulses)
    iq *= 30_000 * np.linspace(1, 0.1, 256)[:, None] / abs(iq).max()
    return iq, np.int16((iq * np.exp(2j * np.pi * depth / 5)).real)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("dtype", "white"), [("f4", 1), ("f8", 1), ("f4", 255), ("f4", 254.5), ("i2", 255), ("i8", 255), ("f4", 4095)]
)
def test_grey_levels_keep_their_brightness_and_their_numbers(tmp_path, suffix, dtype, white):
    array = (GREY * (white / 255)).astype(dtype)
    source = save(tmp_path / f"a{suffix}", array)
    assert difference(frames_of(replayed(source, tmp_path / "b.gif")), GREY).max() <= 1
    written = load(replayed(source, tmp_path / f"b{suffix}"))
    assert written.dtype == dtype
    assert np.array_equal(written, array)


def test_floats_are_filtered_as_in_the_library_and_whole_ones_as_8_bit_pixels(tmp_path):
    despeckle = Despeckler()
    for array, expected in ((np.float32(GREY / 255),) * 2, (np.float32(GREY), GREY)):
        written = load(replayed(save(tmp_path / "a.npy", array), tmp_path / "b.npy", "prssd"))
        assert written.dtype == np.float32
        assert np.array_equal(written, list(despeckle.video(expected)))
        assert not np.array_equal(written, array)


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_what_resampling_leaves_beyond_black_and_white_makes_no_rf_and_is_kept(tmp_path, dtype):
    array = GREY.astype(dtype)
    array[:, 14], array[:, 3, 60:63] = -9, 270
    written = load(replayed(save(tmp_path / "a.npy", array), tmp_path / "b.npy", "prssd"))
    assert np.array_equal(written[:, :15], array[:, :15])
    assert written[:, 30:100, 30:130].std() < 0.7 * array[:, 30:100, 30:130].std()
    assert written.mean() == pytest.approx(array.mean(), abs=1)


@pytest.mark.parametrize("shape", [(128, 160, 1), (4, 128, 160, 1), (128, 160, 3), (2, 128, 160, 3)])
def test_floats_with_a_channel_axis(tmp_path, shape):
    array = np.random.default_rng(0).random(shape).astype(np.float16)
    source = save(tmp_path / "a.npy", array)
    assert frames_of(source)[0].shape[:2] == (128, 160)
    assert np.array_equal(load(replayed(source, tmp_path / "b.npy")), array)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_echoes_are_made_into_b_mode_whichever_way_the_beams_run(tmp_path, suffix):
    iq, rf = iq_and_rf()
    source, output = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    for stored, expected in ((rf, b_mode(rf)), (rf.T.copy(), b_mode(rf).T)):
        assert np.array_equal(frames_of(save(source, stored)), [b_mode(rf)])
        assert np.array_equal(load(replayed(source, output)), expected)
    assert np.array_equal(frames_of(save(source, np.stack([rf, 0 * rf]))), [b_mode(rf), 0 * rf])
    for envelope in (np.float32(abs(iq)), np.uint16(abs(iq))):
        assert np.array_equal(load(replayed(save(source, envelope), output, echoes=True)), b_mode(envelope))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        ((GREY - GREY.mean()) / GREY.std(), "normalised"),
        (GREY / 127.5 - 1, "normalised"),
        (GREY / 4.25 - 60, "decibels"),
        (GREY * 1e6, "--echoes"),
        (np.where(GREY, GREY, np.nan), "NaN"),
        (np.zeros((2, 3, 8, 8)), "shape"),
        (np.array([GREY[0], None], object), "pickled"),
    ],
)
def test_numbers_that_are_neither_are_refused(tmp_path, array, cause):
    with pytest.raises(UnspeckleError, match=f"a.npy.*{cause}"):
        frames_of(save(tmp_path / "a.npy", array))


def test_numbered_envelopes(tmp_path):
    envelope = abs(iq_and_rf()[0])
    for number in range(2):
        np.save(tmp_path / f"{number}.npy", envelope)
    assert np.array_equal(load(replayed(tmp_path / "%d.npy", tmp_path / "b.npy", echoes=True)), [b_mode(envelope)] * 2)


def test_echoes_are_not_asked_of_a_picture(tmp_path):
    dicom(GREY).save_as(tmp_path / "a.dcm")
    assert "--echoes is for" in refusal("replay", "a.dcm", "-o", "b.npy", "--echoes", cwd=tmp_path)


@pytest.mark.parametrize(
    ("kind", "orientation"), list(product(["RF_REAL", "RF_IQ_LINE", "RF_I_LINE_Q_LINE"], ["FM", "NU"]))
)
def test_plus_rf_becomes_upright_b_mode_with_its_tracking(tmp_path, kind, orientation):
    iq, rf = iq_and_rf()
    iq = np.rint(iq)
    lines = (rf if kind == "RF_REAL" else iq).T[:, :: -1 if "N" in orientation else 1]
    if kind == "RF_IQ_LINE":
        lines = np.stack([lines.real, lines.imag], 2).reshape(40, 512)
    elif kind == "RF_I_LINE_Q_LINE":
        lines = np.stack([lines.real, lines.imag], 1).reshape(80, 256)
    image = sitk.GetImageFromArray(np.int16([lines]))
    fields = {"UltrasoundImageType": kind, "UltrasoundImageOrientation": orientation, "Seq_Frame0000_Pose": "1 2"}
    for name, value in fields.items():
        image.SetMetaData(name, value)
    sitk.WriteImage(image, tmp_path / "a.mha")
    written = sitk.ReadImage(replayed(tmp_path / "a.mha", tmp_path / "b.mha"))
    assert np.array_equal(sitk.GetArrayFromImage(written), [b_mode(rf if kind == "RF_REAL" else iq)])
    assert [written.GetMetaData(name) for name in fields] == ["BRIGHTNESS", f"{orientation[1]}F", "1 2"]


def test_real_rf(data, tmp_path):
    liver = load(source := data / "raw/mouse-liver-rf.mha")
    for read, rf in zip(frames_of(source), liver, strict=True):  # which differ in gain, as the cine has one peak
        assert np.corrcoef(read.ravel(), b_mode(rf.T).ravel())[0, 1] > 0.99
    before, after = (sitk.ReadImage(path) for path in (source, replayed(source, tmp_path / "a.mha")))
    assert (after.GetSize(), after.GetSpacing()) == (before.GetSize(), before.GetSpacing())
    (frame,) = frames_of(data / "raw/plus-ultrasonix-linear-rf.igs.mha")
    assert frame.shape == (2080, 128)
    assert frame[:300].mean() > 2 * frame[-300:].mean()  # the probe rings in the air


def geometry(image):
    return np.hstack([image.GetSpacing(), image.GetDirection(), image.GetOrigin()])


@pytest.mark.parametrize(("source", "target"), list(product(SUFFIXES[1:], repeat=2)))
def test_a_volume_keeps_its_place_in_space(tmp_path, source, target):
    volume = sitk.GetImageFromArray(np.float32(GREY))
    volume.SetSpacing((0.2, 0.3, 0.7))
    volume.SetOrigin((5, -6, 7))
    volume.SetDirection(sitk.VersorTransform((1, 2, 3), 0.8).GetMatrix())
    sitk.WriteImage(volume, path := tmp_path / f"a{source}")
    for frames in (None, slice(1, 3)):
        written = sitk.ReadImage(replayed(path, tmp_path / f"b{target}", frames=frames))
        expected = volume[:, :, frames or slice(None)]
        assert geometry(written) == pytest.approx(geometry(expected), abs=1e-5)
        assert np.array_equal(sitk.GetArrayFromImage(written), sitk.GetArrayFromImage(expected))


def test_a_volume_in_slicers_space(tmp_path):
    header = {"space": "right-anterior-superior", "space directions": np.diag([1, 2, 3]), "space origin": [4, 5, 6]}
    nrrd.write(str(path := tmp_path / "a.nrrd"), GREY.T, header)
    written = nibabel.load(replayed(path, tmp_path / "b.nii"))
    assert written.affine[:3].tolist() == [[1, 0, 0, 4], [0, 2, 0, 5], [0, 0, 3, 6]]


def test_a_sequence_as_camus_stores_it_is_a_cine_and_its_labels_stay(tmp_path):
    source = save(tmp_path / "a_half_sequence.nii.gz", np.float32(GREY), (0.308, 0.308, 1))
    assert next(open_recording(source).pictures()).spacing.pixel_mm == (0.308, 0.308)
    before, after = (nibabel.load(path) for path in (source, replayed(source, tmp_path / "b.nii.gz", "prssd")))
    assert np.array_equal(after.get_fdata().T, list(Despeckler().video(GREY)))
    assert after.header.binaryblock == before.header.binaryblock
    assert open_recording(tmp_path / "b.nii.gz").provenance == Despeckler().provenance

    rows, columns = np.ogrid[-64:64, -80:80]
    labels = np.float32([np.digitize(np.hypot(rows, columns), [55, 40, 30 - index]) for index in range(4)])
    source = save(tmp_path / "a_half_sequence_gt.nii.gz", labels, (0.308, 0.308, 1))
    assert replayed(source, tmp_path / "c.nii.gz", "prssd").read_bytes() == source.read_bytes()
    assert open_recording(save(tmp_path / "volume.nii", GREY, (0.3, 0.3, 0.6))).is_volume


@pytest.mark.parametrize("shape", [(160, 128, 1, 4), (160, 1, 128, 4), (1, 160, 128, 4)])
@pytest.mark.parametrize(("kind", "order"), [(nibabel.Nifti1Image, ">"), (nibabel.Nifti2Image, "<")])
def test_a_nifti_cine_with_a_time_axis_and_scaled_voxels(tmp_path, shape, kind, order):
    image = kind((GREY.T / 255).reshape(shape), np.eye(4), kind.header_class(endianness=order), dtype=np.int16)
    image.header.set_xyzt_units("mm", "msec")
    image.header.set_zooms((1, 1, 1, 20))
    image.to_filename(source := tmp_path / "a.nii")
    assert [picture.time_s for picture in open_recording(source).pictures()] == pytest.approx([0, 0.02, 0.04, 0.06])
    assert difference(np.divide(frames_of(source), 257), GREY).max() < 0.1
    written = nibabel.load(replayed(source, tmp_path / "b.nii.gz", frames=slice(1, 4)))
    assert np.array_equal(written.get_fdata(), nibabel.load(source).get_fdata()[..., 1:])
    assert (type(written), written.get_data_dtype(), written.header["toffset"]) == (kind, f"{order}i2", 20)


@pytest.mark.parametrize("frames", [GREY, np.stack([GREY, GREY // 2, GREY // 3], -1)], ids=["grey", "colour"])
def test_dicom_becomes_nifti_with_its_size_and_rate(tmp_path, frames):
    photometric = "RGB" if frames.ndim == 4 else "MONOCHROME2"
    dicom(frames, photometric, FrameTime=25, PixelSpacing=[0.3, 0.2]).save_as(tmp_path / "a.dcm")
    written = sitk.ReadImage(output := replayed(tmp_path / "a.dcm", tmp_path / "b.nii.gz"))
    assert np.array_equal(sitk.GetArrayFromImage(written)[:, 0], frames)
    assert written.GetSpacing() == pytest.approx((0.2, 0.3, 1, 0.025))
    assert np.array_equal(frames_of(output), frames)
    assert open_recording(output).fps == pytest.approx(40)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((64, 64, 3, 2), "volumes"), ((64, 64, 1, 1, 2), "several values"), ((9, 64, 64), "first axis")],
)
def test_nifti_that_is_no_stack_of_frames_is_refused_by_name(tmp_path, shape, cause):
    nibabel.Nifti1Image(np.zeros(shape, np.uint8), np.eye(4)).to_filename(tmp_path / "a.nii")
    with pytest.raises(UnspeckleError, match=cause):
        open_recording(tmp_path / "a.nii")


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_nifti_cut_anywhere_is_refused(tmp_path, suffix):
    whole = (path := save(tmp_path / f"a{suffix}", np.float32(GREY))).read_bytes()
    for length in (0, 20, 200, 350, len(whole) // 2, len(whole) - 3):
        path.write_bytes(whole[:length])
        with pytest.raises(UnspeckleError, match="cut short"):
            frames_of(path)


@given(st.dictionaries(st.integers(0, 351), st.sampled_from([0, 1, 2, 5, 127, 128, 255]), max_size=12))
def test_a_damaged_nifti_header_is_refused_or_read(tmp_path_factory, changes):
    content = bytearray(nibabel.Nifti1Image(GREY[:2, 30:50, 30:60].T, np.eye(4)).to_bytes())
    for place, value in changes.items():
        content[place] = value
    (path := tmp_path_factory.getbasetemp() / "damaged.nii.gz").write_bytes(gzip.compress(content))
    with suppress(UnspeckleError):
        assert len(frames_of(replayed(path, path.with_name("copy.nii")))) == open_recording(path).frame_count


@pytest.mark.parametrize(("last", "dtype"), [(20, np.uint8), (20, np.complex64), (4, np.uint8), (2, np.float32)])
def test_npy_with_frames_or_channels_last_is_refused_unless_they_are_said_to_be_beams(tmp_path, last, dtype):
    np.save(path := tmp_path / "a.npy", np.ones((48, 64, last), dtype))
    with pytest.raises(UnspeckleError, match="last axis"):
        frames_of(path)
    pictures = open_recording(path, echoes=True).pictures()
    if last == 20:
        assert next(pictures).pixels.shape == (64, 20)
    else:
        with pytest.raises(UnspeckleError, match="last axis"):
            next(pictures)
