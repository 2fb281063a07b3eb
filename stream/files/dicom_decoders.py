"""Decodes one frame of a DICOM file to its stored values, with no change of colour space."""

from contextlib import suppress
from typing import Any

import cv2
import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder

from ...engines.pixels.arrays import Pixels
from . import jpeg_ls
from .jpeg import J2K_START


def decoded(data: bytes, syntax: uid.UID, options: dict[str, Any]) -> Pixels:
    """`options` describe the frame, as pydicom's decoders take them."""
    if (usual := _decoded_if_usual(data, syntax, options)) is not None:
        return usual
    source = encapsulate([data]) if syntax.is_encapsulated else data
    plugin = jpeg_ls.PLUGIN if syntax in uid.JPEGLSTransferSyntaxes else ""
    pixels, _ = get_decoder(syntax).as_array(source, raw=True, decoding_plugin=plugin, **options)
    if pixels.dtype == np.uint8 and pixels.ndim == 3 and not pixels.flags.c_contiguous:
        return np.asarray(cv2.merge(list(np.moveaxis(pixels, 2, 0))))  # NumPy interleaves planes far more slowly
    return pixels


def _decoded_if_usual(data: bytes, syntax: uid.UID, options: dict[str, Any]) -> Pixels | None:
    """8-bit JPEG and JPEG 2000, as scanners write them.

    pydicom's decoders take every rare form too, but they hold the GIL, and so stop the engine for as long as they work.
    """
    if (options["bits_allocated"], options.get("bits_stored"), options.get("pixel_representation")) != (8, 8, 0):
        return None
    is_colour = options["samples_per_pixel"] == 3
    pixels = None
    with suppress(RuntimeError, ValueError):  # imagecodecs's errors
        if syntax in uid.JPEGTransferSyntaxes:
            space = "RGB" if is_colour else None  # the same in and out, so that nothing is converted
            pixels = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
        elif syntax in uid.JPEG2000TransferSyntaxes and data.startswith(J2K_START):
            pixels = imagecodecs.jpeg2k_decode(data)
    size = (options["rows"], options["columns"])
    if pixels is None or pixels.dtype != np.uint8 or pixels.shape != ((*size, 3) if is_colour else size):
        return None
    return pixels
