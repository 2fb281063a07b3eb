"""PR-SSD-Net's three loss terms, and the terms for simulated speckle. Images are (N, 1, H, W), 0 to 1."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ...engines.runtimes.memory.contract import GATE_PX

NEPERS_PER_RANGE = 60 / 20 * math.log(10)  # stored scans don't state their dynamic range; 60 dB is usual
WINDOW = 8
OPEN_GATES = (0.9, 0.98)  # for the last result, and for the running mean
STALE_CHANGE = 0.5  # of the grain, as an RMS over all that a gate has a share in
STALE_WEIGHT = 4.0  # a gate that lets a ghost through is worse than one that shuts for nothing


def blind_spot_loss(output: Tensor, scan: Tensor, blind_spots: Tensor) -> Tensor:
    """Equation 3: the error at pixels that the network could not see."""
    return ((output - scan).abs() * blind_spots).sum() / blind_spots.sum().clamp(min=1)


def rayleigh_variance(scan: Tensor) -> Tensor:
    """σ² of each scan's speckle, from the more homogeneous half of its windows."""
    windows = functional.unfold(scan * NEPERS_PER_RANGE, 2 * WINDOW, stride=2 * WINDOW)
    log_ratio = windows - windows.mean(1, keepdim=True)
    variance = log_ratio.square().mean(1)
    homogeneous = variance <= variance.median(1, keepdim=True).values
    power = (2 * log_ratio).exp().mean(1)
    return ((power * homogeneous).sum(1) / homogeneous.sum(1) / 2).view(-1, 1, 1, 1)


def rayleigh_loss(output: Tensor, scan: Tensor) -> Tensor:
    """Equation 9, on the ratio of scan to output before log compression.

    The paper's signed residual has no Rayleigh density. The ratio's Jacobian is included, without
    which the best output would be 3 dB too bright.
    """
    log_ratio = ((scan - output) * NEPERS_PER_RANGE).clamp(max=3)
    variance = rayleigh_variance(scan)
    return (variance.log() - 2 * log_ratio + (2 * log_ratio).exp() / (2 * variance)).mean()


def ssim_loss(output: Tensor, reference: Tensor) -> Tensor:
    """1 − SSIM, over half-overlapping square windows."""

    def local(image: Tensor) -> Tensor:
        return functional.avg_pool2d(functional.avg_pool2d(image, WINDOW // 2), 2, 1)

    mean_a, mean_b = local(output), local(reference)
    spread = local(output.square() + reference.square()) - mean_a.square() - mean_b.square()
    covariance = local(output * reference) - mean_a * mean_b
    luminance = (2 * mean_a * mean_b + 0.01**2) / (mean_a.square() + mean_b.square() + 0.01**2)
    return 1 - (luminance * (2 * covariance + 0.03**2) / (spread + 0.03**2)).mean()


def brightness_loss(output: Tensor, scan: Tensor) -> Tensor:
    """Despeckling must leave the mean grey of a region as it was."""
    return functional.avg_pool2d(output - scan, 4 * WINDOW).abs().mean()


def flatness_loss(output: Tensor, scan: Tensor) -> Tensor:
    """Nothing may be drawn into a patch of one grey, such as fluid, however rough its surroundings are."""

    def most_nearby(image: Tensor) -> Tensor:
        return functional.max_pool2d(functional.max_pool2d(image, 4), 3, 1, 1)

    is_flat = most_nearby(scan) == -most_nearby(-scan)
    return (functional.avg_pool2d((output - scan).abs(), 4) * is_flat).mean()


def grain_of(speckled: Tensor, truth: Tensor) -> Tensor:
    """The size of each crop's own speckle. Errors are taken in these units, so that faint grain counts too."""
    return (speckled - truth).abs().mean((1, 2, 3), keepdim=True) + 0.01


def detail_weight(truth: Tensor, grain: Tensor, detail: float) -> Tensor:
    """Small structures weigh up to 1 + `detail` times as much, as erasing one is worse than leaving grain."""
    surroundings = functional.avg_pool2d(functional.avg_pool2d(truth, 4), 5, 1, 2, count_include_pad=False)
    surroundings = functional.interpolate(surroundings, scale_factor=4.0, mode="bilinear")
    return 1 + detail * ((truth - surroundings).abs() / (2 * grain)).clamp(max=1)


def rms(error: Tensor, grain: Tensor, weight: Tensor | float = 1) -> Tensor:
    """The mean of each crop's RMS error, in units of its grain."""
    mean_square = ((error / grain).square() * weight).mean((1, 2, 3))
    return (mean_square + 1e-3).sqrt().mean()


def simulated_loss(output: Tensor, speckled: Tensor, truth: Tensor, detail: float) -> Tensor:
    grain = grain_of(speckled, truth)
    return rms(output - truth, grain, detail_weight(truth, grain, detail))


def gate_loss(gates: Tensor, change: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy against gates that are open where the truth has not changed. `change` is in units of the grain.

    From the picture's error alone, gates learn slowly. They shut early against the first ghosts, and can stay so.
    """
    half_gates = functional.avg_pool2d((change / STALE_CHANGE).square(), GATE_PX // 2)
    staleness = functional.avg_pool2d(half_gates, 4, 2, 1).clamp(max=1)  # enlarging spreads a gate half a gate further
    wanted = torch.cat([most * (1 - staleness) for most in OPEN_GATES], 1)
    surprise = -wanted * (gates + 1e-6).log() - (1 - wanted) * (1 - gates + 1e-6).log()
    return (surprise * (1 + STALE_WEIGHT * staleness) * functional.avg_pool2d(known, GATE_PX)).mean()
