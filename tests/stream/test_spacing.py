"""The pixel size is right wherever it is given, and unknown wherever it might be wrong."""

import struct

import numpy as np
import pydicom.examples
import pytest
from pydicom import Dataset
from samples import dicom, speckled

from unspeckle import Publisher, UnspeckleError
from unspeckle.engines.masks.regions import Box
from unspeckle.stream.files import open_recording, write_recording
from unspeckle.stream.files.contract import Origin
from unspeckle.stream.files.recorder import Recorder
from unspeckle.stream.frame import Facts, Frame, IgtlEnvelope, Tally
from unspeckle.stream.igtl.image import pixel_size
from unspeckle.stream.spacing import Panel, PixelSize, Spacing

FRAME = speckled(96, 128)
LEFT, RIGHT, BELOW, WHOLE = Box(0, 0, 64, 60), Box(64, 0, 64, 60), Box(0, 60, 128, 36), Box(0, 0, 128, 96)
INSET = Box(10, 10, 20, 20)


def region(box, across_cm=0.02, down_cm=0.02, form=1, units=(3, 3)):
    item = Dataset()
    item.RegionSpatialFormat = form
    item.RegionLocationMinX0, item.RegionLocationMinY0 = box.x, box.y
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = box.x + box.width - 1, box.y + box.height - 1
    item.PhysicalUnitsXDirection, item.PhysicalUnitsYDirection = units
    item.PhysicalDeltaX, item.PhysicalDeltaY = across_cm, down_cm
    return item


def spacing_in(path):
    return next(open_recording(path).pictures()).spacing


@pytest.fixture
def scan(tmp_path):
    def save(*regions, **tags):
        path = tmp_path / "scan.dcm"
        dicom([FRAME], SequenceOfUltrasoundRegions=list(regions), **tags).save_as(path, enforce_file_format=True)
        return path

    return save


FINE, COARSE = PixelSize(0.1, 0.1), PixelSize(0.2, 0.2)


@pytest.mark.parametrize(
    ("regions", "shared", "panels"),
    [
        ([region(LEFT, 0.02, -0.01)], (0.2, 0.1), [Panel(LEFT, (0.2, 0.1))]),
        ([region(LEFT), region(RIGHT)], COARSE, [Panel(LEFT, COARSE), Panel(RIGHT, COARSE)]),
        ([region(LEFT), region(RIGHT, 0.01, 0.01)], None, [Panel(LEFT, COARSE), Panel(RIGHT, FINE)]),
        ([region(INSET), region(LEFT)], COARSE, [Panel(LEFT, COARSE)]),  # a colour box
        ([region(LEFT), region(INSET, 0.01, 0.01)], None, [Panel(INSET, FINE), Panel(LEFT, COARSE)]),  # a zoom
        (
            [region(WHOLE), region(BELOW, form=2, units=(4, 3))],
            COARSE,
            [Panel(BELOW, None, True), Panel(WHOLE, COARSE)],
        ),
        ([region(LEFT, units=(0, 0))], None, [Panel(LEFT)]),
        ([region(LEFT, 0.0, 0.0)], None, [Panel(LEFT)]),
        ([region(LEFT, np.nan)], None, [Panel(LEFT)]),
    ],
)
def test_dicom_regions_give_panels(scan, regions, shared, panels):
    spacing = spacing_in(scan(*regions))
    assert spacing.pixel_mm == shared
    assert spacing.covering(128, 96) == [*panels, Panel(WHOLE)]


def test_pixel_spacing_counts_only_without_a_region_s_size(scan):
    assert spacing_in(scan(PixelSpacing=[0.1, 0.3])).covering(128, 96) == [Panel(WHOLE, (0.3, 0.1))]
    assert spacing_in(scan(region(LEFT), PixelSpacing=[0.1, 0.3])).pixel_mm == COARSE
    assert spacing_in(scan(PixelSpacing=[1, 1])) == Spacing()


def test_a_cine_that_was_shrunk_under_its_regions_has_no_size():
    assert spacing_in(pydicom.examples.get_path("ybr_color")) == Spacing()


def test_a_real_region_may_end_one_pixel_outside(data):
    assert spacing_in(data / "dicom/OBXXXX1A_expb.dcm").pixel_mm == pytest.approx((0.2623, 0.2623), abs=1e-4)


@pytest.mark.parametrize("suffix", [".mha", ".nrrd"])
@pytest.mark.parametrize(
    ("regions", "tags", "size"),
    [([region(LEFT, 0.02, 0.01)], {}, (0.2, 0.1)), ([], {"PixelAspectRatio": [3, 4]}, None)],
)
def test_a_sequence_file_keeps_the_size_and_invents_none(scan, tmp_path, suffix, regions, tags, size):
    source = open_recording(scan(*regions, **tags))
    write_recording(tmp_path / f"out{suffix}", suffix, source.pictures(), Origin(source))
    assert spacing_in(tmp_path / f"out{suffix}") == Spacing(size)


@pytest.mark.parametrize(
    ("across", "down", "size"),
    [
        ((0, 0.12, 0.16), (0.1, 0, 0), (0.2, 0.1)),
        ((0.6, 0.8, 0), (0.8, -0.6, 0), None),  # what Plus sends before it is calibrated
        ((0.2, 0, 0), (0.1, 0.1, 0), None),
        ((np.inf, 0, 0), (0, np.nan, 0), None),
        ((0, 0, 0), (0, 0, 0), None),
    ],
)
def test_openigtlink_s_matrix_gives_the_size(across, down, size):
    matrix = struct.pack(">12f", *across, *down, 0, 0, 1, 5, 6, 7)
    assert pixel_size(IgtlEnvelope(b"", bytes(8), 1, matrix)) == size


@pytest.mark.parametrize("name", ["out.mkv", "out.mp4"])
def test_a_recording_has_each_frame_s_size_and_time(tmp_path, name):
    given = [
        (Spacing(COARSE), 1011.375),
        (Spacing(), None),
        (Spacing.of_panels([Panel(LEFT, FINE), Panel(BELOW, is_strip=True)]), 1e-7),
        (Spacing(FINE), 1798000000.123456),
    ]
    recorder = Recorder(tmp_path / name)
    for index, (spacing, time_s) in enumerate(given):
        facts = Facts(Tally(1, index + 1), 0, source_time_s=time_s, spacing=spacing, elapsed_ns=(7 + index) * 10**8)
        recorder.add(Frame(FRAME, facts))
    recorder.close()

    def read():
        return [(each.spacing, each.source_time_s) for each in open_recording(tmp_path / name).pictures()]

    assert read() == given
    table = tmp_path / f"{name}.frames.csv"
    whole = table.read_bytes()
    unknown = (Spacing(), None)
    table.write_bytes(whole[:-4])  # in the middle of the last size
    assert read() == [*given[:3], unknown]
    lines = whole.splitlines(keepends=True)
    table.write_bytes(b"".join([lines[0], *lines[2:]]))  # so that no row is beside its frame
    assert read() == [unknown] * 4

    table.write_bytes(whole)  # and another video takes the name
    np.save(other := tmp_path / "other.npy", FRAME)
    source = open_recording(tmp_path / name)
    write_recording(tmp_path / name, source.suffix, iter(list(source.pictures())), Origin(open_recording(other)))
    assert read() == [unknown] * 4


@pytest.mark.parametrize(
    ("given_s", "written_s"),
    [([1011.375, 1011.5, 1012], [1011.375, 1011.5, 1012]), ([5, None, 6], [0, 0.1, 0.2]), ([5, 6, 1], [0, 0.1, 0.2])],
)
def test_a_sequence_made_from_a_recording_has_the_scanner_s_time_if_that_is_whole(tmp_path, given_s, written_s):
    recorder = Recorder(tmp_path / "raw.mkv")
    for index, time_s in enumerate(given_s):
        recorder.add(Frame(FRAME, Facts(Tally(1, index + 1), index * 10**8, source_time_s=time_s)))
    recorder.close()
    source = open_recording(tmp_path / "raw.mkv")
    write_recording(tmp_path / "out.mha", ".mha", source.pictures(), Origin(source))
    assert [each.source_time_s for each in open_recording(tmp_path / "out.mha").pictures()] == written_s


@pytest.mark.parametrize("pixel_mm", [0, -1, 200, np.nan, "fine", (0.1, 0.2, 0.3), (0.001, 1)])
def test_a_publisher_refuses_a_senseless_size(pixel_mm):
    with Publisher("tcp://127.0.0.1:*") as publisher, pytest.raises(UnspeckleError, match="pixel_mm must be"):
        publisher.send(FRAME, pixel_mm=pixel_mm)
