"""How large a frame's pixels are, and where on the frame that holds."""

import math
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ..engines.errors import UnspeckleError
from ..engines.masks.regions import Box

SMALLEST_MM = 0.0001
LARGEST_MM = 10.0
MOST_PANELS = 32
_SAME_WITHIN = 0.002  # as a share. A tracked probe's matrix is rounded anew for each pose.

Millimetres = Annotated[float, msgspec.Meta(ge=SMALLEST_MM, le=LARGEST_MM)]


class PixelSize(NamedTuple):
    """In millimetres."""

    across: Millimetres
    down: Millimetres

    @property
    def is_possible(self) -> bool:
        return all(SMALLEST_MM <= side <= LARGEST_MM for side in self) and 0.01 <= self.across / self.down <= 100

    def is_close_to(self, other: "PixelSize | None") -> bool:
        return other is not None and bool(np.allclose(self, other, rtol=_SAME_WITHIN, atol=0))


class Panel(msgspec.Struct, frozen=True):
    """A part of the screen with axes of its own, as a DICOM region is."""

    box: Box
    pixel_mm: PixelSize | None = None
    is_strip: bool = False  # M-mode or a spectrum: one axis is time, so it has no distances


class Spacing(msgspec.Struct, frozen=True):
    """Without panels, `pixel_mm` holds on the whole frame. With them, it is the size that all B-mode panels share.

    A point belongs to the first panel that holds it. A distance is known only between two points of the same panel.
    """

    pixel_mm: PixelSize | None = None
    panels: Annotated[tuple[Panel, ...], msgspec.Meta(max_length=MOST_PANELS)] = ()

    @classmethod
    def of_panels(cls, declared: Iterable[Panel]) -> "Spacing":
        """Puts strips first, and an inset before the picture that it lies on."""
        kept: list[Panel] = []
        for panel in sorted(declared, key=lambda each: -each.box.area):
            if not any(_is_part_of(panel, larger) for larger in kept):
                kept.append(panel)
        sizes = [panel.pixel_mm for panel in kept if not panel.is_strip]
        first = sizes[0] if sizes else None
        shared = first if first and all(map(first.is_close_to, sizes)) else None
        return cls(shared, tuple(sorted(kept, key=lambda each: (not each.is_strip, each.box.area))))

    def covering(self, width: int, height: int) -> list[Panel]:
        """The panels, and then one for the rest of the frame, so that every point has one."""
        rest = Panel(Box(0, 0, width, height), None if self.panels else self.pixel_mm)
        return [*self.panels, rest]


UNKNOWN_SPACING = Spacing()


def _is_part_of(panel: Panel, larger: Panel) -> bool:
    """As a colour Doppler box is of its B-mode picture: it lies on it, at the same size."""
    if panel.is_strip or larger.is_strip:
        return False
    x = panel.box.x + panel.box.width / 2 - larger.box.x
    y = panel.box.y + panel.box.height / 2 - larger.box.y
    lies_on_it = 0 <= x < larger.box.width and 0 <= y < larger.box.height
    return lies_on_it and (panel.pixel_mm is None or panel.pixel_mm.is_close_to(larger.pixel_mm))


def stated_size(across_mm: float, down_mm: float) -> PixelSize | None:
    """Of a format that must state one. Rows 1 mm apart are what Plus, ITK and we write when the size is unknown."""
    size = PixelSize(float(across_mm), float(down_mm))
    is_placeholder = math.isclose(size.down, 1, rel_tol=_SAME_WITHIN)
    return size if size.is_possible and not is_placeholder else None


def checked_size(pixel_mm: ArrayLike) -> PixelSize:
    """From a user's one number, or two."""
    try:
        size = PixelSize(*np.broadcast_to(np.asarray(pixel_mm, float), 2).tolist())
    except (TypeError, ValueError):
        size = None
    if size is None or not size.is_possible:
        raise UnspeckleError(
            f"pixel_mm must be a pixel's size in millimetres, from {SMALLEST_MM} to {LARGEST_MM:g}, not {pixel_mm!r}; "
            "give one number such as 0.2, or (across, down)"
        )
    return size
