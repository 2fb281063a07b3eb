"""LPRNN: three steps of pre-processing, then weight-shared recurrent convolutions with max pooling."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .prssd import BLOCK, CONTRAST_GAIN

DARK_BELOW, BRIGHT_ABOVE = 100 / 255, 180 / 255  # mean greys
BEND = 3.0
DETAIL_BOOST = 1.5
GUIDE_EPSILON = 0.01
HIGH_PASS = [[-2, -1, -2], [-1, 18, -1], [-2, -1, -2]]  # equation 7, times 7


def _logarithmic(image: Tensor) -> Tensor:
    return torch.log(1 + BEND * image.clamp(min=0)) / math.log(1 + BEND)


def _exponential(image: Tensor) -> Tensor:
    return (torch.exp(image.clamp(max=1.5) * math.log(1 + BEND)) - 1) / BEND


def curved(image: Tensor, mean: Tensor, inverse: bool = False) -> Tensor:
    """Equation 3, or its inverse, for images of this mean grey."""
    # Weights of 0 or 1 choose the curve, as an exported graph can have no branch.
    dark = (mean < DARK_BELOW).to(image.dtype)
    bright = (mean >= BRIGHT_ABOVE).to(image.dtype)
    lifted, lowered = (bright, dark) if inverse else (dark, bright)
    return image * (1 - dark - bright) + lifted * _logarithmic(image) + lowered * _exponential(image)


def boosted(image: Tensor) -> Tensor:
    """Equations 4 to 6, by the fast guided filter, whose coefficients are found on blocks."""

    def around(blocks: Tensor) -> Tensor:
        return functional.avg_pool2d(blocks, 3, 1, 1, count_include_pad=False)

    mean = around(functional.avg_pool2d(image, BLOCK))
    variance = around(functional.avg_pool2d(image * image, BLOCK)) - mean * mean
    smoothing = GUIDE_EPSILON / (variance + GUIDE_EPSILON)
    share, base = (
        functional.interpolate(around(each), scale_factor=float(BLOCK), mode="bilinear")
        for each in (smoothing, smoothing * mean)
    )
    return image + (DETAIL_BOOST - 1) * (share * image - base)


def _template(like: Tensor) -> Tensor:
    return torch.tensor(HIGH_PASS, dtype=like.dtype, device=like.device)[None, None] / 7


def high_passed(image: Tensor) -> Tensor:
    return functional.conv2d(functional.pad(image, (1,) * 4, mode="reflect"), _template(image))


class Recurrent(nn.Module):
    def __init__(self, width: int, passes: int) -> None:
        super().__init__()
        self.passes = passes
        self.shared = nn.Conv2d(width, width, 5, padding=2, bias=False)

    def forward(self, given: Tensor) -> Tensor:
        state = given
        for _ in range(self.passes):
            state = given + self.shared(state.abs()) / 2
        return state


class Lprnn(nn.Module):
    """It has no biases and builds on each block's mean, so flat fluid stays as it is.

    The result is on the input's grey scale, unless it is `enhanced` by the three steps.
    """

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.enhanced = False
        self.stride: int = BLOCK * 2 ** (len(widths) - 1)
        self.stem = nn.Conv2d(1, widths[0], 2 * BLOCK, BLOCK, bias=False)
        self.levels = nn.ModuleList(map(Recurrent, widths, depths))
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1, bias=False) for a, b in pairwise(widths))
        self.connected = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in pairwise(widths))
        self.mixes = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1, bias=False) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], BLOCK * BLOCK, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, image: Tensor) -> Tensor:
        mean = functional.avg_pool2d(image, BLOCK).mean((2, 3), keepdim=True)
        contrasted = curved(image, mean)
        features = self.levels[0](self._entered(boosted(contrasted)))
        skips = []
        for down, level in zip(self.downs, self.levels[1:], strict=True):
            skips.append(features)
            features = level(down(functional.max_pool2d(features, 2)))
        for index in reversed(range(len(skips))):
            features = skips[index] + functional.interpolate(self.connected[index](features), scale_factor=2.0)
            features = features + self.mixes[index](features.abs())
        change = functional.conv2d(features, self.head.weight / CONTRAST_GAIN, padding=1)
        clean = functional.pixel_shuffle(functional.avg_pool2d(contrasted, BLOCK) + change, BLOCK)
        return high_passed(boosted(clean)) if self.enhanced else curved(clean, mean, inverse=True)

    def _entered(self, image: Tensor) -> Tensor:
        """The high-pass and the first layer. Both are linear, so one kernel does both."""
        filters = (self.stem.weight - self.stem.weight.mean((2, 3), keepdim=True)) * CONTRAST_GAIN
        with torch.autocast(image.device.type, enabled=False):
            filters = functional.conv2d(filters, _template(filters), padding=2)
        padded = functional.pad(image, (BLOCK // 2 + 1,) * 4, mode="reflect")
        features = functional.conv2d(padded, filters, stride=BLOCK)
        return features.contiguous(memory_format=torch.channels_last) if self.training else features


def critic() -> nn.Module:
    """Scores each patch as clean or despeckled."""
    return nn.Sequential(
        nn.Conv2d(1, 16, 4, 4), nn.LeakyReLU(0.2), nn.Conv2d(16, 16, 4, 2), nn.LeakyReLU(0.2), nn.Conv2d(16, 1, 3)
    )
