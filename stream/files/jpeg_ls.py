"""JPEG-LS for DICOM, through the CharLS library in imagecodecs.

pydicom's own choices do not serve: pyjpegls has no wheel for Python 3.14, and pylibjpeg only decodes, takes four times
as long, and fills in damaged data without a word.
"""

from contextlib import suppress

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

from ...engines.pixels.arrays import Pixels
from .jpeg import ways_to_unpad

PLUGIN = "unspeckle"  # the name under which pydicom knows `decode_frame`
_START_OF_FRAME = b"\xff\xd8\xff\xf7"
_HEADER_BYTES = 1024


def encode_frame(pixels: Pixels) -> bytes:
    """Losslessly, with colour interleaved, and at the precision of the array's type."""
    room = 2 * pixels.nbytes + _HEADER_BYTES  # noise grows by more than imagecodecs expects
    data = bytes(imagecodecs.jpegls_encode(np.ascontiguousarray(pixels), out=room))
    return data[data.index(_START_OF_FRAME) :]  # without the SPIFF file header that some versions put first


def decode_frame(data: bytes, runner: DecodeRunner) -> bytes:
    """A decoder as pydicom calls it."""
    pixels = _decode_padded(data)
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return pixels.tobytes()


def _decode_padded(data: bytes) -> Pixels:
    *earlier, last = data, *ways_to_unpad(data)
    for form in earlier:
        with suppress(imagecodecs.JpeglsError):
            return np.asarray(imagecodecs.jpegls_decode(form))
    return np.asarray(imagecodecs.jpegls_decode(last))


def is_available(syntax: str) -> bool:
    """pydicom asks this of each decoder's module."""
    return True


for _syntax in uid.JPEGLSTransferSyntaxes:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, decode_frame.__name__))
