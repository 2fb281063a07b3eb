"""What grabbers, exports and codecs do to a picture. Each function takes and gives 8-bit grey or RGB."""

from fractions import Fraction

import av
import cv2
import numpy as np
from numpy.random import Generator

from ....engines.pixels.arrays import Pixels
from ....stream.simulation.fields import log_uniform

_BAYER = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]]) / 16


def resized(rng: Generator, image: Pixels, width: int, height: int) -> Pixels:
    ways = [cv2.INTER_LINEAR, cv2.INTER_CUBIC]
    if width < image.shape[1]:
        ways += [cv2.INTER_AREA] * 3
    return cv2.resize(image, (width, height), interpolation=int(rng.choice(ways)))


def stored(rng: Generator, image: Pixels) -> Pixels:
    """As it is about half of the time."""
    if rng.random() < 0.1:  # video levels, or another gamma
        levels = rng.choice([0, 16]) + rng.uniform(200, 255) * np.linspace(0, 1, 256) ** log_uniform(rng, 0.7, 1.4)
        image = cv2.LUT(image, levels.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.05:
        image = _with_analogue_noise(rng, image)
    if rng.random() < 0.17:
        image = _with_few_greys(rng, image)
    codec = rng.random()
    if codec < 0.25:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 96))])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED))
    if codec < 0.33:
        return _through_h264(image, int(rng.integers(20, 38)))
    return image


def _per_pixel(plane: Pixels, image: Pixels) -> Pixels:
    return cv2.merge([plane] * 3) if image.ndim == 3 else plane


def _with_analogue_noise(rng: Generator, image: Pixels) -> Pixels:
    noise = rng.integers(0, rng.integers(2, 7), image.shape[:2], np.uint8)
    return cv2.add(cv2.blur(image, (int(rng.integers(1, 4)), 1)), _per_pixel(noise, image))


def _with_few_greys(rng: Generator, image: Pixels) -> Pixels:
    step = int(rng.choice([4, 8, 8, 16]))
    if rng.random() < 0.3:
        height, width = image.shape[:2]
        dither = np.tile((step * _BAYER).astype(np.uint8), (height // 4 + 1, width // 4 + 1))[:height, :width]
        if rng.random() < 0.5:
            dither = rng.integers(0, step, (height, width), np.uint8)
        image = cv2.add(image, _per_pixel(dither, image))
    return np.asarray(image & np.uint8(256 - step))


def _through_h264(image: Pixels, quantiser: int) -> Pixels:
    height, width = image.shape[:2]
    even: Pixels = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    pixel_format = "rgb24" if image.ndim == 3 else "gray"
    encoder = av.CodecContext.create("libx264", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = even.shape[:2]
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, 30)
    encoder.thread_count = 1
    encoder.options = {"preset": "superfast", "qp": str(quantiser)}
    packets = [*encoder.encode(av.VideoFrame.from_ndarray(even, pixel_format)), *encoder.encode(None)]
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    (frame,) = (frame for packet in (*packets, None) for frame in decoder.decode(packet))
    return np.ascontiguousarray(frame.to_ndarray(format=pixel_format)[:height, :width])
