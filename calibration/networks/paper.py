"""PR-SSD-Net's U-Net as published: four levels of 3×3 convolutions with batch norm and ReLU."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 4


def _stage(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class PaperUNet(nn.Module):
    """`width` 64 gives the paper's 64/128/256/512."""

    stride = 2 ** (LEVELS - 1)

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(LEVELS)]
        self.encoders = nn.ModuleList(_stage(a, b) for a, b in pairwise([1, *widths]))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decoders = nn.ModuleList(_stage(2 * each, each) for each in widths[:-1])
        self.head = nn.Conv2d(width, 1, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, image: Tensor) -> Tensor:
        features = self.encoders[0](image)
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        skips = []
        for encoder in self.encoders[1:]:
            skips.append(features)
            features = encoder(functional.max_pool2d(features, 2))
        for level in reversed(range(len(skips))):
            coarse = functional.interpolate(self.ups[level](features), scale_factor=2.0)
            features = self.decoders[level](torch.cat([skips[level], coarse], 1))
        output: Tensor = self.head(features).float()
        return output / 4  # features are near unit size, and greys vary by about a quarter
