"""Draws the masks of all the real screens on one picture, with what is spared in red.

PYTHONPATH=tests/support python benchmarks/contact_sheet.py SHEET.png [FORM]
"""

import sys

import cv2
import numpy as np
from footage import real
from real_screens import real_screens

from unspeckle import Despeckler
from unspeckle.stream.files.contract import as_rgb

COLUMNS, WIDTH, HEIGHT = 7, 400, 320

if __name__ == "__main__":
    path, form = (*sys.argv[1:], "as it came")[:2]
    despeckle, tiles = Despeckler(), []
    for screen in real_screens(real()):
        frame = screen.in_form(form).frame
        shown = as_rgb(frame).copy()
        shown[~despeckle.tissue(frame), 0] |= 96
        tile = cv2.resize(shown, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        tiles.append(cv2.putText(tile, screen.name, (4, 14), 0, 0.4, (255, 255, 0)))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % COLUMNS)
    rows = [np.hstack(tiles[start : start + COLUMNS]) for start in range(0, len(tiles), COLUMNS)]
    cv2.imwrite(path, np.vstack(rows)[..., ::-1])
