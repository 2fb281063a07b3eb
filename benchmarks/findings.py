"""How much the memory hides of findings that appear in a single frame of a real clip."""

import cv2
import numpy as np
from footage import real
from samples import frames_of

from unspeckle import Despeckler
from unspeckle.engines.pixels.luma import luma_of

CLIPS = (
    "moving/heart-a3c-echotracker.mp4",
    "moving/heart-tee-mitral.mp4",
    "moving/glove-phantom-convex.mp4",
    "cines/liver-sweep.mp4",
    "cines/clarius-ocular-short.mp4",
    "cines/Reg_pat1Image_133232.mpeg",
)
MOMENTS, PAST_FRAMES = 4, 10
TILE_PX = 48
FINDINGS = ((12, -40), (8, -55), (8, 50), (5, 55))  # the width in pixels, and the contrast in grey levels


def _finding(width_px, contrast):
    disc = np.hypot(*(np.indices((TILE_PX, TILE_PX)) - TILE_PX // 2)) <= width_px / 2
    return cv2.GaussianBlur(np.float64(contrast * disc), (0, 0), 1)


def _tiles_with_room(frame, tissue, finding):
    """Those that are tissue all over, and in which the finding is not clipped at black or white."""
    for top in range(0, frame.shape[0] - TILE_PX, TILE_PX):
        for left in range(0, frame.shape[1] - TILE_PX, TILE_PX):
            tile = np.s_[top : top + TILE_PX, left : left + TILE_PX]
            marked = frame[tile] + finding
            if tissue[tile].all() and marked.min() > -1 and marked.max() < 256:
                yield tile


def _shares_hidden(despeckle, frames):
    """Each is what the last frame lacks of a finding in the cine, against the same frame as a still."""
    *past, last = frames
    tissue = despeckle.tissue(last)
    for finding in (_finding(*each) for each in FINDINGS):
        tiles, marked = list(_tiles_with_room(last, tissue, finding)), last.copy()
        for tile in tiles:
            marked[tile] = np.rint(last[tile] + finding).clip(0, 255)
        *_, with_past = despeckle.video([*past, marked])
        lacking = despeckle(marked) - np.float64(with_past)
        yield from ((lacking[tile] * finding).sum() / (finding * finding).sum() for tile in tiles)


def hidden():
    yield "Engine", "Strength", "Findings", "Hidden by over 10%", "By over 30%", "The most"
    excerpts = []
    for name in CLIPS:
        frames = [luma_of(frame) for frame in frames_of(real(name))]
        starts = np.linspace(0, len(frames) - PAST_FRAMES - 1, MOMENTS).astype(int)
        excerpts += [frames[start : start + PAST_FRAMES + 1] for start in starts]
    for despeckle in (Despeckler(), Despeckler(strength=1), Despeckler("prssd-large", strength=1)):
        shares = np.array([share for frames in excerpts for share in _shares_hidden(despeckle, frames)])
        counts = (np.count_nonzero(shares > limit) for limit in (0.1, 0.3))
        yield f"`{despeckle.engine}`", f"{despeckle.strength:g}", len(shares), *counts, f"{shares.max():.0%}"
