"""Chooses the box on which the engine runs. A new size costs a compile, so sizes change rarely."""

from .regions import Box

STEP = 32
GRID_PX = 8  # a box lies on a grid, so that a move does not reshuffle the picture
# A box shrinks once the area has needed less than this share of it for this long.
ROOMY_SHARE, PATIENCE_FRAMES = 0.6, 60


class Framing:
    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._box: Box | None = None
        self._roomy_frames = 0

    def around(self, needed: Box, frames_since: int = 1) -> Box:
        box = self._box
        left, top = needed.x % GRID_PX, needed.y % GRID_PX
        needed = Box(needed.x - left, needed.y - top, needed.width + left, needed.height + top)
        width, height = self._rounded_up(needed.width, needed.height)
        is_roomy = box is not None and width * height < ROOMY_SHARE * box.area
        self._roomy_frames = self._roomy_frames + frames_since if is_roomy else 0
        if box is not None and self._roomy_frames <= PATIENCE_FRAMES:
            width, height = self._rounded_up(_grown(box.width, needed.width), _grown(box.height, needed.height))
        x = _place(box.x if box else None, width, needed.x, needed.width, self._width)
        y = _place(box.y if box else None, height, needed.y, needed.height, self._height)
        self._box = Box(x, y, width, height)
        return self._box

    def _rounded_up(self, width: int, height: int) -> tuple[int, int]:
        """To whole steps, or to the frame's side if that is within a step."""
        width, height = width + -width % STEP, height + -height % STEP
        return (
            self._width if width > self._width - STEP else width,
            self._height if height > self._height - STEP else height,
        )


def _grown(length: int, needed: int) -> int:
    """A side that must grow gets room to spare."""
    return length if needed <= length else needed + STEP


def _place(before: int | None, length: int, needed_start: int, needed_length: int, side: int) -> int:
    """Where a box of this length starts along one side of the frame: as before if that still does, else centred."""
    if before is not None and before <= needed_start and needed_start + needed_length <= before + length <= side:
        return before
    margin = (length - needed_length) // 2
    centred = needed_start - margin // GRID_PX * GRID_PX
    return min(max(centred, 0), side - length)
