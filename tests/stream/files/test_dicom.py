import io
import json
import re
import subprocess
import urllib.request
from contextlib import nullcontext, suppress

import cv2
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import convert_color_space
from running import eventually, free_port, need_program, refusal, succeed
from samples import dicom, difference, frames_of, save_video, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.engines.pixels.depth import BitDepth
from unspeckle.engines.settings import Settings
from unspeckle.stream.files import jpeg_ls, open_recording
from unspeckle.stream.files.dicom_colour import rgb_of
from unspeckle.stream.files.dicom_encoding import pixel_data
from unspeckle.tools.replay.job import Replayer, ReplaySettings

GREY = speckled()
COLOUR = np.dstack([GREY, GREY // 2, GREY // 4])


@pytest.fixture
def saved(tmp_path):
    def saved(scan):
        scan.save_as(tmp_path / "IM0001")
        return tmp_path / "IM0001"

    return saved


def derived(path, transfer_syntax="rle", compare=False, **settings):
    output = path.with_name("out.dcm")
    Replayer(ReplaySettings(Settings(**settings), compare, transfer_syntax=transfer_syntax)).to_file(
        open_recording(path), output, ".dcm"
    )
    return pydicom.dcmread(output)


def encapsulated(scan, syntax, fragments, photometric):
    scan.file_meta.TransferSyntaxUID, scan.PhotometricInterpretation = syntax, photometric
    scan.PixelData = encapsulate(fragments)
    scan["PixelData"].VR, scan["PixelData"].is_undefined_length = "OB", True
    return scan


def region(form, left, top, right, bottom):
    item = Dataset()
    item.RegionSpatialFormat, item.PhysicalDeltaX = form, 0.0123
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
    return item


def test_a_jpeg_cine_is_converted_once_and_stays_marked_lossy(saved):
    frame = np.dstack([np.tile(np.arange(256, dtype=np.uint8), (64, 1))] * 3)
    frame[:32, :64] = (220, 0, 0)
    Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG", quality=98, subsampling=1)
    scan = encapsulated(dicom([frame] * 2, "RGB"), uid.JPEGBaseline8Bit, [jpeg.getvalue()] * 2, "YBR_FULL_422")
    result = derived(saved(scan), engine="none")
    assert (result.PhotometricInterpretation, result.LossyImageCompression) == ("RGB", "01")
    assert np.percentile(difference(result.pixel_array, frame), 99) <= 2


@pytest.mark.parametrize("segmented", [False, True])
def test_a_shuffled_palette_is_applied_before_filtering(saved, segmented):
    order = np.random.default_rng(0).permutation(256)
    scan = dicom([np.argsort(order).astype(np.uint8)[GREY]], "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        table = np.array(([0, 256] if segmented else []) + list(order * 257), "<u2").tobytes()
        scan.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        scan.add_new(f"{'Segmented' * segmented}{colour}PaletteColorLookupTableData", "OW", table)
    result = derived(saved(scan))
    assert np.array_equal(result.pixel_array, np.dstack([Despeckler()(GREY)] * 3))
    assert not result.dir("palette")


def test_a_big_endian_palette(data):
    (big,), (first, _) = (frames_of(data / "dicom" / name) for name in ("OBXXXX1A_expb.dcm", "OBXXXX1A_rle_2frame.dcm"))
    assert big.any()
    assert np.array_equal(big, first)


@pytest.mark.parametrize(
    "command",
    ["dcmconv +tb", "dcmconv +ti", "dcmconv +td", "dcmconv -F +ti", "dcmcrle", "dcmcjpeg +e1", "dcmcjpls"],
)
@pytest.mark.parametrize(("frame", "photometric"), [(COLOUR, "RGB"), (GREY.astype(np.uint16) * 200, "MONOCHROME2")])
def test_lossless_encodings_give_the_same_picture(saved, tmp_path, command, frame, photometric):
    program, *options = command.split()
    frames = [frame, frame[::-1]]
    subprocess.run([need_program(program), *options, saved(dicom(frames, photometric)), tmp_path / "a"], check=True)
    assert np.array_equal(derived(tmp_path / "a", engine="none").pixel_array, frames)


def test_inverted_planar_and_jpeg_2000(saved):
    inverted = dicom([4095 - 16 * GREY.astype(np.uint16)], "MONOCHROME1", BitsStored=12, HighBit=11)
    result = derived(saved(inverted), engine="none")
    assert (result.PhotometricInterpretation, result.BitsStored) == ("MONOCHROME2", 12)
    assert np.array_equal(result.pixel_array, 16 * GREY.astype(int))
    assert np.array_equal(next(open_recording(saved(inverted)).pictures()).eight_bit(BitDepth()), GREY)
    planar = dicom([COLOUR], "RGB", PlanarConfiguration=1, PixelData=COLOUR.transpose(2, 0, 1).tobytes())
    assert np.array_equal(derived(saved(planar), engine="none").pixel_array, COLOUR)
    (wavelet := dicom([COLOUR], "RGB")).compress(uid.JPEG2000Lossless)
    assert np.array_equal(derived(saved(wavelet), engine="none").pixel_array, COLOUR)


@pytest.mark.parametrize(
    ("syntax", "name", "codec"), [(uid.MPEG4HP41, "a.mp4", "libx264"), (uid.MPEG2MPML, "a.m2v", "mpeg2video")]
)
def test_video_inside_dicom(saved, tmp_path, syntax, name, codec):
    frames = [np.full((96, 128, 3), (level, 90, 30), np.uint8) for level in (40, 120, 200)]
    video = save_video(tmp_path / name, frames, codec).read_bytes()
    result = derived(saved(encapsulated(dicom(frames, "RGB"), syntax, [video], "YBR_PARTIAL_420")), engine="none")
    assert difference(result.pixel_array, frames).max() <= 4
    assert result.LossyImageCompression == "01"


def test_the_derived_object(saved):
    scan = dicom(
        [GREY] * 4, FrameTimeVector=[0, 20, 60, 20], FrameIncrementPointer=0x00181065, LossyImageCompression="01"
    )
    scan.SpecificCharacterSet, scan.InstitutionName = "ISO_IR 100", "Hôpital"
    scan.SequenceOfUltrasoundRegions, scan.IconImageSequence = [region(1, 0, 0, 127, 95)], [Dataset()]
    scan.add_new("LargestImagePixelValue", "US", 255)
    for holder in (scan, scan.SequenceOfUltrasoundRegions[0]):
        holder.private_block(0x0011, "ACME", create=True).add_new(1, "OB", GREY.tobytes())
    path = saved(scan)
    assert [picture.time_s for picture in open_recording(path).pictures()] == pytest.approx([0, 0.02, 0.08, 0.1])
    result = derived(path)
    assert np.array_equal(result.pixel_array, [Despeckler()(GREY)] * 4)
    assert result.SOPInstanceUID == result.file_meta.MediaStorageSOPInstanceUID != scan.SOPInstanceUID
    assert result.SeriesInstanceUID not in (scan.SeriesInstanceUID, derived(path, strength=0.5).SeriesInstanceUID)
    assert (result.StudyInstanceUID, result.InstitutionName) == (scan.StudyInstanceUID, "Hôpital")
    assert result.ImageType == ["DERIVED", "SECONDARY", "ABDOMINAL", "0001"]
    assert "engine prssd, weights sha256 " in result.DerivationDescription
    assert result.DerivationCodeSequence[0].CodeValue == "113087"
    assert result.SourceImageSequence[0].ReferencedSOPInstanceUID == scan.SOPInstanceUID
    assert (result.LossyImageCompression, result.FrameTimeVector) == ("01", [0, 20, 60, 20])
    assert result.SequenceOfUltrasoundRegions[0].PhysicalDeltaX == 0.0123
    assert not [element for element in result.iterall() if element.is_private]
    assert not result.dir("Icon", "Largest")


@pytest.mark.parametrize("timing", [{}, {"FrameTimeVector": [0, 20]}])
def test_missing_identifiers_and_timing_are_made_good(saved, timing):
    result = derived(
        saved(dicom([GREY] * 3, SOPInstanceUID=None, SeriesInstanceUID=None, StudyInstanceUID=None, **timing))
    )
    assert all(each.is_valid for each in (result.SOPInstanceUID, result.SeriesInstanceUID, result.StudyInstanceUID))
    assert result[result.FrameIncrementPointer].value == pytest.approx(33.333, abs=0.001)
    assert "FrameTimeVector" not in result
    assert "30 frames a second assumed" in result.DerivationDescription


def test_regions_are_read_and_wrong_ones_are_harmless(saved):
    frame = np.zeros((400, 600), np.uint8)
    frame[20:180, 20:280], frame[20:180, 320:580], frame[240:380, 20:580] = (
        speckled(*size) for size in ((160, 260), (160, 260), (140, 560))
    )
    regions = [region(1, 20, 20, 279, 179), region(1, 320, 20, 579, 179), region(3, 20, 240, 579, 379)]
    regions += [region(1, 900, 900, 2**32 - 1, 1000), region(3, 50, 50, 10, 10), Dataset()]
    changed = derived(saved(dicom([frame], SequenceOfUltrasoundRegions=regions))).pixel_array != frame
    assert min(changed[20:180, 20:280].mean(), changed[20:180, 320:580].mean()) > 0.9
    assert not changed[200:].any()


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"Rows": 65535, "Columns": 65535}, "8192×8192"),
        ({"NumberOfFrames": 2**31 - 1}, "header states"),
        ({"NumberOfFrames": -3}, "header states"),
        ({"NumberOfFrames": 1}, "header states"),
        ({"Columns": 100}, "header states"),
        ({"PixelData": None}, "header states"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "Palette"),
    ],
)
def test_files_that_contradict_themselves(saved, tags, cause):
    with pytest.raises(UnspeckleError, match=f"IM0001.*{cause}"):
        frames_of(saved(dicom([GREY] * 2, **tags)))


@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_cut_anywhere_is_refused(saved, compressed):
    scan = dicom([GREY] * 3)
    if compressed:
        scan.compress(uid.RLELossless)
    whole = (path := saved(scan)).read_bytes()
    for length in (140, 400, len(whole) // 2, len(whole) - 100):
        path.write_bytes(whole[:length])
        with pytest.raises(UnspeckleError, match="cut short"):
            frames_of(path)


def test_a_decimal_comma_padding_and_a_long_title(saved):
    scan = dicom([GREY] * 2, FrameTime="33.33", SpecificCharacterSet="ISO_IR 192", SeriesDescription="Ä" * 30)
    scan.PixelData += bytes(512)
    path = saved(scan)
    path.write_bytes(path.read_bytes().replace(b"33.33", b"33,33"))
    result = derived(path, engine="none")
    assert np.array_equal(result.pixel_array, [GREY] * 2)
    assert result.FrameTime == 33.33
    assert len(result.SeriesDescription.encode()) <= 64


@pytest.mark.parametrize("form", [2, 3, 4])
def test_a_declared_strip_is_obeyed_but_an_ecg_lies_over_tissue(saved, form):
    frame = speckled(192, 256)
    result = derived(saved(dicom([frame], SequenceOfUltrasoundRegions=[region(form, 0, 96, 255, 191)])))
    changed = result.pixel_array != frame
    assert changed[:96].mean() > 0.85
    assert changed[96:].mean() > 0.85 if form == 4 else not changed[96:].any()


def jpeg_of(frame, **options):
    Image.fromarray(frame).save(stored := io.BytesIO(), "JPEG", quality=95, **options)
    return stored.getvalue()


@pytest.mark.parametrize("command", ["dcmcjpeg +eb", "dcmcjpeg +e1", "dcmcjpls", "dcmcrle"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_compressed_file_cut_anywhere_is_refused(saved, tmp_path, command, count):
    program, *options = command.split()
    subprocess.run([need_program(program), *options, saved(dicom([GREY] * count)), path := tmp_path / "a"], check=True)
    whole = path.read_bytes()
    assert len(frames_of(path)) == count
    for share in (0.3, 0.6, 0.9, 0.99):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(UnspeckleError, match="cut short"):
            frames_of(path)


@pytest.mark.parametrize(
    ("spoil", "is_sound"),
    [
        (lambda data: data[:-2] + bytes(40) + data[-2:] + bytes(6), True),
        (lambda data: data[:3000], False),
        (lambda data: data[:3000] + data[-2:], False),
        (lambda data: data[:2000] + bytes(2000) + data[4000:], False),
        (lambda data: data.replace(b"\x08\0\x60\0\x80", b"\x08\x9c\x40\x9c\x40"), False),
    ],
    ids=["padded", "no end", "ends early", "zeroed", "vast"],
)
def test_a_jpeg_frame_is_whole_or_refused(saved, spoil, is_sound):
    path = saved(encapsulated(dicom([GREY]), uid.JPEGBaseline8Bit, [spoil(jpeg_of(GREY))], "MONOCHROME2"))
    with nullcontext() if is_sound else pytest.raises(UnspeckleError, match="damaged"):
        assert difference(frames_of(path), [GREY]).mean() < 2


@pytest.mark.parametrize("command", ["dcmcjpls", "dcmcjpeg +e1"])
@pytest.mark.parametrize("frame", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_lossless_frame_is_exact_or_refused(saved, tmp_path, command, frame):
    program, *options = command.split()
    plain = saved(dicom([frame], "RGB" if frame.ndim == 3 else "MONOCHROME2"))
    subprocess.run([need_program(program), *options, plain, tmp_path / "a"], check=True)
    scan = pydicom.dcmread(tmp_path / "a")
    data = next(generate_frames(scan.PixelData)).rpartition(b"\xff\xd9")[0]

    def read(spoilt):
        scan.PixelData = encapsulate([spoilt + b"\xff\xd9"])
        scan.save_as(tmp_path / "b")
        return frames_of(tmp_path / "b")

    for zeros in (0, 1, 2, 40):
        assert np.array_equal(read(data + bytes(zeros)), [frame])
    for spoilt in (data[:3000], data[:2000] + bytes(512) + data[2512:]):
        with pytest.raises(UnspeckleError, match="damaged"):
            read(spoilt)


@pytest.mark.parametrize("label", ["RGB", "YBR_FULL_422"])
@pytest.mark.parametrize("options", [{"subsampling": 1}, {"subsampling": 0}, {"keep_rgb": True}])
def test_black_stays_black_whatever_a_jpeg_is_labelled(saved, label, options):
    frame = np.pad(np.dstack([GREY] * 3), ((16, 16), (16, 16), (0, 0)))
    frame[48:80, 48:80] = (220, 30, 30)
    scan = encapsulated(dicom([frame], "RGB"), uid.JPEGBaseline8Bit, [jpeg_of(frame, **options)], label)
    assert difference(frames_of(saved(scan)), [frame]).mean() < 2


def test_ycbcr_is_converted_as_by_pydicom():
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    errors = difference(rgb_of(noise), convert_color_space(noise, "YBR_FULL", "RGB"))
    assert errors.max() <= 1
    assert errors.mean() < 1e-4


@pytest.mark.parametrize("frame", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_jpeg_2000_frame_is_exact_or_refused(saved, frame):
    scan = derived(saved(dicom([frame], "RGB" if frame.ndim == 3 else "MONOCHROME2")), "jpeg-2000", engine="none")
    assert np.array_equal(frames_of(saved(scan)), [frame])
    scan.PixelData = encapsulate([next(generate_frames(scan.PixelData))[:3000] + b"\xff\xd9"])
    with pytest.raises(UnspeckleError, match="damaged"):
        frames_of(saved(scan))


def mislabelled(frame, stored, label, syntax):
    pixels = frame if stored == "RGB" else convert_color_space(frame, "RGB", stored)
    scan = dicom([pixels], "RGB")
    if syntax == uid.JPEGLSLossless:
        return encapsulated(scan, syntax, [jpeg_ls.encode_frame(pixels)], label)
    if syntax.is_compressed:
        scan.compress(syntax)
    scan.PhotometricInterpretation = label
    return scan


@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless]
)
@pytest.mark.parametrize("label", ["RGB", "YBR_FULL", "YBR_FULL_422"])
@pytest.mark.parametrize("stored", ["RGB", "YBR_FULL"])
def test_colours_are_right_whatever_lossless_pixels_are_labelled(saved, stored, label, syntax):
    doppler = np.dstack([GREY] * 3)
    doppler[10:80, 20:110] = (220, 30, 30)
    sepia_on_black = np.pad(COLOUR, ((8, 8), (8, 8), (0, 0)))
    for frame in (doppler, sepia_on_black):
        assert difference(frames_of(saved(mislabelled(frame, stored, label, syntax))), [frame]).max() <= 2


@pytest.mark.parametrize("stored", ["RGB", "YBR_FULL"])
@pytest.mark.parametrize("tint", [(0.6, 1, 1), (0.5, 0.9, 1.1), (1, 0.8, 0.5), (0.7, 1, 0.7), (0.4, 1, 0.4)])
def test_a_right_label_stands_for_a_tinted_crop(saved, stored, tint):
    for greys in (GREY, 100 + GREY // 4):
        frame = (greys[..., None] * np.array(tint)).clip(0, 255).astype(np.uint8)
        scan = mislabelled(frame, stored, stored, uid.ExplicitVRLittleEndian)
        assert difference(frames_of(saved(scan)), [frame]).max() <= 2


@pytest.mark.parametrize("sop_class", ["1.2.840.113543.6.6.1.3.10002", uid.UltrasoundMultiFrameImageStorage])
@pytest.mark.parametrize("times", [1, 3])
def test_volumes_in_one_block_of_pixels_are_not_called_damaged(saved, sop_class, times):
    scan = dicom([GREY[:95, :127]] * 5 * times, SOPClassUID=sop_class, NumberOfFrames=times)
    with pytest.raises(UnspeckleError, match=r"3-D (and|or) 4-D") as caught:
        frames_of(saved(scan))
    assert "damaged" not in caught.value.cause.rpartition("IM0001")[2]


def test_the_uid_follows_what_decides_the_pixels_and_nothing_else(saved):
    def uid_of(frames=(GREY, GREY), tags=(), **options):
        scan = dicom(frames, **{"SOPInstanceUID": "1.2.3.4.5", **dict(tags)})
        result = derived(saved(scan), **{"engine": "none", **options})
        assert result.SOPInstanceUID.is_valid
        assert result.SOPInstanceUID == result.file_meta.MediaStorageSOPInstanceUID
        return result.SOPInstanceUID

    assert uid_of() == uid_of(transfer_syntax="jpeg-ls") == uid_of(tags={"syntax": uid.ImplicitVRLittleEndian})
    assert uid_of(tags={"SeriesInstanceUID": None}) == uid_of(tags={"SeriesInstanceUID": None, "StationName": "A"})
    one_pixel_off = GREY.copy()
    one_pixel_off[-1, -1] ^= 1
    others = [
        uid_of(),
        uid_of(frames=(GREY, one_pixel_off)),
        uid_of(tags={"SOPInstanceUID": "1.2.3.4.6"}),
        uid_of(tags={"SequenceOfUltrasoundRegions": [region(3, 0, 48, 127, 95)]}),
        uid_of(strength=0.5),
        uid_of(temporal=False),
        uid_of(region=("0,0,64,64",)),
        uid_of(compare=True),
    ]
    assert len(set(others)) == len(others)


@given(
    arrays(
        st.sampled_from([np.uint8, np.uint16]),
        st.tuples(st.integers(1, 3), st.sampled_from([1, 2, 127, 128, 129, 130, 257]), st.sampled_from([1, 3])),
    )
)
def test_pydicoms_own_decoder_reads_our_rle(frame):
    frame = frame if frame.shape[2] == 3 else frame[..., 0]
    scan = dicom([frame], "RGB" if frame.ndim == 3 else "MONOCHROME2", syntax=uid.RLELossless)
    scan.PixelData = b"".join(pixel_data([frame], scan, uid.RLELossless))[12:-8]
    scan.pixel_array_options(decoding_plugin="pydicom")
    assert np.array_equal(scan.pixel_array, frame)


@pytest.mark.parametrize("name", ["rle", "jpeg-ls", "jpeg-2000", "uncompressed"])
def test_every_transfer_syntax_passes_dciodvfy(saved, name):
    for frames, photometric in (([COLOUR], "RGB"), ([COLOUR] * 2, "RGB"), ([GREY] * 2, "MONOCHROME2")):
        derived(path := saved(dicom(frames, photometric, FrameTime=40)), name, engine="none")
        assert dciodvfy_errors(path.with_name("out.dcm")) <= dciodvfy_errors(path)


def test_an_uncompressed_cine_with_halved_colour(saved):
    luma = np.array([GREY, GREY[::-1], GREY // 2]).reshape(3, 96, 64, 2)
    stored = np.concatenate([luma, np.full_like(luma, 128)], -1).tobytes()
    frames = frames_of(saved(dicom([COLOUR] * 3, "RGB", PhotometricInterpretation="YBR_FULL_422", PixelData=stored)))
    assert np.array_equal(frames, luma.reshape(3, 96, 128, 1).repeat(3, -1))


@pytest.mark.parametrize(
    ("pointer", "tags", "times_ms"),
    [
        ("FrameTimeVector", {"FrameTimeVector": [0, 100, 0, 100]}, [0, 100, 100, 200]),
        ("FrameTime", {"FrameTime": "41.237113402062", "FrameTimeVector": [0, 9, 9, 9]}, [0, 41.24, 82.47, 123.71]),
        ("SliceLocationVector", {"SliceLocationVector": [0, 1, 2, 3]}, [0, 33.33, 66.67, 100]),
    ],
)
def test_timing_is_followed_and_kept_as_written(saved, pointer, tags, times_ms):
    path = saved(scan := dicom([GREY] * 4, FrameIncrementPointer=pydicom.tag.Tag(pointer), **tags))
    assert [1000 * each.time_s for each in open_recording(path).pictures()] == pytest.approx(times_ms, abs=0.01)
    result = derived(path, engine="none")
    assert all(str(result[key].value) == str(scan[key].value) for key in ("FrameIncrementPointer", *tags))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_what_we_need_not_touch_keeps_its_bytes(saved, syntax):
    wrong = "Prüf^Jörg ".encode("latin-1")
    tags = {"PatientName": "Q" * 10, "SeriesDescription": "Q" * 10, "PatientWeight": "12.345"}
    scan = dicom(
        [GREY], syntax=syntax, SpecificCharacterSet="ISO_IR 192", RequestAttributesSequence=[Dataset()], **tags
    )
    scan.RequestAttributesSequence[0].RequestedProcedureDescription = "Q" * 10
    (path := saved(scan)).write_bytes(path.read_bytes().replace(b"Q" * 10, wrong).replace(b"12.345", b"heavy!"))
    derived(path, engine="none")
    written = path.with_name("out.dcm").read_bytes()
    assert (written.count(wrong), written.count(wrong + b"despeckled"), written.count(b"heavy!")) == (3, 1, 1)


@pytest.mark.parametrize("name", ["jpeg-ls", "jpeg-2000", "rle", "uncompressed"])
def test_every_transfer_syntax_is_lossless(saved, name):
    noise = np.random.default_rng(0).integers(0, 4096, (2, 67, 91), np.uint16)
    for scan in (dicom(noise, BitsStored=12, HighBit=11), dicom([np.pad(COLOUR, ((0, 99), (0, 1), (0, 0)))], "RGB")):
        result = derived(saved(scan), name, engine="none")
        assert np.array_equal(result.pixel_array, scan.pixel_array)
    assert (len(result.PixelData) < 0.6 * len(scan.PixelData)) == (name != "uncompressed")


@pytest.mark.parametrize(("shape", "bits"), [((400, 500, 3), 8), ((400, 500), 8), ((67, 91), 12), ((400, 500), 16)])
def test_dcmtk_reads_our_jpeg_ls_even_of_pure_noise(saved, tmp_path, shape, bits):
    noise = np.random.default_rng(0).integers(0, 1 << bits, shape, np.uint8 if bits == 8 else np.uint16)
    scan = dicom([noise], "RGB" if noise.ndim == 3 else "MONOCHROME2", BitsStored=bits, HighBit=bits - 1)
    result = derived(saved(scan), "jpeg-ls", engine="none")
    assert next(generate_frames(result.PixelData)).startswith(b"\xff\xd8\xff\xf7")
    subprocess.run([need_program("dcmdjpls"), tmp_path / "out.dcm", tmp_path / "plain.dcm"], check=True)
    assert np.array_equal(pydicom.dcmread(tmp_path / "plain.dcm").pixel_array, noise)


def test_jpeg_ls_with_a_scan_for_each_colour(saved):
    data = b"\xff\xd8\xff\xf7\0\x11\x08\0\x60\0\x80\x03\x01\x11\0\x02\x11\0\x03\x11\0"  # three planes of 128×96
    for index in range(3):
        grey = jpeg_ls.encode_frame(COLOUR[..., index])
        coded = grey.partition(b"\xff\xda\0\x08\x01\x01")[2].removesuffix(b"\xff\xd9")
        data += b"\xff\xda\0\x08\x01" + bytes([index + 1]) + coded
    scan = encapsulated(dicom([COLOUR], "RGB"), uid.JPEGLSLossless, [data + b"\xff\xd9"], "RGB")
    assert np.array_equal(frames_of(saved(scan)), [COLOUR])


def test_signed_jpeg_ls_is_not_taken_for_bright_pixels(saved):
    signed = GREY.astype(np.int16) - 100
    fragment = jpeg_ls.encode_frame(signed.view(np.uint16))
    with pytest.raises(UnspeckleError, match="negative"):
        frames_of(saved(encapsulated(dicom([signed]), uid.JPEGLSLossless, [fragment], "MONOCHROME2")))


def test_a_derived_series_has_its_own_number_and_title(saved):
    path = saved(dicom([GREY], SeriesNumber=7, SeriesDescription="Liver"))
    plain, beside = derived(path), derived(path, compare=True)
    assert (plain.SeriesDescription, beside.SeriesDescription) == (
        "Liver despeckled",
        "Liver original beside despeckled",
    )
    assert 7 not in (plain.SeriesNumber, beside.SeriesNumber)
    assert plain.SeriesNumber % 1000 == 7


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"SOPClassUID": uid.EnhancedUSVolumeStorage}, "Enhanced US Volume"),
        ({"PhotometricInterpretation": "HSV"}, "8-bit HSV"),
        ({"PhotometricInterpretation": "PALETTE COLOR", "BitsAllocated": 32, "Columns": 32}, "32-bit PALETTE"),
    ],
)
def test_other_kinds_are_refused_by_name(saved, tags, cause):
    with pytest.raises(UnspeckleError, match=cause):
        frames_of(saved(dicom([GREY], **tags)))


def test_only_dicom_becomes_dicom(tmp_path):
    cv2.imwrite(tmp_path / "a.png", GREY)
    assert "no patient or study" in refusal("replay", tmp_path / "a.png", "-o", tmp_path / "a.dcm")


@pytest.fixture(scope="module")
def real_outputs(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("derived")
    assert "13 despeckled" in succeed("replay", data / "dicom", "-o", folder)
    return [(source, folder / source.name) for source in sorted((data / "dicom").iterdir())]


def dciodvfy_errors(path):
    report = subprocess.run([need_program("dciodvfy"), path], capture_output=True).stderr.decode("latin-1")
    # An illegal UID of the source is the same error where the output refers to it.
    return {re.sub(r'(UID - ".*") in .*', r"\1", line) for line in report.splitlines() if "Error" in line}


def test_real_files_get_no_new_error(real_outputs):
    new = {source.name: dciodvfy_errors(output) - dciodvfy_errors(source) for source, output in real_outputs}
    assert not any(new.values()), new


def test_dcmtk_decodes_the_same_pixels(real_outputs, tmp_path):
    for _, output in real_outputs:
        assert pydicom.dcmread(output, stop_before_pixels=True).file_meta.TransferSyntaxUID == uid.RLELossless
        ours = frames_of(output)
        subprocess.run([need_program("dcml2pnm"), "+F", str(len(ours)), output, tmp_path / "last.pnm"], check=True)
        assert np.array_equal(Image.open(tmp_path / "last.pnm"), ours[-1]), output.name


def test_orthanc_stores_and_renders_an_output(real_outputs, spawn, tmp_path):
    port = free_port()
    settings = {"HttpPort": port, "HttpBindAddresses": ["127.0.0.1"], "DicomServerEnabled": False}
    settings |= {"RemoteAccessAllowed": False, "StorageDirectory": str(tmp_path), "IndexDirectory": str(tmp_path)}
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    spawn(need_program("Orthanc"), tmp_path / "orthanc.json", stderr=subprocess.DEVNULL)
    output = next(output for _, output in real_outputs if output.name == "US-PAL-8-10x-echo")

    def fetch(path, body=None):
        with suppress(urllib.error.URLError):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"http://127.0.0.1:{port}/{path}", body).read()

    stored = json.loads(eventually(lambda: fetch("instances", output.read_bytes())))
    assert np.array_equal(
        Image.open(io.BytesIO(fetch(f"instances/{stored['ID']}/frames/7/preview"))), frames_of(output)[7]
    )
