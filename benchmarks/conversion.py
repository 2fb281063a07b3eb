"""Whether raw echoes are better filtered before or after scan conversion, and what that conversion costs."""

from functools import partial
from timeit import repeat

import cv2
import numpy as np
from footage import real
from scipy import ndimage

from unspeckle import Despeckler, Sector, b_mode
from unspeckle.calibration.evaluation.metrics import texture
from unspeckle.calibration.evaluation.patches import even_patches

WIRE_OVER_TISSUE, SIX_DB = 80, 25.5  # in grey levels, over 60 dB
REACH_PX = 24
# The file states no geometry, so this is a usual one for its kind of probe.
BK_SECTOR = Sector(radius_mm=12, angle_deg=137.5, depth_mm=100, pixel_mm=0.16)


def wires(picture):
    smooth = cv2.blur(picture, (3, 3)).astype(int)
    is_peak = smooth == ndimage.maximum_filter(smooth, REACH_PX)
    found = np.argwhere(is_peak & (smooth - cv2.medianBlur(picture, 2 * REACH_PX + 1) > WIRE_OVER_TISSUE))
    inner = ndimage.minimum_filter(cv2.blur(picture, (9, 9)), 2 * REACH_PX, mode="constant") > 0
    return [tuple(each) for each in found if inner[tuple(each)]]


def width_and_peak(picture, wire):
    """The root of its area within 6 dB of its peak."""
    around = picture[tuple(slice(at - REACH_PX // 2, at + REACH_PX // 2) for at in wire)]
    parts = ndimage.label(around > around.max() - SIX_DB)[0]
    return np.sqrt(np.sum(parts == parts.flat[around.argmax()])), int(around.max())


def order():
    yield "Echoes", "Wires", "Filtered", "Wires' width", "Their peak, dB", "Speckle left"
    despeckle, enlarged = Despeckler(region="all"), partial(cv2.resize, dsize=(640, 640))
    for name, echoes, convert in (
        ("PICMUS wires, 256×256 shown at 640×640", np.load(real("raw/picmus-wires-envelope.npy")), enlarged),
        ("BK phantom, 1740×358 shown as a sector", np.load(real("raw/bk-phantom-iq.npz"))["iq"], BK_SECTOR),
    ):
        given = convert(frame := b_mode(echoes))
        places, patches = wires(given), even_patches(given)
        plain = np.array([width_and_peak(given, wire) for wire in places])
        for when, result in (("Before", convert(despeckle(frame))), ("After", despeckle(given))):
            widths, peaks = np.array([width_and_peak(result, wire) for wire in places]).T
            left = np.mean([texture(np.float32(result[at])) / texture(np.float32(given[at])) for at in patches])
            wider, lost_db = np.median(widths / plain[:, 0]) - 1, np.median(peaks - plain[:, 1]) * 6 / SIX_DB
            yield name, len(places), when, f"{wider:+.0%}", f"{lost_db:+.1f}", f"{left:.2f}"


def speed():
    yield "Echoes", "Picture", "`b_mode`, ms", "`Sector`, ms"
    iq = np.load(real("raw/bk-phantom-iq.npz"))["iq"]
    frame = b_mode(iq)
    times_ms = [
        1000 * min(repeat(call, number=1, repeat=50)) for call in (partial(b_mode, iq), partial(BK_SECTOR, frame))
    ]
    yield "{}×{} IQ".format(*iq.shape), "{1}×{0}".format(*BK_SECTOR.shape), *(f"{each:.1f}" for each in times_ms)
