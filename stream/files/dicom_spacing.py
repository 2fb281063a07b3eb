"""The size of a DICOM scan's pixels, from its ultrasound regions (PS3.3 C.8.5.5)."""

from collections.abc import Sequence

from pydicom import Dataset

from ...engines.masks.regions import DeclaredRegion
from ..spacing import Panel, PixelSize, Spacing, stated_size

_CENTIMETRES = 3  # Physical Units
_OVERHANG_PX = 2  # scanners often count a region's last row and column from 1


def spacing_of(
    regions: Sequence[tuple[DeclaredRegion, Dataset]], pixel_spacing_mm: Sequence[float], width: int, height: int
) -> Spacing:
    """`pixel_spacing_mm` is the element of that name: down, then across. It counts only where no region has a size."""
    panels = [
        Panel(region.box, _size_in(item) if region.is_tissue else None, is_strip=not region.is_tissue)
        for region, item in regions
        if region.box.width > 0 and region.box.height > 0
    ]
    if any(_overhangs(panel, width, height) for panel in panels):
        # The picture was resized after its regions were written, so their sizes would give wrong distances.
        return Spacing.of_panels(panel for panel in panels if panel.is_strip)
    if any(panel.pixel_mm for panel in panels) or len(pixel_spacing_mm) != 2:
        return Spacing.of_panels(panels)
    size = stated_size(pixel_spacing_mm[1], pixel_spacing_mm[0])
    if not panels:
        return Spacing(size)
    return Spacing.of_panels(panel if panel.is_strip else Panel(panel.box, size) for panel in panels)


def _size_in(item: Dataset) -> PixelSize | None:
    units = [item.get(f"PhysicalUnits{axis}Direction") for axis in "XY"]
    steps_cm = [item.get(f"PhysicalDelta{axis}") for axis in "XY"]
    if units != [_CENTIMETRES, _CENTIMETRES] or not all(isinstance(step, float) for step in steps_cm):
        return None
    size = PixelSize(*(10 * abs(step) for step in steps_cm))  # a flipped picture has a negative step
    return size if size.is_possible else None


def _overhangs(panel: Panel, width: int, height: int) -> bool:
    return panel.box != panel.box.within(width + _OVERHANG_PX, height + _OVERHANG_PX)
