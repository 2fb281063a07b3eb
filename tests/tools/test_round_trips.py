import re

import av
import imagecodecs
import pytest
from running import succeed

from unspeckle import UnspeckleError
from unspeckle.stream.files.kinds import WRITERS
from unspeckle.tools import round_trips


def test_doctor_tries_every_kind_of_file():
    passed = " ".join(line for line in succeed("doctor").splitlines() if line.startswith("ok"))
    expected = {*WRITERS, "H.265", "jpeg-ls", "jpeg-2000", "rle"} - {".dcm"}
    assert expected <= set(re.split("[ ,]+", passed))


def test_a_library_whose_interface_has_changed_is_found_out(monkeypatch):
    real_open = av.open
    monkeypatch.setattr(av, "open", lambda file, mode="r", format=None: real_open(file, mode, format))
    with pytest.raises(UnspeckleError, match=r"^\.mp4, .*Motion JPEG: TypeError: .*container_options.*pip install"):
        round_trips.check_video()


def test_a_codec_that_gives_a_wrong_picture_is_found_out(monkeypatch):
    real_decode = imagecodecs.jpegls_decode
    monkeypatch.setattr(imagecodecs, "jpegls_decode", lambda data: real_decode(data)[::-1])
    with pytest.raises(UnspeckleError, match=r"^jpeg-ls: ValueError: the picture comes back \d+ grey levels off"):
        round_trips.check_dicom()
