"""A tracked Plus sweep is played with its poses, and on its own clock."""

import threading
from itertools import islice

import numpy as np
import pytest
from openigtlink import read_by_pyigtl

from unspeckle.stream.igtl.image import encode_image
from unspeckle.stream.sources import open_source
from unspeckle.stream.sources.contract import Playback, Tracking

POSE = np.array([[0, -1, 0, 10.5], [1, 0, 0, -20], [0, 0, 1, 5], [0, 0, 0, 1]])
HEADER = """ObjectType = Image
NDims = 3
DimSize = 6 4 2
ElementType = MET_UCHAR
ElementSpacing = 0.5 0.25 1
UltrasoundImageOrientation = {orientation}
Seq_Frame0000_Timestamp = 232.5
Seq_Frame0000_ProbeToTrackerTransform = {pose}
Seq_Frame0000_ProbeToTrackerTransformStatus = OK
Seq_Frame0000_StylusToTrackerTransform = {pose}
Seq_Frame0000_StylusToTrackerTransformStatus = INVALID
Seq_Frame0001_Timestamp = 232.75
Seq_Frame0001_ProbeToTrackerTransform = 1 2 3
Seq_Frame0001_StylusToTrackerTransform = {pose}
ElementDataFile = LOCAL
"""


def played(path, count):
    arrivals = open_source(str(path), Playback(fps=1000, loop=True)).captures(threading.Event())
    return [
        read_by_pyigtl(each.message if isinstance(each, Tracking) else encode_image(each.pixels, each.igtl))
        for each in islice(arrivals, count)
    ]


@pytest.mark.parametrize(("orientation", "first_pixel_mm"), [("MFA", (0, 0)), ("UF", (2.5, 0)), ("MN", (0, 0.75))])
def test_each_frame_follows_its_valid_poses(tmp_path, orientation, first_pixel_mm):
    header = HEADER.format(orientation=orientation, pose=" ".join(map(str, POSE.ravel())))
    (tmp_path / "sweep.mha").write_bytes(header.encode() + bytes(48))
    messages = played(tmp_path / "sweep.mha", 6)
    assert [(each.device_name, each.timestamp) for each in messages] == [
        ("ProbeToTracker", 232.5),
        ("unspeckle", 232.5),
        ("StylusToTracker", 232.75),
        ("unspeckle", 232.75),
        ("ProbeToTracker", 233),
        ("unspeckle", 233),
    ]
    assert np.array_equal(messages[0].matrix, POSE)
    corners = messages[1].ijk_to_world_matrix @ np.array([[0, 0, 0, 1], [5, 3, 0, 1]]).T
    assert corners[:2, 0] == pytest.approx(first_pixel_mm)
    assert corners[:2].sum(1) == pytest.approx((2.5, 0.75))


def test_a_real_sweep(data):
    probe, reference, stylus, image = played(data / "cines/BoneUltrasound_L14.igs.mha", 4)
    assert (reference.device_name, stylus.device_name) == ("ReferenceToTracker", "StylusToTracker")
    assert probe.matrix[0] == pytest.approx([0.853646, -0.501315, 0.141319, 257.956])
    assert probe.timestamp == image.timestamp == pytest.approx(232.542071, abs=1e-6)
    assert np.allclose(image.ijk_to_world_matrix, np.eye(4))
