"""From a curved array's IQ to the viewer. Run it, then: unspeckle live tcp://127.0.0.1:5555"""

import sys
import time
from collections.abc import Iterator

import cv2
import numpy as np

from unspeckle import Publisher, Sector, b_mode

RADIUS_MM, ANGLE_DEG, DEPTH_MM = 40, 60, 100
SAMPLES, LINES = 512, 192


def pretend_beamformer() -> Iterator[tuple[float, np.ndarray]]:
    """Stands for yours. It gives the time and the IQ, as (depth, line), of tissue with a cyst 20 mm wide in it."""
    radius_mm = RADIUS_MM + np.linspace(0, DEPTH_MM, SAMPLES)[:, None]
    angle = np.radians(np.linspace(-ANGLE_DEG / 2, ANGLE_DEG / 2, LINES))
    random = np.random.default_rng()
    start = time.monotonic()
    while True:
        time.sleep(1 / 30)
        time_s = time.monotonic() - start
        from_cyst_mm = np.hypot(radius_mm * np.sin(angle) - 15 * np.sin(time_s), radius_mm * np.cos(angle) - 90)
        strength = np.where(from_cyst_mm < 10, 10, 200)
        in_phase, quadrature = (
            cv2.GaussianBlur(strength * random.normal(size=strength.shape), (0, 0), 1) for _ in "IQ"
        )
        yield time_s, in_phase + 1j * quadrature


sector = Sector(RADIUS_MM, ANGLE_DEG, DEPTH_MM, pixel_mm=0.25)
with Publisher(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555") as scanner:
    for time_s, iq in pretend_beamformer():
        picture = sector(b_mode(iq, dynamic_range_db=60, white=2000))  # a fixed white, so that the gain stands still
        scanner.send(picture, time_s, pixel_mm=sector.pixel_mm)
