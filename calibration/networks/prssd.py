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

from ...engines.runtimes.contract import UNET_CELL_PX

BLOCK = UNET_CELL_PX  # pixels that one cell of the first level stands for, each way
CONTRAST_GAIN = 8.0  # brings speckle, a few hundredths of full scale, near unit size


class Factored(nn.Module):
    """A kernel that trains as a product of two wider ones, which learns faster, and runs as their product."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.spread = nn.Conv2d(width, 2 * width, side, bias=False)
        self.gather = nn.Conv2d(2 * width, width, 1, bias=False)

    @property
    def weight(self) -> Tensor:
        return torch.einsum("om,mihw->oihw", self.gather.weight[..., 0, 0], self.spread.weight) * 1.5


class Residual(nn.Module):
    """A 2×2 kernel has no middle, so those take turns in which way they `lean`."""

    def __init__(self, width: int, side: int, lean: int, factored: bool) -> None:
        super().__init__()
        self._padding = (lean, 1 - lean) * 2 if side == 2 else None
        self.look = Factored(width, side) if factored else nn.Conv2d(width, width, side, bias=False)
        self.mix = nn.Conv2d(width, width, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        padded = functional.pad(features, self._padding) if self._padding else features
        seen = functional.conv2d(padded, self.look.weight, padding=0 if self._padding else 1)
        # Not the paper's ReLU: with no bias or batch norm to revive them, most of those die in training.
        change: Tensor = self.mix(seen.abs())
        return features + change


class RealTimeUNet(nn.Module):
    """Maps (N, 1, H, W) grey images to despeckled ones. H and W are multiples of `stride`."""

    def __init__(
        self,
        widths: Sequence[int],
        depths: Sequence[int],
        residual: bool = True,
        decoder_depths: Sequence[int] = (),
        factored: bool = False,
    ) -> None:
        super().__init__()
        self.residual = residual
        self.stride: int = BLOCK * 2 ** (len(widths) - 1)
        self.stem = nn.Conv2d(1, widths[0], 2 * BLOCK, BLOCK, bias=False)

        def stack(level: int, depth: int, before: int = 0) -> nn.Module:
            # The first level costs most, and gains more from many small steps than from a few wide ones.
            side = 3 if level else 2
            return nn.Sequential(*(Residual(widths[level], side, (before + at) % 2, factored) for at in range(depth)))

        self.encoders = nn.ModuleList(stack(level, depth) for level, depth in enumerate(depths))
        self.decoders = nn.ModuleList(
            stack(level, depth, depths[level]) for level, depth in enumerate(decoder_depths or depths[:-1])
        )
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in pairwise(widths))
        self.head = nn.Conv2d(widths[0], BLOCK * BLOCK, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def plain_weights(self) -> dict[str, Tensor]:
        """For the same network without `factored`."""
        layers = ((name, layer) for name, layer in self.named_modules() if isinstance(layer, nn.Conv2d | Factored))
        return {f"{name}.weight": layer.weight.detach() for name, layer in layers if ".look." not in name}

    def folded_gains(self) -> dict[str, float]:
        """The weights that are multiplied by a gain as they are used, in the order of their use."""
        return {"stem.weight": CONTRAST_GAIN, "head.weight": 1 / CONTRAST_GAIN}

    def forward(self, image: Tensor, hints: Tensor | None = None) -> Tensor:
        """`hints` are added to the first features."""
        filters = self.stem.weight - self.stem.weight.mean((2, 3), keepdim=True)
        padded = functional.pad(image, (BLOCK // 2,) * 4, mode="reflect")
        if self.training:  # mixed precision cannot hold a grey level, but it can hold a difference from the mean
            padded = padded - padded.mean((2, 3), keepdim=True)
        features = functional.conv2d(padded, filters * CONTRAST_GAIN, stride=BLOCK)
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        if hints is not None:
            features = features + hints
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
