"""From a scanner's raw echoes to a B-mode frame."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import UnspeckleError
from .arrays import Floats, Pixels


def envelope_of(echoes: ArrayLike, *, is_rf: bool | None = None) -> Floats:
    """Real echoes are RF if any is negative."""
    values = np.asarray(echoes)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "iufc":
        raise UnspeckleError(
            f"echoes must be numbers of shape (depth, line), not {values.dtype} of shape {values.shape}; "
            "call b_mode(frame) for each frame"
        )
    if not np.isfinite(values).all():
        raise UnspeckleError("the echoes hold NaN or infinity; fill those in with numpy.nan_to_num(echoes)")
    if values.dtype.kind != "c" and (values.min() < 0 if is_rf is None else is_rf):
        if values.max() <= 0 and values.any():  # a cine of RF may have a blank frame
            raise UnspeckleError("no echo is above 0, as if they were in decibels; give 10 ** (echoes / 20)")
        # The analytic signal, padded so that the near field does not wrap round into the far.
        spectrum = np.fft.rfft(values - values.mean(0), 2 * len(values), axis=0)
        values = 2 * np.fft.ifft(spectrum, 2 * len(values), axis=0)[: len(values)]
    return np.asarray(np.abs(values.astype(np.result_type(values, np.float32))), np.float64)


def compressed(envelope: Floats, peak: float, dynamic_range_db: float = 60) -> Pixels:
    if not 0 < dynamic_range_db < np.inf:
        raise UnspeckleError(f"dynamic_range_db must be above 0, such as 60, not {dynamic_range_db}")
    with np.errstate(divide="ignore"):
        decibels = 20 * np.log10(envelope / (peak or 1))
    return np.ascontiguousarray(np.rint(255 * (1 + decibels / dynamic_range_db).clip(0, 1)), np.uint8)


def b_mode(echoes: ArrayLike, dynamic_range_db: float = 60, *, white: float | None = None) -> Pixels:
    """IQ, RF or an envelope, as (depth, line), to a uint8 frame of that shape.

    `white` is the envelope that is shown as white. Without it that is the strongest echo, and a cine would flicker.
    """
    if white is not None and not 0 < white < np.inf:
        raise UnspeckleError(f"white must be an envelope above 0, in the echoes' own units, not {white}")
    envelope = envelope_of(echoes)
    return compressed(envelope, envelope.max() if white is None else white, dynamic_range_db)
