"""The conditional DDPM's U-Net: residual blocks with SiLU, squeeze-and-excitation and a sinusoidal time embedding.

The published form works on single pixels and has biases and group norms. The compact form works on 4×4 blocks, and
all of it maps zero to zero, so that flat fluid comes back untouched whatever the weights are. It also squeezes over
a window instead of the whole image, so that a lesion's look does not depend on what is far from it.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .prssd import BLOCK, CONTRAST_GAIN

DIFFUSION_STEPS = 1000
FIRST_SQUEEZED_LEVEL = 2  # of the compact form. The published one squeezes at every level.
SQUEEZE_WINDOW = 3
TIME_FREQUENCIES = 16
COMPACT_TIME_SCALE = 30


class SqueezeExcitation(nn.Module):
    def __init__(self, width: int, compact: bool) -> None:
        super().__init__()
        self._compact = compact
        narrow = max(width // 4, 1)
        self.gate = nn.Sequential(nn.Conv2d(width, narrow, 1), nn.SiLU(), nn.Conv2d(narrow, width, 1), nn.Sigmoid())

    def forward(self, features: Tensor) -> Tensor:
        if self._compact:
            squeezed = functional.avg_pool2d(features, SQUEEZE_WINDOW, 1, SQUEEZE_WINDOW // 2, count_include_pad=False)
        else:
            squeezed = features.mean((2, 3), keepdim=True)
        gate: Tensor = self.gate(squeezed)
        return features * gate


class PublishedBlock(nn.Module):
    def __init__(self, width: int, embedding: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(nn.GroupNorm(math.gcd(width, 32), width), nn.SiLU(), nn.Conv2d(width, width, 3, padding=1))
            for _ in range(2)
        )
        self.time = nn.Linear(embedding, width)

    def forward(self, features: Tensor, embedded: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features) + self.time(embedded)[..., None, None])
        return change


class CompactBlock(nn.Module):
    def __init__(self, width: int, embedding: int) -> None:
        super().__init__()
        self.look = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.mix = nn.Conv2d(width, width, 1, bias=False)
        self.time = nn.Linear(embedding, width)

    def forward(self, features: Tensor, embedded: Tensor) -> Tensor:
        shift = self.time(embedded)[..., None, None]
        # SiLU bends over a range of about 1, and must bend for faint grain too.
        change: Tensor = self.mix(functional.silu(4 * self.look(features) + shift) - functional.silu(shift))
        return change / 2


class Level(nn.Module):
    def __init__(self, width: int, depth: int, embedding: int, compact: bool, squeezed: bool) -> None:
        super().__init__()
        block = CompactBlock if compact else PublishedBlock
        self.blocks = nn.ModuleList(block(width, embedding) for _ in range(depth))
        self.gates = nn.ModuleList(
            SqueezeExcitation(width, compact) if squeezed else nn.Identity() for _ in range(depth)
        )

    def forward(self, features: Tensor, embedded: Tensor) -> Tensor:
        for block, gate in zip(self.blocks, self.gates, strict=True):
            features = features + gate(block(features, embedded))
        return features


class DiffusionUNet(nn.Module):
    def __init__(self, widths: Sequence[int], depths: Sequence[int], compact: bool) -> None:
        super().__init__()
        self.compact = compact
        self._block = BLOCK if compact else 1
        self.stride: int = self._block * 2 ** (len(widths) - 1)
        embedding = widths[0] if compact else 4 * widths[0]
        bias = not compact
        first_squeezed = FIRST_SQUEEZED_LEVEL if compact else 0
        self.embedding = nn.Sequential(
            nn.Linear(2 * TIME_FREQUENCIES, embedding), nn.SiLU(), nn.Linear(embedding, embedding), nn.SiLU()
        )
        self.stem = nn.Conv2d(2, widths[0], 2 * BLOCK if compact else 3, self._block, bias=bias)
        levels = [
            (width, depth, embedding, compact, level >= first_squeezed)
            for level, (width, depth) in enumerate(zip(widths, depths, strict=True))
        ]
        self.encoders = nn.ModuleList(Level(*level) for level in levels)
        self.decoders = nn.ModuleList(Level(*level) for level in levels[:-1])
        down = (2, 2, 0) if compact else (3, 2, 1)  # kernel size, stride and padding
        up = (1, 1, 0) if compact else (3, 1, 1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, *down, bias=bias) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, *up, bias=bias) for a, b in pairwise(widths))
        self.head = nn.Conv2d(widths[0], self._block**2, 3, padding=1, bias=bias)
        nn.init.zeros_(self.head.weight)

    def embed(self, times: Tensor) -> Tensor:
        """(N,) times from 0 to 1."""
        rates = 10_000 ** -(torch.arange(TIME_FREQUENCIES, device=times.device) / TIME_FREQUENCIES)
        # Little depends on the time, and smoothly, which a short run could not learn through fast waves.
        angles = times[:, None] * rates * (COMPACT_TIME_SCALE if self.compact else DIFFUSION_STEPS)
        embedded: Tensor = self.embedding(torch.cat([angles.sin(), angles.cos()], 1))
        return embedded

    def forward(self, scan: Tensor, diffused: Tensor, embedded: Tensor) -> Tensor:
        features = self._entered(scan, diffused)
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=False):
            skips.append(encoder(features, embedded))
            features = down(skips[-1])
        features = self.encoders[-1](features, embedded)
        for level in reversed(range(len(skips))):
            coarse = functional.interpolate(self.ups[level](features), scale_factor=2.0)
            features = self.decoders[level](skips[level] + coarse, embedded)
        output: Tensor = self.head(features)
        return (functional.pixel_shuffle(output, BLOCK) if self.compact else output).float()

    def _entered(self, scan: Tensor, diffused: Tensor) -> Tensor:
        if not self.compact:
            return functional.conv2d(
                torch.cat([2 * scan - 1, diffused], 1), self.stem.weight, self.stem.bias, padding=1
            )
        # The same as one convolution of both, but a sampler can then do the scan's half once.
        of_scan, of_diffused = self.stem.weight[:, :1], self.stem.weight[:, 1:]
        of_scan = (of_scan - of_scan.mean((2, 3), keepdim=True)) * CONTRAST_GAIN
        padded = functional.pad(scan, (BLOCK // 2,) * 4, mode="reflect")
        from_scan = functional.conv2d(padded, of_scan, stride=BLOCK)
        return from_scan + functional.conv2d(diffused, of_diffused / 2, stride=BLOCK, padding=BLOCK // 2)
