"""Notices a panel that comes over smooth tissue, whose own runs of one grey are too many to count it by."""

from dataclasses import replace

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .area import CELL, as_pixels
from .layout import Area

_REACH = np.ones((17, 11), np.uint8)  # cells around an edge that may be of its panel


def with_panels_spared(area: Area, frame: Pixels, bits: int) -> Area:
    """The same area, unless the frame has a panel's edge on its smooth part."""
    from .loops import SAMPLE_ACROSS, SAMPLE_DOWN, panel_edges

    if area.smooth_cells is None or area.solid is None:
        return area
    grey = frame if frame.ndim == 2 else frame[..., 1]  # green is most of the luma
    edges = np.zeros_like(area.smooth_cells)
    panel_edges(eight_bit(grey[::SAMPLE_DOWN, ::SAMPLE_ACROSS], bits), area.smooth_cells, CELL, edges)
    if not edges.any():
        return area
    near: Pixels = cv2.dilate(edges, _REACH) & area.smooth_cells
    solid = area.solid & ~as_pixels(near > 0, area.box)
    return replace(area, solid=solid, smooth_cells=area.smooth_cells & ~near)
