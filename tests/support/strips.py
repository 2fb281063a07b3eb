"""Cines of screens with M-mode or a spectrum. They share no drawing code with the strip network's training."""

import cv2
import numpy as np
from screens import outline

from unspeckle.stream.simulation.anatomy import random_tissue
from unspeckle.stream.simulation.probe import Probe
from unspeckle.stream.simulation.scanner import Processing, scan

KINDS = ("m-mode", "flow", "tissue doppler")
# The B-mode picture's and the strip's x, y, width and height, on 800×600.
LAYOUTS = {
    "below": ((270, 45, 280, 200), (40, 300, 720, 260)),
    "touching": ((230, 45, 340, 255), (40, 300, 720, 270)),
    "above": ((220, 310, 360, 270), (40, 50, 720, 220)),
    "beside": ((20, 110, 340, 300), (390, 70, 380, 450)),
    "alone": (None, (50, 70, 700, 470)),
}


def _trace(rng, kind, length, height):
    y, beat = np.arange(height)[:, None] / height, 2 * np.pi * np.arange(length) / rng.uniform(130, 240)
    if kind == "m-mode":
        line = abs(cv2.GaussianBlur(rng.normal(size=(3 * height, 1)), (0, 0), 1.3)[:, 0]) * 330 + 25
        depth = y + 0.05 * np.sin(beat) * np.sin(5 * y) + 0.015 * np.sin(2 * beat + 1) * y
        walls = 1 - 0.9 * (abs(depth - 0.5) < 0.12) - 0.85 * (abs(depth - 0.2) < 0.04)
        fading = 1 + cv2.GaussianBlur(rng.normal(size=(height, length)), (0, 0), 3, sigmaY=1)
        return np.interp(height * (depth + 1), np.arange(3 * height), line) * walls * fading
    power = cv2.GaussianBlur(rng.exponential(size=(height, length)), (0, 0), 0.8, sigmaY=1.2)
    if kind == "flow":
        return 140 * power * (0.05 + ((y < 0.8) & (y > 0.7 - 0.55 * np.maximum(np.sin(beat), 0) ** 3)))
    return 190 * power * (0.03 + np.exp(-(((y - 0.5 - 0.2 * np.sin(beat) - 0.15 * np.sin(3 * beat)) / 0.06) ** 2)))


def strip_cine(seed, kind, layout, *, scrolls=False, frames=1, scans=()):
    """The frames, and where the tissue and the strip are."""
    rng, (view, (x, y, width, height)) = np.random.default_rng(seed), LAYOUTS[layout]
    screen, tissue, strip = np.zeros((600, 800), np.uint8), *np.zeros((2, 600, 800), bool)
    strip[y : y + height, x : x + width] = True
    if view:
        left, top, w, h = view
        tissue[top : top + h, left : left + w] = inside = outline(rng.choice(["phased", "convex", "linear"]), w, h)
        if scans:
            picture = cv2.resize(scans[rng.integers(len(scans))], (w, h), interpolation=cv2.INTER_AREA)
        else:
            picture = scan(rng, random_tissue(rng, h, w), Probe(1, 2), Processing(level=0.45)).speckled
        screen[tissue] = picture[inside]
    cv2.putText(screen, "Adult Echo  S5-1  MI 1.3  75 mm/s", (10, 24), 0, 0.55, 255)
    trace, cine = np.uint8(_trace(rng, kind, 2 * width + 12 * frames, height).clip(0, 255)), []
    for now in range(width + 200, width + 200 + 12 * frames, 12):
        shown = trace[:, now - width : now] if scrolls else np.roll(trace[:, now - width : now], now, 1)
        cine.append(frame := screen.copy())
        frame[strip] = shown.ravel()
        if not scrolls:
            frame[y : y + height, x + now % width : min(x + now % width + 12, x + width)] = 0
        cv2.drawMarker(frame, (x + width // 2, y + height // 2), 255, markerSize=12)
    return cine, tissue & (screen > 8), strip


def score_strips(despeckle, cines):
    """How many cines had a pixel of their strip changed in any frame, and the share of tissue that was filtered."""
    spoilt, shares = 0, []
    for frames, tissue, strip in cines:
        cine, changed = despeckle.cine(), False
        for frame in frames:
            changed |= bool((cine.step(frame).pixels != frame)[strip].any())
            if tissue.any():
                shares.append((cine.last.mask.on_frame(frame) > 0)[tissue].mean() if cine.last.mask else 0)
        spoilt += changed
    return spoilt, np.mean(shares or [1])
