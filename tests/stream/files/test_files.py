import struct
import zlib
from contextlib import suppress
from itertools import product

import av
import cv2
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence
from running import refusal, succeed
from samples import difference, frames_of, save_video, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.stream.files import open_recording, write_recording
from unspeckle.stream.files.contract import Origin
from unspeckle.stream.files.sequence import write_sequence

RAMP = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
COLOUR = np.dstack([speckled(), speckled() // 2, speckled() // 4])


def copy(source, output):
    recording = open_recording(source)
    if "%" in output.name:
        write_sequence(output, recording.pictures(), Origin(recording), overwrite=False)
    else:
        write_recording(output, output.suffix, recording.pictures(), Origin(recording))
    return output


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_stills_keep_depth_colour_and_alpha(tmp_path, suffix, dtype, channels):
    stored = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (20, 31, channels), dtype).squeeze()
    source = tmp_path / f"scan à l'épaule{suffix}"
    source.write_bytes(cv2.imencode(suffix, stored)[1])
    assert np.array_equal(frames_of(source)[0], stored if channels == 1 else stored[..., 2::-1])
    assert np.array_equal(cv2.imread(copy(source, tmp_path / "out.png"), cv2.IMREAD_UNCHANGED), stored)


def test_palette_and_rotated_stills(tmp_path):
    paletted = Image.fromarray(COLOUR).quantize(200)
    paletted.save(tmp_path / "palette.png")
    assert np.array_equal(frames_of(tmp_path / "palette.png")[0], paletted.convert("RGB"))
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(RAMP).save(tmp_path / "phone.jpg", exif=exif, quality=98)
    assert difference(frames_of(tmp_path / "phone.jpg")[0], np.rot90(RAMP, -1)).max() <= 2


def test_sequences_go_in_numeric_order_and_keep_their_numbers(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(tmp_path / f"frame{number}.png", np.full((8, 8), number, np.uint8))
    for source in (tmp_path / "frame%d.png", tmp_path):
        assert [frame[0, 0] for frame in frames_of(source)] == [1, 2, 10]
    assert [frame[0, 0] for frame in frames_of(copy(tmp_path / "frame%d.png", tmp_path / "stack.tif"))] == [1, 2, 10]
    copy(tmp_path / "frame%d.png", tmp_path / "b/%03d.png")
    assert sorted(path.name for path in (tmp_path / "b").iterdir()) == ["001.png", "002.png", "010.png"]


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuvj420p", "yuv444p10le"])
@pytest.mark.parametrize("coloured", [False, True])
def test_video_range_is_expanded_once(tmp_path, pix_fmt, coloured):
    frame = np.dstack([RAMP] * 3)
    if coloured:
        frame[:16, :32] = (200, 0, 0)
    (read,) = frames_of(save_video(tmp_path / "ramp.mp4", [frame], pix_fmt=pix_fmt))
    read = np.atleast_3d(read / (257 if read.dtype == np.uint16 else 1))
    assert difference(read[32:], frame[32:]).max() <= 2
    assert difference(read[4, 8], frame[4, 8]).max() <= 4


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".mpeg", ".webm", ".gif", ".ts"])
def test_written_video_keeps_an_odd_size_and_the_picture(tmp_path, suffix):
    frames = [speckled(101, 137, seed) for seed in range(5)]
    for index, frame in enumerate(frames):
        frame[:, -1] = 255
        cv2.imwrite(tmp_path / f"{index}.png", frame)
    written = frames_of(copy(tmp_path / "%d.png", tmp_path / f"out{suffix}"))
    error = np.array(written, float) - frames
    assert error.std() <= (0 if suffix in (".mkv", ".avi", ".gif") else 2)
    assert abs(error.mean()) < 0.3


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_written_video_keeps_colour_timing_and_orientation(tmp_path, suffix):
    frame = np.zeros((64, 96, 3), np.uint8)
    frame[:32, :32], frame[32:] = (200, 30, 30), (30, 180, 60)
    source = save_video(tmp_path / "in.mp4", [frame] * 4, times_ms=[0, 33, 133, 166], rotation=90)
    pictures = list(open_recording(copy(source, tmp_path / f"out{suffix}")).pictures())
    assert [picture.time_s for picture in pictures] == pytest.approx([0, 0.033, 0.133, 0.166], abs=1e-3)
    assert np.percentile(difference(pictures[0].pixels, np.rot90(frame)), 75) <= 3


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_a_video_cut_anywhere_is_refused(tmp_path, name, codec):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = save_video(tmp_path / name, [speckled(seed=seed) for seed in range(20)], codec, **options)
    whole = path.read_bytes()
    with av.open(path) as container:
        between_packets = [packet.pos for packet in container.demux()][10]
    for length in (10, len(whole) // 2, between_packets):
        path.write_bytes(whole[:length])
        with pytest.raises(UnspeckleError, match="cut short"):
            frames_of(path)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".mpeg", ".webm"])
def test_sound_is_kept(tmp_path, suffix):
    source = save_video(tmp_path / "in.mp4", [speckled()] * 25, audio=True)
    with av.open(copy(source, tmp_path / f"out{suffix}")) as container:
        blocks = list(container.decode(audio=0))
    assert sum(block.samples / block.sample_rate for block in blocks) == pytest.approx(1, abs=0.3)
    assert all(block.to_ndarray().std() > 0.1 for block in blocks[len(blocks) // 2 :][:2])


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (1, 5, 7), (12, 5, 7, 3)])
@pytest.mark.parametrize(("dtype", "order"), [("u1", "C"), (">u2", "F")])
def test_arrays_keep_their_shape(tmp_path, shape, dtype, order):
    array = np.asarray(np.random.default_rng(0).integers(0, 256 ** int(dtype[-1]), shape), dtype, order)
    np.save(tmp_path / "in.npy", array)
    assert np.array_equal(np.load(copy(tmp_path / "in.npy", tmp_path / "out.npy")), array)


def save_plus(path, frames, compressed=True):
    volume = sitk.GetImageFromArray(np.array(frames), isVector=frames[0].ndim == 3)
    volume.SetSpacing((0.2, 0.3, 1))
    for index in range(len(frames)):
        volume.SetMetaData(f"Seq_Frame{index:04d}_Timestamp", f"{100 + index**2 / 10}")
        volume.SetMetaData(f"Seq_Frame{index:04d}_ProbeToTrackerTransform", f"1 0 0 {index}.50 0 1 0 0 0 0 1 0 0 0 0 1")
    sitk.WriteImage(volume, path, compressed)
    return path


def tracking(image):
    return {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith("Seq_")}


@pytest.mark.parametrize(("source", "target"), list(product([".mha", ".nrrd"], repeat=2)))
@pytest.mark.parametrize(("frame", "compressed"), [(COLOUR, True), (RAMP.astype(np.uint16) * 99, False)])
def test_plus_sequences_keep_pixels_and_tracking(tmp_path, source, target, frame, compressed):
    frames = [frame, frame[::-1], frame // 2]
    path = save_plus(tmp_path / f"in{source}", frames, compressed)
    assert [picture.time_s for picture in open_recording(path).pictures()] == pytest.approx([0, 0.1, 0.4])
    written = sitk.ReadImage(copy(path, tmp_path / f"out{target}"))
    stored = sitk.GetArrayFromImage(written)
    listed = written.GetDimension() == 2  # ITK takes Plus's list axis in a new .nrrd for channels
    assert np.array_equal(np.moveaxis(stored, -1, 0) if listed else stored, frames)
    assert tracking(written) == tracking(sitk.ReadImage(path))
    assert source != target or written.GetSpacing() == pytest.approx((0.2, 0.3, 1))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UnspeckleError, match="cut short"):
        frames_of(path)


def test_a_real_plus_sequence(data, tmp_path):
    source = data / "cines/BoneUltrasound_L14.igs.mha"
    succeed("replay", source, "-o", tmp_path / source.name)
    before, after = (sitk.ReadImage(path) for path in (source, tmp_path / source.name))
    assert len(tracking(after)) > 150
    assert tracking(after) == tracking(before)
    roughness = [np.abs(np.diff(sitk.GetArrayFromImage(image).astype(int), axis=1)).mean() for image in (before, after)]
    assert roughness[1] < 0.9 * roughness[0]


@given(
    st.sampled_from([".mha", ".nrrd"]),
    st.dictionaries(st.integers(8, 700), st.sampled_from(b"09- =:\nx\xff"), max_size=4),
)
def test_a_damaged_plus_header_is_refused_or_read(tmp_path_factory, suffix, changes):
    path = save_plus(tmp_path_factory.getbasetemp() / f"damaged{suffix}", [speckled(20, 30)] * 2)
    content = bytearray(path.read_bytes())
    for place, value in changes.items():
        content[place] = value
    path.write_bytes(content)
    with suppress(UnspeckleError):
        assert sum(frame.size for frame in frames_of(path)) == 2 * 20 * 30


def test_compare_puts_the_original_on_the_left(tmp_path):
    cv2.imwrite(tmp_path / "in.png", speckled())
    succeed("replay", tmp_path / "in.png", "-o", tmp_path / "out.png", "--compare")
    assert np.array_equal(frames_of(tmp_path / "out.png"), [np.hstack([speckled(), Despeckler()(speckled())])])


DEEP = np.array([COLOUR, COLOUR[::-1]]) * np.uint16(200)


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (DEEP.transpose(0, 3, 1, 2), {"photometric": "rgb", "planarconfig": "separate"}, DEEP),
        (DEEP[..., 0], {"imagej": True, "truncate": True, "byteorder": ">"}, DEEP[..., 0]),
        (~DEEP[..., 0], {"photometric": "miniswhite", "compression": "lzw"}, DEEP[..., 0]),
        (RAMP, {"colormap": np.uint16([RAMP[0, ::-1]] * 3) * 257}, [np.dstack([255 - RAMP] * 3)]),
    ],
)
def test_tiff_layouts(tmp_path, stored, options, expected):
    tifffile.imwrite(path := tmp_path / "a.tif", stored, **options)
    assert np.array_equal(frames_of(path), expected)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UnspeckleError, match="cut short"):
        frames_of(path)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"truncate": True},
        {"ome": True},
        {"compression": "zlib"},
        {"metadata": None},
    ],
    ids=str,
)
def test_a_tiff_stack_cut_anywhere_is_whole_or_refused(tmp_path, options):
    frames = [speckled(20, 30, seed) for seed in range(5)]
    tifffile.imwrite(path := tmp_path / "a.tif", np.array(frames), photometric="minisblack", **options)
    assert np.array_equal(frames_of(path), frames)
    whole = path.read_bytes()
    for length in range(8, len(whole), 37):
        path.write_bytes(whole[:length])
        with suppress(UnspeckleError):
            assert np.array_equal(frames_of(path), frames), length


@pytest.mark.parametrize("suffix", [".avi", ".mkv", ".mp4"])
def test_a_video_whose_tags_are_not_utf_8(tmp_path, suffix):
    with av.open(path := tmp_path / f"a{suffix}", "w") as container:
        stream = container.add_stream("mpeg4", 25, width=256, height=64)
        sound = container.add_stream("aac", 8000, layout="mono")
        for each in (container, stream, sound):
            each.metadata["title"] = "Epaule gauche"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(RAMP, "gray")) + stream.encode())
    path.write_bytes(path.read_bytes().replace(b"Epaule", "Épaule".encode("latin-1")))
    assert difference(frames_of(copy(path, tmp_path / "b.mkv")), [RAMP]).mean() < 2


@pytest.mark.parametrize("scale", [1, 4, 16, 256])
@pytest.mark.parametrize("suffix", [".mp4", ".jpg"])
def test_16_bit_scans_are_as_bright_in_8_bit_files(tmp_path, scale, suffix):
    np.save(tmp_path / "a.npy", speckled().astype(np.uint16) * scale)
    assert difference(frames_of(copy(tmp_path / "a.npy", tmp_path / f"b{suffix}")), speckled()).mean() < 1.5


def test_a_mirrored_video_and_a_long_last_frame(tmp_path):
    source = save_video(tmp_path / "a.mp4", [speckled()], mirrored=True)
    assert difference(frames_of(copy(source, tmp_path / "b.mp4")), speckled()[:, ::-1]).mean() < 3
    first, *rest = (Image.fromarray(speckled(seed=seed)) for seed in range(3))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[100, 100, 2000])
    with Image.open(copy(tmp_path / "a.gif", tmp_path / "b.gif")) as written:
        assert [frame.info["duration"] for frame in ImageSequence.Iterator(written)] == [100, 100, 2000]


def test_a_pattern_neither_drops_frames_nor_splices_cines(tmp_path):
    for number in range(8, 12):
        cv2.imwrite(tmp_path / f"im{number:02d}.png", speckled())
    assert len(frames_of(tmp_path / "im%d.png")) == 4
    np.save(tmp_path / "short.npy", [speckled()] * 2)
    succeed("replay", tmp_path / "short.npy", "-o", tmp_path / "im%02d.png", "--overwrite")
    assert len(frames_of(tmp_path / "im%02d.png")) == 2
    succeed("replay", tmp_path / "short.npy", "-o", f"{tmp_path}/results/")
    assert (tmp_path / "results/short.npy").exists()


def test_a_playlist_is_not_followed(tmp_path):
    save_video(tmp_path / "other.mp4", [RAMP])
    (tmp_path / "list.txt").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UnspeckleError, match="not in a format"):
        frames_of(tmp_path / "list.txt")


def png_claiming(width, height):
    png = cv2.imencode(".png", RAMP)[1].tobytes()
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


BAD_FILES = {
    "empty.mp4": (b"", "empty"),
    "notes.txt": (b"BMI,age\n" * 99, "not in a format that unspeckle reads"),
    "half.png": (cv2.imencode(".png", COLOUR)[1].tobytes()[:5000], "cut short"),
    "half.jpg": (cv2.imencode(".jpg", COLOUR)[1].tobytes()[:3000], "cut short"),
    "half.tif": (cv2.imencode(".tif", COLOUR)[1].tobytes()[:3000], "cut short"),
    "absurd.mha": (
        b"NDims = 3\nDimSize = 99999 99999 9\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n",
        "8192×8192",
    ),
    "wide.png": (png_claiming(8193, 10), "8192×8192"),
    "large.png": (png_claiming(11_000, 11_000), "8192×8192"),
    "vast.png": (png_claiming(100_000, 100_000), "8192×8192"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_get_one_line_and_leave_nothing(tmp_path, name):
    content, cause = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    for command in (("replay", name, "-o", "out.mp4"), ("live", name, "--to", "null", "--stats", "stats.json")):
        line = refusal(*command, cwd=tmp_path)
        assert name in line
        assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_replay_overwrites_nothing(tmp_path):
    source = save_video(tmp_path / "in.mp4", [RAMP] * 2)
    (tmp_path / "mine.mp4").write_text("mine")
    assert "never overwritten" in refusal("replay", source, "-o", source, "--overwrite")
    assert "never overwritten" in refusal("replay", source, "-o", tmp_path, "--overwrite")
    assert "--overwrite" in refusal("replay", source, "-o", tmp_path / "mine.mp4")
    assert "only one frame" in refusal("replay", source, "-o", tmp_path / "still.png")
    assert (tmp_path / "mine.mp4").read_text() == "mine"
