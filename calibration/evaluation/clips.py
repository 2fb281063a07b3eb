"""A few frames of a real cine, with the tissue's motion, and with moving targets put into them."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from ...engines.masks.regions import Box
from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import blur
from .archive import Excerpt
from .cases import Case
from .metrics import fine_texture
from .patches import FEWEST_SPECKLED_PX, even_patches, speckled_tissue

SCORED_FRAMES = 4  # the last ones. The others are their past.
MOTION_SCALE_PX = 10.0  # tissue moves as a whole at this scale, and speckle does not
CONTRAST = 3.0  # in deviations of the fine texture around
CYST_RADIUS_PX, CYST_SPACING_PX = 4, 44
LINE_WIDTH_PX, LINE_SPACING_PX, LINE_SLOPE = 3, 72, -0.25
LINE_STEP_PX = 9  # in each frame, as a valve's leaflet does


def follow(plane: Floats, origins: Floats) -> Floats:
    """Moves a plane of one frame to where its tissue is in the next."""
    return np.asarray(cv2.remap(plane, origins, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))


def _grid(shape: tuple[int, ...]) -> Floats:
    """Each pixel's own x and y."""
    rows, columns = np.mgrid[: shape[0], : shape[1]].astype(np.float32)
    return np.dstack([columns, rows])


def _origins(before: Pixels, now: Pixels) -> Floats:
    """The x and y that each pixel had in the frame before. Our engines find motion in another way than Farnebäck's."""
    flow = cv2.calcOpticalFlowFarneback(now, before, None, 0.5, 3, 21, 3, 7, 1.5, 0)
    return _grid(now.shape) + blur(flow, MOTION_SCALE_PX, MOTION_SCALE_PX)


def _from_nearest(places: Floats, spacing_px: int) -> Floats:
    """The way to the nearest multiple of the spacing."""
    return (places + spacing_px / 2) % spacing_px - spacing_px / 2


def _soft(shape: Pixels) -> Floats:
    return blur(shape.astype(np.float32), 1, 1)


@dataclass(frozen=True)
class Clip:
    """Its planes cover only the `box` around the tissue. Methods still get whole frames."""

    excerpt: Excerpt
    last: Case  # the last frame as a still, for its even tissue
    box: Box
    where: Pixels  # speckled tissue, in all the frames that are scored
    origins: list[Floats]  # for each frame but the first

    @classmethod
    def of(cls, excerpt: Excerpt, tissue: Pixels) -> "Clip | None":
        """None if there is only one frame, or too little tissue."""
        where = np.all([speckled_tissue(frame, tissue) for frame in excerpt.frames[-SCORED_FRAMES:]], 0)
        if len(excerpt.frames) < 2 or np.count_nonzero(where) < FEWEST_SPECKLED_PX:
            return None
        box = Box(*cv2.boundingRect(tissue.astype(np.uint8)))
        frames = [np.ascontiguousarray(frame[box.slices]) for frame in excerpt.frames]
        last = Case(excerpt.frames[-1], None, even_patches(excerpt.frames[-1], tissue), 0, tissue=tissue)
        return cls(excerpt, last, box, where[box.slices], [_origins(*pair) for pair in pairwise(frames)])

    @property
    def scored(self) -> int:
        """How many frames. Each needs one before it."""
        return min(SCORED_FRAMES, len(self.origins))

    def in_box(self, frames: Pixels) -> Floats:
        return frames[(..., *self.box.slices)].astype(np.float32)

    def _places(self) -> Floats:
        """Measured from deep in the tissue, so that even a small clip has a target there."""
        depth = cv2.distanceTransform(np.pad(self.where, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        return _grid(depth.shape) - np.array(cv2.minMaxLoc(depth)[3], np.float32)

    def cysts(self) -> Floats:
        """Dark discs that ride along with the tissue, for each frame."""
        places = [self._places()]
        for origins in self.origins:
            places.append(follow(places[-1], origins))
        distances = (np.linalg.norm(_from_nearest(each, CYST_SPACING_PX), axis=2) for each in places)
        return -np.stack([_soft(each <= CYST_RADIUS_PX) for each in distances])

    def lines(self, frames_ahead: int = 0) -> Floats:
        """Thin bright lines that move through the tissue, for each frame."""
        places = self._places()
        heights = places[..., 1] - LINE_SLOPE * places[..., 0]
        steps = np.arange(-len(self.origins), 1) + frames_ahead
        distances = (abs(_from_nearest(heights - LINE_STEP_PX * step, LINE_SPACING_PX)) for step in steps.tolist())
        return np.stack([_soft(each <= LINE_WIDTH_PX / 2) for each in distances])

    def target_levels(self) -> Floats:
        """How many grey levels a target has at each place. They fade out where there is no speckle."""
        power = np.mean([fine_texture(frame) ** 2 for frame in self.in_box(self.excerpt.frames)], 0)
        return np.asarray(CONTRAST * np.sqrt(blur(power, 12, 12)) * blur(self.where.astype(np.float32), 2, 2))

    def with_added(self, levels: Floats) -> Pixels:
        """Adding grey levels multiplies the echo, so the speckle stays on each target."""
        frames = self.excerpt.frames.copy()
        frames[(..., *self.box.slices)] = np.rint(self.in_box(frames) + levels).clip(0, 255)
        return frames
