"""A whole file gives all its frames, whatever length it states. A cut one, or one of another format, fails by name."""

import bz2
import gzip
import io
import json
import re
import shutil
import struct

import av
import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, ImageSequence
from running import refusal
from samples import dicom, difference, frames_of, replayed, save_coded, save_video, speckled

from unspeckle import UnspeckleError
from unspeckle.engines.settings import Settings
from unspeckle.stream.files import open_recording
from unspeckle.stream.files.contract import NotAScanError
from unspeckle.tools.replay.job import Replayer, ReplaySettings

GREY = np.array([speckled(48, 64, seed) for seed in range(12)])


def note_of(source, output):
    return Replayer(ReplaySettings(Settings("none"))).to_file(open_recording(source), output, output.suffix).note


def assert_fails(path, cause="cut short"):
    """And is not skipped by a batch."""
    with pytest.raises(UnspeckleError, match=cause) as caught:
        frames_of(path)
    assert not isinstance(caught.value, NotAScanError)


def save_gif(path):
    first, *rest = map(Image.fromarray, GREY)
    first.save(path, "GIF", save_all=True, append_images=rest, duration=30)
    return path


def save_capture(path, empty):
    """An AVI in which these frames are empty, which stands for "the same again"."""

    def chunk(name, data):
        return name + struct.pack("<I", len(data)) + data

    movie, index = b"movi", b""
    for number, frame in enumerate(GREY):
        data = b"" if number in empty else frame[::-1].repeat(3).tobytes()
        index += struct.pack("<4s3I", b"00db", 16 if data else 0, len(movie), len(data))
        movie += chunk(b"00db", data)
    stream = chunk(b"strh", struct.pack("<8s12x4I20x", b"vidsDIB ", 1, 25, 0, len(GREY)))
    stream += chunk(b"strf", struct.pack("<3I2H24x", 40, 64, 48, 1, 24))
    head = chunk(b"avih", struct.pack("<I8x2I4xI4x2I16x", 40_000, 16, len(GREY), 1, 64, 48))
    head += chunk(b"LIST", b"strl" + stream)
    path.write_bytes(
        chunk(b"RIFF", b"AVI " + chunk(b"LIST", b"hdrl" + head) + chunk(b"LIST", movie) + chunk(b"idx1", index))
    )
    return path


@pytest.mark.parametrize("empty", [(11,), (0, 1, 5), range(3, 12)])
def test_an_avi_with_empty_frames(tmp_path, empty):
    kept = [index for index in range(12) if index not in empty]
    pictures = list(open_recording(save_capture(tmp_path / "a.avi", empty)).pictures())
    assert np.array_equal([each.pixels for each in pictures], GREY[kept])
    assert [each.time_s for each in pictures] == pytest.approx((np.array(kept) - kept[0]) / 25)


@pytest.mark.parametrize("is_live", [False, True])
def test_a_browsers_recording_whose_length_is_from_the_clock(tmp_path, is_live):
    path = save_coded(tmp_path / "a.webm", GREY, "libvpx", "yuv420p", {"deadline": "realtime"})
    content = bytearray(path.read_bytes())
    struct.pack_into(">d", content, content.index(b"\x44\x89\x88") + 3, 60_000)
    if is_live:  # the segment then has no size
        at = content.index(b"\x18\x53\x80\x67") + 4
        content[at : at + 8] = b"\x01" + b"\xff" * 7
    path.write_bytes(content)
    assert len(frames_of(path)) == 12
    path.write_bytes(content[: len(content) // 2])
    assert_fails(path)


def test_a_recording_that_a_crash_broke_off_plays_and_says_so(tmp_path):
    path = save_video(tmp_path / "a.mkv", GREY, live="1")
    assert not note_of(path, tmp_path / "b.mkv")
    path.write_bytes(path.read_bytes()[:-100])
    assert "no proper end" in note_of(path, tmp_path / "b.mkv")
    assert len(frames_of(path)) == 11


def test_gifs_as_converters_write_them(tmp_path):
    whole = (path := save_gif(tmp_path / "a.gif")).read_bytes()
    timed_twice = re.sub(rb"(\x21\xf9\x04.\x03\0.\0)", rb"\1\1", whole, flags=re.DOTALL)
    assert len(timed_twice) > len(whole)
    for content in (timed_twice, whole + bytes(99), whole[:-1]):
        path.write_bytes(content)
        assert np.array_equal(frames_of(path), GREY)
    assert "no proper end" in note_of(path, tmp_path / "b.mkv")


@pytest.mark.parametrize("name", ["a.mp4", "late.mp4", "a.mkv", "a.avi", "a.wmv", "a.gif"])
def test_a_video_cut_anywhere_fails_whatever_it_is_called(tmp_path, name):
    path = tmp_path / name
    if name == "a.gif":
        save_gif(path)
    else:
        save_video(path, GREY, "mpeg4", audio=name != "a.wmv", **({"movflags": "faststart"} if name == "a.mp4" else {}))
    assert len(frames_of(path)) == 12
    whole = path.read_bytes()
    for length in (*range(12, 1500, 41), *range(1500, len(whole) - 200, 397)):
        if name != "a.gif" or whole[length] not in b"!,":  # a GIF may lack its last byte, so this is only noted
            (tmp_path / "cut").write_bytes(whole[:length])
            assert_fails(tmp_path / "cut")


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.ts", "libx265", {"x265-params": "keyint=10:min-keyint=10:bframes=0:scenecut=0:log-level=none"}),
        ("a.ts", "libx265", {"x265-params": "keyint=10:min-keyint=10:b-adapt=0:scenecut=0:log-level=none"}),
        ("a.hevc", "libx265", {"x265-params": "keyint=10:min-keyint=10:scenecut=0:repeat-headers=1:log-level=none"}),
        ("a.ts", "libx264", {"x264-params": "keyint=10:scenecut=0:open-gop=1:b-adapt=0"}),
        ("a.ts", "libx264", {"x264-params": "keyint=200:scenecut=0", "preset": "ultrafast"}),
        ("a.ts", "mpeg2video", {"g": "10", "bf": "2", "sc_threshold": "1000000000"}),
    ],
)
def test_a_stream_that_was_joined_between_key_frames(tmp_path, name, codec, options):
    count = 210 if "preset" in options else 30
    path = save_coded(tmp_path / name, [np.roll(GREY[0], step, 1) for step in range(count)], codec, "yuv420p", options)
    whole = frames_of(path)
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux(video=0)][3]
    path.write_bytes(path.read_bytes()[start:])
    joined = frames_of(path)
    assert len(joined) >= (10 if count > 30 else 17)
    assert np.array_equal(joined, whole[-len(joined) :])
    assert "first key frame" in note_of(path, tmp_path / "b.mkv")
    if "open-gop" in str(options):  # for which the decoder is less strict, and still lets no damage through
        with av.open(path) as container:
            at = [packet.pos for packet in container.demux(video=0) if packet.is_keyframe][-1] + 3 * 188
        path.write_bytes(path.read_bytes()[: at + 20] + b"\xff" * 150 + path.read_bytes()[at + 170 :])
        assert_fails(path)


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_transport_streams_end_to_end_are_one_cine_but_lost_packets_are_damage(tmp_path, codec):
    parts = [save_video(tmp_path / f"{count}.ts", GREY[:count], codec, audio=True) for count in (7, 12, 9)]
    first, second, third = (part.read_bytes() for part in parts)
    (path := tmp_path / "joined.ts").write_bytes(first + second + third)
    assert np.array_equal(frames_of(path), np.concatenate([frames_of(part) for part in parts]))
    assert "joined from" in note_of(path, tmp_path / "b.mp4")
    with av.open(tmp_path / "b.mp4") as container:
        video, sound = (float(stream.duration * stream.time_base) for stream in container.streams)
    assert video == pytest.approx(28 / 25)
    assert sound >= video

    packets = [second[at : at + 188] for at in range(0, len(second), 188)]
    of_video = [index for index, packet in enumerate(packets) if packet[1] & 0x1F == 1 and packet[2] == 0]
    for lost in of_video[1::3] + of_video[-1:]:
        path.write_bytes(b"".join([first, *packets[:lost], *packets[lost + 1 :], third]))
        assert_fails(path)


JPEGS = [cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_RST_INTERVAL, 2])[1].tobytes() for frame in GREY]


@pytest.mark.parametrize(
    "form", [b"%b", b"%b" + bytes(4000), b"--frame\r\nContent-Type: image/jpeg\r\n\r\n%b\r\n"], ids=len
)
def test_a_motion_jpeg_dump_gives_every_frame(tmp_path, form):
    (path := tmp_path / "a.jpg").write_bytes(whole := b"".join(form % jpeg for jpeg in JPEGS))
    assert difference(frames_of(path), GREY).mean() < 2
    assert difference(frames_of(replayed(path, tmp_path / "b.mjpeg")), GREY).mean() < 2
    (joined := tmp_path / "joined.mjpeg").write_bytes(whole[300:])
    assert difference(frames_of(joined), GREY[1:]).mean() < 2
    for length in (whole.index(JPEGS[1]) + 30, whole.index(JPEGS[7]) + 900):
        path.write_bytes(whole[:length])
        assert_fails(path)


@pytest.mark.parametrize("kept", [slice(-2), slice(900), slice(20, None)], ids=["no end marker", "no end", "no start"])
def test_a_broken_frame_in_a_dump_costs_no_frame_unnoticed(tmp_path, kept):
    (path := tmp_path / "a.mjpeg").write_bytes(b"".join([JPEGS[0], JPEGS[1][kept], *JPEGS[2:]]))
    assert_fails(path)


def test_a_still_with_other_pictures_behind_it_is_one_frame(tmp_path):
    first, second = map(Image.fromarray, GREY[:2])
    first.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[second])
    (tmp_path / "b.jpg").write_bytes(JPEGS[0] + cv2.imencode(".jpg", GREY[0, ::2, ::2])[1].tobytes())
    assert [len(frames_of(tmp_path / name)) for name in ("a.jpg", "b.jpg")] == [1, 1]


def test_other_files_end_to_end_are_never_taken_for_their_first(tmp_path):
    (tmp_path / "a.png").write_bytes(b"".join(cv2.imencode(".png", frame)[1] for frame in GREY))
    with (tmp_path / "a.npy").open("wb") as file:
        for frame in GREY:
            np.save(file, frame)
    for name in ("a.png", "a.npy"):
        assert_fails(tmp_path / name, "end to end")


@pytest.mark.parametrize("fps", [24, 45, 50, 60, 143])
def test_a_gif_plays_at_the_speed_of_its_cine(tmp_path, fps):
    dicom(np.resize(GREY, (fps, 48, 64)), FrameTime=f"{1000 / fps:.4f}").save_as(tmp_path / "a.dcm")
    note = note_of(tmp_path / "a.dcm", tmp_path / "b.gif")
    with Image.open(tmp_path / "b.gif") as written:
        delays_ms = [frame.info["duration"] for frame in ImageSequence.Iterator(written)]
    assert min(delays_ms) >= 20
    assert sum(delays_ms) == pytest.approx(1000, abs=30)
    assert f"so {fps - len(delays_ms)} of them" in note if fps > 50 else len(delays_ms) == fps


def test_a_rate_is_never_lost_without_a_word(tmp_path):
    dicom(GREY, FrameTime=0.2).save_as(source := tmp_path / "a.dcm")
    assert "5000 frames a second" in note_of(source, tmp_path / "b.npy")
    with pytest.raises(UnspeckleError, match="milliseconds"):
        replayed(source, tmp_path / "b.mkv")
    for name in ("b.mha", "b.mp4"):
        assert open_recording(replayed(source, tmp_path / name)).fps == pytest.approx(5000)


def test_the_timing_of_imagej_stacks_and_animated_pngs(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY[:5], imagej=True, metadata={"axes": "TYX", "finterval": 0.02})
    first, *rest = map(Image.fromarray, GREY[:5])
    first.save(tmp_path / "a.png", save_all=True, append_images=rest, duration=20)
    for name in ("a.tif", "a.png"):
        assert [each.time_s for each in open_recording(tmp_path / name).pictures()] == pytest.approx(np.arange(5) / 50)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "scale"), [(".png", 1), (".png", 257), (".jpg", 1)])
def test_a_still_is_turned_upright_as_pillow_does(tmp_path, orientation, suffix, scale):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(GREY[0] * np.min_scalar_type(scale).type(scale)).save(path := tmp_path / f"a{suffix}", exif=exif)
    assert np.array_equal(frames_of(path), [ImageOps.exif_transpose(Image.open(path))])


# The signal for an 18% grey card and for white paper, from ITU-R BT.2408.
@pytest.mark.parametrize(("transfer", "name", "card", "paper"), [(18, "HLG", 0.38, 0.75), (16, "PQ", 0.38, 0.58)])
def test_hdr_becomes_ordinary_video_without_clipping(tmp_path, transfer, name, card, paper):
    signals = [0, card, paper, paper + 0.1, paper + 0.2]
    planes = np.full((3, 16, 80), 512, np.uint16)
    planes[0] = np.rint(64 + 876 * np.repeat(signals, 16))
    with av.open(path := tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 30, width=80, height=16, pix_fmt="yuv444p10le")
        frame = av.VideoFrame(80, 16, "yuv444p10le")
        for plane, values in zip(frame.planes, planes, strict=True):
            np.asarray(plane).view(np.uint16).reshape(16, -1)[:, :80] = values
        for each in (stream.codec_context, frame):
            each.color_trc, each.color_primaries, each.colorspace, each.color_range = transfer, 9, 9, 1
        container.mux(stream.encode(frame) + stream.encode())
    assert f"HDR ({name})" in note_of(path, tmp_path / "b.mp4")
    greys = frames_of(tmp_path / "b.mp4")[0][8, 8::16]
    assert greys[:2] == pytest.approx([0, 255 * (26 / 203) ** (1 / 2.4)], abs=3)
    assert 225 < greys[2] < greys[3] < greys[4]


def test_a_batch_fails_what_may_hold_a_scan_and_skips_the_rest(tmp_path):
    (source := tmp_path / "in").mkdir()
    (study := tmp_path / "study").mkdir()
    dicom(GREY).save_as(study / "IM1")
    for kind in ("zip", "tar", "gztar"):
        shutil.make_archive(source / "study", kind, study)
    shutil.copy(source / "study.zip", source / "report.docx")
    np.savez(source / "a.npz", GREY)
    np.save(source / "table.npy", np.arange(9))
    for name in ("a.webp", "a.pgm", "a.jp2"):
        Image.fromarray(GREY[0]).save(source / name)
    scan = (study / "IM1").read_bytes()
    contents = {"a.dcm.gz": gzip.compress(scan), "a.dcm.bz2": bz2.compress(scan), "a.raw": GREY.tobytes()}
    contents |= {"a.mat": b"MATLAB 5.0 MAT-file", "a.h5": b"\x89HDF\r\n\x1a\n", "a.vol": b"KRETZFILE 1.0"}
    contents |= {"a.ts": b"G@\x11\x10\0B\xf0", "IM2": cv2.imencode(".png", GREY[0])[1].tobytes()[:20]}
    contents |= {"notes.csv.gz": gzip.compress(b"a,b\n"), "Info_2CH.cfg": b"ED: 1\n", "viewer.ts": b"let a = 1;\n"}
    for name, content in contents.items():
        (source / name).write_bytes(content)
    with av.open(sound := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        block = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.float32), "fltp", "mono")
        block.sample_rate = 8000
        container.mux(stream.encode(block) + stream.encode())
    (source / "dictation.m4a").write_bytes(sound.getvalue())

    refusal("replay", source, "-o", tmp_path / "out", "--engine", "none")
    entries = json.loads((tmp_path / "out/unspeckle-manifest.json").read_text())["files"]
    skipped = {each["path"] for each in entries if each["outcome"] == "skipped"}
    assert skipped == {"report.docx", "table.npy", "notes.csv.gz", "Info_2CH.cfg", "viewer.ts", "dictation.m4a"}
    reasons = {each["path"]: each["reason"] for each in entries if each["outcome"] == "failed"}
    causes = dict.fromkeys(["study.zip", "study.tar", "study.tar.gz", "a.dcm.gz", "a.dcm.bz2"], "unpack it")
    causes |= {
        "a.npz": ".npz archive",
        "a.mat": "MATLAB",
        "a.h5": "HDF5",
        "a.vol": "Kretz",
        "a.raw": "without a header",
    }
    causes |= {"a.webp": "WebP", "a.pgm": "PGM", "a.jp2": "JPEG 2000", "a.ts": "cut short", "IM2": "cut short"}
    assert reasons.keys() == causes.keys()
    assert all(causes[name] in reason for name, reason in reasons.items())
