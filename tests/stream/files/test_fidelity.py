"""Time, colour and geometry come through every format, and damage never does."""

from fractions import Fraction

import av
import cv2
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from running import succeed
from samples import dicom, difference, frames_of, replayed, save_coded, save_video, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.stream.files import open_recording
from unspeckle.stream.sources.interlace import Deinterlacer, is_combed

GREY = np.array([speckled(seed=seed) for seed in range(12)])


@pytest.mark.parametrize(
    "suffix", [".mp4", ".mkv", ".avi", ".webm", ".gif", ".mpeg", ".ts", ".png", ".jpg", ".bmp", ".tif", ".mha", ".nrrd"]
)
def test_the_shape_of_pixels_is_kept(tmp_path, suffix):
    dicom(GREY[:1], PixelAspectRatio=[2, 3]).save_as(tmp_path / "in.dcm")
    output = replayed(tmp_path / "in.dcm", tmp_path / f"out{suffix}")
    (picture,) = open_recording(output).pictures()
    assert picture.pixel_aspect * picture.pixels.shape[1] / len(picture.pixels) == pytest.approx(2, abs=0.01)
    assert suffix not in (".mkv", ".avi") or np.array_equal(picture.pixels, GREY[0])
    if suffix in (".mp4", ".mkv"):
        with av.open(output) as container:
            assert container.streams.video[0].sample_aspect_ratio == Fraction(3, 2)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm", ".png", ".jpg", ".tif", ".mha", ".nrrd"])
def test_outputs_carry_the_provenance(tmp_path, suffix):
    np.save(tmp_path / "in.npy", GREY[0])
    assert (
        Despeckler().provenance.encode() in replayed(tmp_path / "in.npy", tmp_path / f"a{suffix}", "prssd").read_bytes()
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_upright_as_pillow_does(tmp_path, orientation):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY[0], extratags=[(274, "H", 1, orientation)], compression="zlib")
    assert np.array_equal(frames_of(path)[0], Image.open(path))


@pytest.mark.parametrize(("height", "width", "matrix"), [(720, 1280, "ITU709"), (480, 640, "ITU601")])
def test_untagged_video_has_the_colours_that_a_player_shows(tmp_path, height, width, matrix):
    red = av.VideoFrame.from_ndarray(np.full((height, width, 3), (220, 30, 30), np.uint8), "rgb24")
    planes = red.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG").to_ndarray()
    with av.open(source := tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "3", "preset": "ultrafast"}, width=width, height=height)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")) + stream.encode())
    for path in (source, replayed(source, tmp_path / "b.mp4"), replayed(source, tmp_path / "b.wmv")):
        assert difference(frames_of(path)[0][99, 99], (220, 30, 30)).max() <= 4


def test_an_avi_with_b_frames_keeps_its_pace(tmp_path):
    frames = [np.roll(GREY[0], shift, 1) for shift in range(16)]
    path = save_coded(tmp_path / "a.avi", frames, "libx264", "yuv420p", {"x264-params": "bframes=3:b-adapt=0"})
    assert [each.time_s for each in open_recording(path).pictures()] == pytest.approx(np.arange(16) / 25)


def test_interlacing_is_undone_unless_that_is_turned_off_and_is_recorded_as_it_came(tmp_path):
    woven = GREY.copy()
    woven[:, 1::2] = np.roll(GREY, 6, 2)[:, 1::2]
    path = save_coded(tmp_path / "a.mp4", woven, "libx264", "yuv420p", {"x264-params": "tff=1", "qp": "3"})
    assert not is_combed(frames_of(replayed(path, tmp_path / "b.npy"))[-1])
    assert is_combed(frames_of(replayed(path, tmp_path / "c.npy", deinterlace=False))[-1])
    succeed("live", path, "--engine", "none", "--record", "raw.mkv", "--to", "shown.mkv", cwd=tmp_path)
    assert np.array_equal(frames_of(tmp_path / "raw.mkv"), frames_of(path))
    assert not is_combed(frames_of(tmp_path / "shown.mkv")[-1])
    assert np.array_equal(frames_of(replayed(tmp_path / "raw.mkv", tmp_path / "d.npy")), frames_of(tmp_path / "b.npy"))


@pytest.mark.parametrize("moving", [0, 1])
def test_motion_in_either_field_leaves_no_comb(moving):
    woven, progressive = np.zeros_like(GREY), Deinterlacer()
    woven[:, moving::2] = GREY[:, moving::2]
    last = [progressive(frame, "interlaced") for frame in woven][-1]
    assert np.abs(np.diff(last[:-1].astype(int), axis=0)).mean() < 15


@pytest.mark.parametrize("suffix", [".mkv", ".avi"])
def test_a_video_with_a_hole_or_without_its_last_frame_is_never_shortened(tmp_path, suffix):
    path = save_coded(tmp_path / f"a{suffix}", GREY, "ffv1", "gray", {"level": "3"}, 10)
    whole = path.read_bytes()
    with av.open(path) as container:
        places = [packet.pos for packet in container.demux() if packet.size]
    holes = [
        whole[:at] + bytes(512) + whole[at + 512 :] for at in (places[5] - 256, places[5] + 2000, places[-1] - 256)
    ]
    for content in (*holes, whole[: places[-1] + 100], whole[: places[-1] - 8]):
        path.write_bytes(content)
        with pytest.raises(UnspeckleError, match="damaged"):
            frames_of(path)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_still_with_a_hole_is_refused(tmp_path, suffix):
    whole = cv2.imencode(suffix, GREY[0])[1].tobytes()
    (path := tmp_path / f"a{suffix}").write_bytes(whole[:2000] + bytes(1024) + whole[3024:])
    with pytest.raises(UnspeckleError, match="damaged"):
        frames_of(path)


def test_other_kinds_are_refused_by_name(tmp_path):
    Image.fromarray(GREY[0]).save(tmp_path / "a.webp")
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    save_video(tmp_path / "a.flv", GREY[:2], "flv")
    tifffile.imwrite(tmp_path / "a.tif", GREY[:8], volumetric=True, tile=(8, 96, 128), photometric="minisblack")
    tifffile.imwrite(tmp_path / "b.tif", GREY.reshape(6, 2, 96, 128), imagej=True, metadata={"axes": "TCYX"})
    for name, cause in {
        "a.webp": "WebP",
        "a.heic": "HEIF",
        "a.flv": "Flash",
        "a.tif": "volumes",
        "b.tif": "channels",
    }.items():
        with pytest.raises(UnspeckleError, match=cause):
            open_recording(tmp_path / name)


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("list_first", [True, False])
def test_a_slicer_sequence_is_read_and_written_back_in_its_own_order(tmp_path, monkeypatch, count, list_first):
    monkeypatch.setattr("unspeckle.stream.files.plus._TRANSPOSED_BYTES", 60_000)
    stored, kinds, axis = GREY[:count].T[:, :, None], ["domain"] * 3 + ["list"], 3
    if list_first:
        stored, kinds, axis = np.moveaxis(stored, 3, 0), kinds[::-1], 0
    header = {"kinds": kinds, f"axis {axis} index values": " ".join(str(index / 4) for index in range(count))}
    nrrd.write(str(path := tmp_path / "a.seq.nrrd"), stored, dict(header))
    assert np.array_equal(frames_of(path), GREY[:count])
    assert open_recording(path).fps == pytest.approx(4)
    written, kept = nrrd.read(str(replayed(path, tmp_path / "b.seq.nrrd")))
    assert np.array_equal(written, stored)
    assert header == {key: kept[key] for key in header}


def test_a_colour_sequence_as_plus_writes_it_keeps_its_orientation(tmp_path):
    frames = np.stack([GREY, GREY // 2, GREY // 3], -1)
    header = "ObjectType = Image\nNDims = 3\nDimSize = 3 128 96 12\nKinds = vector domain domain list\n"
    header += "ElementNumberOfChannels = 3\nElementType = MET_UCHAR\nUltrasoundImageOrientation = UNA\n"
    (source := tmp_path / "a.mha").write_bytes(f"{header}ElementDataFile = LOCAL\n".encode() + frames.tobytes())
    there = replayed(source, tmp_path / "b.nrrd")
    assert nrrd.read_header(str(there))["ultrasound image orientation"] == "UNA"
    for path in (replayed(there, tmp_path / "c.mha"), replayed(source, tmp_path / "d.mha")):
        assert np.array_equal(frames_of(path), frames)
        assert b"UltrasoundImageOrientation = UNA" in path.read_bytes()


@pytest.mark.parametrize("suffix", [".mha", ".nrrd"])
def test_a_volume_is_filtered_slice_by_slice(tmp_path, suffix):
    slices = np.uint8([GREY[0] + np.random.default_rng(seed).integers(0, 4, GREY[0].shape) for seed in range(4)])
    sitk.WriteImage(sitk.GetImageFromArray(slices), path := tmp_path / f"a{suffix}")
    result = sitk.GetArrayFromImage(sitk.ReadImage(replayed(path, tmp_path / "b.nrrd", "prssd")))
    assert np.array_equal(result, [*map(Despeckler(), slices)])
