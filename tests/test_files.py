import struct
import zlib

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from running import refusal, succeed
from samples import difference, frames_of, save_video, speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.stream.files import open_recording, write_recording

RAMP = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
COLOUR = np.dstack([speckled(), speckled() // 2, speckled() // 4])


def copy(source, output):
    recording = open_recording(source)
    write_recording(output, recording.pictures(), recording)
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
    assert [frame[0, 0] for frame in frames_of(copy(tmp_path / "frame%d.png", tmp_path / "a/stack.tif"))] == [1, 2, 10]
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


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".mpeg", ".webm", ".gif"])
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


def test_a_playlist_is_not_followed(tmp_path):
    save_video(tmp_path / "other.mp4", [RAMP])
    (tmp_path / "list.txt").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UnspeckleError, match="not a video"):
        frames_of(tmp_path / "list.txt")


def png_claiming(width, height):
    png = cv2.imencode(".png", RAMP)[1].tobytes()
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


BAD_FILES = {
    "empty.mp4": (b"", "empty"),
    "notes.txt": (b"not a scan\n" * 99, "not a video, image or DICOM"),
    "half.png": (cv2.imencode(".png", COLOUR)[1].tobytes()[:5000], "cut short"),
    "half.jpg": (cv2.imencode(".jpg", COLOUR)[1].tobytes()[:3000], "cut short"),
    "half.tif": (cv2.imencode(".tif", COLOUR)[1].tobytes()[:3000], "cut short"),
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


def test_replay_of_a_folder_keeps_names_and_gives_the_library_s_pixels(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    cv2.imwrite(tmp_path / "in/deep/a.png", speckled())
    save_video(tmp_path / "in/b.mkv", [speckled(seed=seed) for seed in range(3)])
    (tmp_path / "in/Thumbs.db").write_bytes(b"\xd0\xcf" * 99)
    succeed("replay", tmp_path / "in", "-o", tmp_path / "out")
    for name in ("deep/a.png", "b.mkv"):
        expected = list(Despeckler().video(frames_of(tmp_path / "in" / name)))
        assert np.array_equal(frames_of(tmp_path / "out" / name), expected)


def test_replay_overwrites_nothing(tmp_path):
    source = save_video(tmp_path / "in.mp4", [RAMP] * 2)
    (tmp_path / "mine.mp4").write_text("mine")
    assert "never overwritten" in refusal("replay", source, "-o", source, "--overwrite")
    assert "never overwritten" in refusal("replay", source, "-o", tmp_path, "--overwrite")
    assert "--overwrite" in refusal("replay", source, "-o", tmp_path / "mine.mp4")
    assert "only one frame" in refusal("replay", source, "-o", tmp_path / "still.png")
    assert (tmp_path / "mine.mp4").read_text() == "mine"
