"""What an array's numbers stand for, which no array format states: grey levels, or echoes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ...engines.pixels.echoes import compressed, envelope_of
from ...engines.pixels.floats import OVERSHOOT, as_integers, like

Numbers = NDArray[Any]  # one frame as a file stores it, of any numeric type
Frames = Callable[[], Iterable[Numbers]]  # reads them anew with each call

USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_MOST_UNDERSHOOT = 0.1  # of grey levels: the sum of what resampling has left below 0, over the sum above
_BLUR_PIXELS = 15
_MOST_SMOOTH_SHARE = 0.4  # of RF's variance that survives such a blur
_LONGEST_HALF_PERIOD = 16  # of RF, in samples
_CLEAR_SWING = 0.15  # see `_swing`


class UnclearError(UnspeckleError):
    """The numbers are neither. The message speaks of the file as "it"."""


class Meaning(Protocol):
    @property
    def note(self) -> str:
        """For the user, who may know better."""

    def pixels(self, numbers: Numbers) -> tuple[Pixels, int | None]:
        """The frame to filter, and the bits that it uses, if that is sure."""

    def numbers(self, result: Pixels, original: Numbers | None) -> Numbers:
        """A filtered frame as an array file should store it. A comparison has no one original."""


@dataclass(frozen=True)
class WholeLevels:
    """Grey levels that are whole numbers, whatever their type. They are filtered as an 8 or 16 bit picture is."""

    stored: np.dtype[Any]
    filtered: np.dtype[Any]

    @property
    def note(self) -> str:
        return "" if self.stored == self.filtered else "taken as grey levels (an envelope needs --echoes)"

    def pixels(self, numbers: Numbers) -> tuple[Pixels, None]:
        return numbers.astype(self.filtered, copy=False), None

    def numbers(self, result: Pixels, original: Numbers | None) -> Numbers:
        return as_type(result, self.stored)


@dataclass(frozen=True)
class FineLevels:
    """Any other grey levels. They are filtered as the library's floats are, so what is not filtered stays exact."""

    stored: np.dtype[Any]
    white: float

    @property
    def note(self) -> str:
        return f"taken as grey levels from 0 to {self.white:.5g} (an envelope needs --echoes)"

    def _shares(self, numbers: Numbers) -> Numbers:
        return np.asarray(numbers.astype(np.result_type(numbers, np.float32)) / self.white).clip(0, 1)

    def pixels(self, numbers: Numbers) -> tuple[Pixels, int | None]:
        return as_integers(self._shares(numbers), None)

    def numbers(self, result: Pixels, original: Numbers | None) -> Numbers:
        if original is None:
            return as_type(result * (self.white / np.iinfo(result.dtype).max), self.stored)
        before, _ = self.pixels(original)
        moved = as_type(like(self._shares(original), before, result) * self.white, self.stored)
        return np.where(result == before, original, moved)


@dataclass(frozen=True)
class Echoes:
    """IQ, RF or an envelope. One peak serves the whole cine, which would otherwise flicker."""

    name: str
    peak: float
    beams_are_rows: bool

    @property
    def note(self) -> str:
        return f"taken as {self.name} and made into B-mode"

    def pixels(self, numbers: Numbers) -> tuple[Pixels, None]:
        return compressed(envelope_of(self._turned(numbers), is_rf=self.name == "RF"), self.peak), None

    def numbers(self, result: Pixels, original: Numbers | None) -> Numbers:
        return self._turned(result)

    def _turned(self, frame: Numbers) -> Numbers:
        return frame.T if self.beams_are_rows else frame


def as_type(values: Numbers, dtype: np.dtype[Any]) -> Numbers:
    """The nearest values that the type can hold."""
    if values.dtype != dtype and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.rint(values.astype(np.float64)).clip(limits.min, limits.max)
    return values.astype(dtype, copy=False)


@dataclass
class _Survey:
    """Of all the frames, since any one of them may be blank."""

    highest: float = -np.inf
    sum_above_zero: float = 0.0
    sum_below_zero: float = 0.0  # as a magnitude
    are_whole: bool = True
    strongest: Numbers | None = None  # the frame that has the highest value

    def add(self, numbers: Numbers) -> None:
        values = numbers.astype(np.float64)
        if values.max() > self.highest:
            self.highest = float(values.max())
            self.strongest = values
        self.sum_above_zero += values.clip(min=0).sum()
        self.sum_below_zero -= values.clip(max=0).sum()
        self.are_whole = self.are_whole and np.array_equal(values, np.rint(values))


def meaning_of(frames: Frames, dtype: np.dtype[Any], said_echoes: bool) -> Meaning:
    """Complex numbers are IQ, and real ones that swing about 0 are RF. Others are grey levels, or else an envelope."""
    if dtype in (np.uint8, np.uint16) and not said_echoes:
        return WholeLevels(dtype, dtype)
    survey = _Survey()
    for numbers in frames():
        if not np.isfinite(numbers).all():
            raise UnclearError("it holds NaN or infinity", "fill those in with numpy.nan_to_num, and save it again")
        if said_echoes and numbers.ndim == 3:
            raise UnclearError("it is in colour, which echoes are not", "leave out --echoes")
        survey.add(numbers.real)
    if dtype.kind == "c":
        return _echoes(frames, "IQ")
    assert survey.strongest is not None
    if survey.sum_below_zero <= _MOST_UNDERSHOOT * survey.sum_above_zero:
        return _echoes(frames, "an envelope") if said_echoes else _levels(survey, dtype)
    if survey.highest <= 0:
        raise UnclearError("no value is above 0, as in decibels", "save 10 ** (decibels / 20), and add --echoes")
    frame = survey.strongest
    if frame.ndim == 3 or (not said_echoes and _smooth_share(frame) > _MOST_SMOOTH_SHARE):
        raise UnclearError(
            "it has values below 0 but looks like a picture, as normalised grey levels and decibels do",
            "save it with black at 0, or add --echoes if it is RF",
        )
    across = _swing(frame.T)
    return _echoes(frames, "RF", beams_are_rows=across > _CLEAR_SWING and across > 2 * _swing(frame))


def _levels(survey: _Survey, dtype: np.dtype[Any]) -> Meaning:
    whites = USUAL_WHITES if dtype.kind == "f" else USUAL_WHITES[1:]
    white = next((white for white in whites if survey.highest <= white * (1 + OVERSHOOT)), None)
    if white is None:
        raise UnclearError(
            f"its values reach {survey.highest:.4g}, which is too high for grey levels",
            "add --echoes if it is an envelope, or scale it to run from 0 to 1",
        )
    if white > 1 and survey.are_whole and not survey.sum_below_zero:
        if survey.highest <= 255:
            return WholeLevels(dtype, np.dtype(np.uint8))
        if white > 255 and survey.highest <= 65535:
            return WholeLevels(dtype, np.dtype(np.uint16))
    return FineLevels(dtype, max(white, survey.highest))  # so that no highlight is clipped


def _echoes(frames: Frames, name: str, beams_are_rows: bool = False) -> Echoes:
    upright = (numbers.T if beams_are_rows else numbers for numbers in frames())
    peak = max(envelope_of(numbers, is_rf=name == "RF").max() for numbers in upright)
    return Echoes(name, peak, beams_are_rows)


def _smooth_share(frame: Numbers) -> float:
    """A blur leaves most of a picture's variance, and little of RF's, whose waves cancel."""
    return float(cv2.blur(frame, (_BLUR_PIXELS, _BLUR_PIXELS)).var() / (frame.var() or 1))


def _swing(frame: Numbers) -> float:
    """How strongly values are opposed by those half a period further down, from 0 to 1. RF swings along its beams."""
    waves = frame - frame.mean()
    lags = range(1, min(_LONGEST_HALF_PERIOD + 1, len(frame)))
    opposition = max([0, *(-np.mean(waves[lag:] * waves[:-lag]) for lag in lags)])
    return float(opposition / (waves.var() or 1))
