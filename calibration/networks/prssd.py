"""The PR-SSD U-Net at real-time width.

No layer has a bias and the first layer's filters sum to zero, so f(a·x + b) = a·f(x) + b for any
a > 0. Flat fluid therefore comes back untouched whatever the weights are, and neither gain nor
bit depth changes the result.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCK = 4  # pixels that one cell of the first level stands for, each way
CONTRAST_GAIN = 8.0  # brings speckle, a few hundredths of full scale, near unit size


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.look = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.mix = nn.Conv2d(width, width, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        # Not the paper's ReLU: with no bias or batch norm to revive them, most of those die in training.
        change: Tensor = self.mix(self.look(features).abs())
        return features + change


def _stack(width: int, depth: int) -> nn.Sequential:
    return nn.Sequential(*(Residual(width) for _ in range(depth)))


class RealTimeUNet(nn.Module):
    """Maps (N, 1, H, W) grey images to despeckled ones. H and W are multiples of `stride`."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int], residual: bool = True) -> None:
        super().__init__()
        self.residual = residual
        self.stride: int = BLOCK * 2 ** (len(widths) - 1)
        self.stem = nn.Conv2d(1, widths[0], 2 * BLOCK, BLOCK, bias=False)
        self.encoders = nn.ModuleList(map(_stack, widths, depths))
        self.decoders = nn.ModuleList(map(_stack, widths[:-1], depths))
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in pairwise(widths))
        self.head = nn.Conv2d(widths[0], BLOCK * BLOCK, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, image: Tensor) -> Tensor:
        filters = self.stem.weight - self.stem.weight.mean((2, 3), keepdim=True)
        padded = functional.pad(image, (BLOCK // 2,) * 4, mode="reflect")
        features = functional.conv2d(padded, filters * CONTRAST_GAIN, stride=BLOCK)
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=False):
            skips.append(encoder(features))
            features = down(skips[-1])
        features = self.encoders[-1](features)
        for level in reversed(range(len(skips))):
            coarse = functional.interpolate(self.ups[level](features), scale_factor=2.0)
            features = self.decoders[level](skips[level] + coarse)
        change = functional.conv2d(features, self.head.weight / CONTRAST_GAIN, padding=1)
        if self.residual:
            return image + functional.pixel_shuffle(change, BLOCK)
        # A narrow network has no room to carry the speckle for subtracting, so it builds on each block's mean.
        return functional.pixel_shuffle(functional.avg_pool2d(image, BLOCK) + change, BLOCK)
