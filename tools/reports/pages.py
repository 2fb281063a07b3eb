"""Renders a report as one file that needs no other."""

import base64
from pathlib import Path

import cv2
import jinja2
import numpy as np

from ...engines.arrays import Pixels

RESIDUAL_GAIN = 3


def picture(image: Pixels) -> str:
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", image)[1].data).decode()


def residual(given: Pixels, result: Pixels) -> str:
    """What was removed, around mid-grey. Anatomy that shows here was harmed."""
    return picture((128 + RESIDUAL_GAIN * (given.astype(np.int16) - result)).clip(0, 255).astype(np.uint8))


def render(template: str, **values: object) -> bytes:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    return environment.get_template(template).render(picture=picture, residual=residual, **values).encode()
