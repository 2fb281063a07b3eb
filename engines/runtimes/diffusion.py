"""The few-step sampler that both runtimes compute, and the cosine schedule behind it.

A sampler network maps `image`, `state` (both (1, 1, H, W)) and `step` (one-hot, with one place for each of its
steps) to an estimate of the clean image. From state = 0, each step but the last does

    state = keep · state + take · (estimate − image)

and the last estimate is the result. That is DDIM (Song et al., 2021) started without noise, so the result is near
the mean of all samples, is the same every time, and has no texture of its own that could flicker or stand still.
"""

import math
from collections.abc import Callable

import numpy as np

from ..pixels.arrays import Floats

STEP_INPUT = "step"  # the only input that is no image
SAMPLER_INPUTS = ("image", "state", STEP_INPUT)
_OFFSET = 0.008  # Nichol and Dhariwal's s
_LEAST_SIGNAL = 5e-3  # a noise predictor's estimate is divided by it


def signal_and_noise(time: float) -> tuple[float, float]:
    """√ᾱ and √(1 − ᾱ) at a time from 0 (clean) to 1 (all noise)."""
    at_time, at_start = (math.cos((each + _OFFSET) / (1 + _OFFSET) * math.pi / 2) for each in (time, 0))
    signal = _LEAST_SIGNAL + (1 - _LEAST_SIGNAL) * at_time / at_start
    return signal, math.sqrt(max(1 - signal**2, 0))


def step_times(steps: int) -> list[float]:
    return [1 - step / steps for step in range(steps)]


def stride_weights(time: float, next_time: float) -> tuple[float, float]:
    """`keep` and `take`."""
    (signal, noise), (next_signal, next_noise) = signal_and_noise(time), signal_and_noise(next_time)
    return next_noise / noise, next_signal - signal * next_noise / noise


def step_weights(steps: int) -> list[tuple[float, float]]:
    """For each step but the last."""
    return [stride_weights(time, time - 1 / steps) for time in step_times(steps)[:-1]]


def one_hot(step: int, steps: int) -> Floats:
    return np.asarray(np.arange(steps) == step, np.float32)


def reference_sampler(network: Callable[[Floats, Floats, Floats], Floats], image: Floats, steps: int) -> Floats:
    """The formula above in plain NumPy, to check runtimes against."""
    state = np.zeros_like(image)
    for step, (keep, take) in enumerate(step_weights(steps)):
        state = keep * state + take * (network(image, state, one_hot(step, steps)) - image)
    return network(image, state, one_hot(steps - 1, steps))
