"""Measures a method on a cine: what boils, what lags, and what is kept of targets that move or appear."""

import math
import time
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import blur
from .archive import Place
from .clips import Clip, follow
from .contenders import Contender, Filter
from .metrics import kept_share, seen_share
from .peers import gaussian
from .scoring import Row
from .stills import BLURS_PX, left_by, smoothing_figures

EYE_SCALE_PX = 1.5  # finer change than this looks like noise, and not like boiling
FAINTEST_BOILING = 0.2  # grey levels: a codec's flicker on a frozen picture stays below it
LEAST_SETTLED_SHARE = 0.1  # a target that never shows has no lag


class CineTrial:
    """One clip, as it is and with each kind of target, for any number of methods."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._given = clip.in_box(clip.excerpt.frames)
        levels = clip.target_levels()
        cysts = levels * clip.cysts()
        new_cysts = cysts.copy()
        new_cysts[: -clip.scored] = 0
        self._marked = {
            "riding": clip.with_added(cysts),
            "sudden": clip.with_added(new_cysts),
            "fast": clip.with_added(levels * clip.lines()),
        }
        self._put = {kind: (clip.in_box(each) - self._given)[-clip.scored :] for kind, each in self._marked.items()}
        self._lines_before = (levels * clip.lines(-1))[-clip.scored :]
        self._lines_after = (levels * clip.lines(1))[-clip.scored :]

    @property
    def is_frozen(self) -> bool:
        """Targets could still be made to move in it, but it would pass for a cine that it is not."""
        return float(np.diff(self._given, axis=0)[:, self.clip.where].std()) < FAINTEST_BOILING

    def measure(self, contender: Contender) -> Row:
        clip = self.clip
        whole_results = contender.last_results(clip.excerpt, clip.scored + 1)
        results = clip.in_box(whole_results)
        figures = Row(None, list(smoothing_figures(clip.last, whole_results[-1].astype(np.float32)))).means
        figures["boiling_left"] = self._boiling(results) / self._boiling(self._given)
        times_ms: list[float] = []
        if isinstance(contender, Filter):
            seen = {}
            for kind, marked in self._marked.items():
                with_targets = _timed(contender.through(marked, clip.scored), times_ms)[-clip.scored :]
                seen[kind] = clip.in_box(with_targets) - results[1:]
            figures |= self._kept(seen) | self._trails(seen)
            if clip.last.patches:
                kept_by_blur = float(np.interp(figures["speckle_left"], *self._blurs))
                figures["detail_over_blur"] = figures["detail_kept"] - kept_by_blur
        return Row(Place(clip.excerpt.path, clip.excerpt.numbers[-1]), list(figures.items()), times_ms)

    def _boiling(self, frames: Floats) -> float:
        """The change into each scored frame that the tissue's motion does not explain."""
        clip = self.clip
        changes = (frames[at] - follow(frames[at - 1], clip.origins[at]) for at in range(-clip.scored, 0))
        return float(np.std([blur(change, EYE_SCALE_PX, EYE_SCALE_PX)[clip.where] for change in changes])) or math.nan

    def _kept(self, seen: dict[str, Floats]) -> dict[str, float]:
        kept = {
            "riding_kept": kept_share(self._put["riding"], seen["riding"]),
            "fast_kept": kept_share(self._put["fast"], seen["fast"]),
            "sudden_kept": kept_share(self._put["sudden"][0], seen["sudden"][0]),
        }
        return kept | {"detail_kept": float(np.mean(list(kept.values())))}

    def _trails(self, seen: dict[str, Floats]) -> dict[str, float]:
        # In each frame since the cysts came, they lack a share of what the same cysts show that were always there.
        new, settled = (np.array([*map(seen_share, self._put[kind], seen[kind])]) for kind in ("sudden", "riding"))
        lag_frames = float(np.sum(1 - new / settled)) if settled.min() > LEAST_SETTLED_SHARE else math.nan
        # A blur spreads a line both ways, and a ghost lies only behind it.
        ghost = seen_share(self._lines_before, seen["fast"]) - seen_share(self._lines_after, seen["fast"])
        return {"lag_frames": lag_frames, "ghost": ghost}

    @cached_property
    def _blurs(self) -> tuple[list[float], list[float]]:
        """The speckle that blurs leave and the detail that they keep, from the widest to the narrowest."""
        left, kept = [], []
        for sigma_px in reversed(BLURS_PX):
            left.append(left_by([self.clip.last], partial(gaussian, sigma_px=sigma_px)))
            blurred = partial(blur, sigma_down=sigma_px, sigma_across=sigma_px)
            seen = {kind: np.stack([*map(blurred, put)]) for kind, put in self._put.items()}  # as a blur is linear
            kept.append(self._kept(seen)["detail_kept"])
        return left, kept


def _timed(results: Iterator[Pixels], times_ms: list[float]) -> Pixels:
    frames = []
    start = time.perf_counter()
    for frame in results:
        times_ms.append(1000 * (time.perf_counter() - start))
        frames.append(frame)
        start = time.perf_counter()
    return np.stack(frames)
