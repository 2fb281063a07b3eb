"""The small network that tells what each cell of a whole screen shows."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...engines.masks.cells import PLANES, Kind


class _AlongLines(nn.Module):
    """Tells each place what its whole row and column hold, as strips, bars and panels are upright rectangles."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Conv2d(width, width, 3, 1, 1)
        self.rows, self.columns = (nn.Conv2d(width, width, 1) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        lines = self.rows(features.mean(3, keepdim=True)) + self.columns(features.mean(2, keepdim=True))
        return features + torch.relu(self.own(features) + lines)


def _halving(before: int, after: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(before, after, 3, 2, 1), nn.ReLU(), _AlongLines(after))


class LayoutNet(nn.Module):
    """A U-Net. It maps (N, PLANES, H, W) cell features to (N, Kind, H, W) logits."""

    def __init__(self, fine: int, middle: int, coarse: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(PLANES, fine, 4, 2, 1)
        widths = (fine, middle, coarse, coarse)
        self.down = nn.ModuleList(map(_halving, widths, widths[1:]))
        self.bottom = _AlongLines(coarse)
        self.back = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(widths[1:], widths, strict=False))
        self.merge = nn.ModuleList([nn.Conv2d(fine, fine, 1), *map(_AlongLines, widths[1:-1])])
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(fine, 4 * len(Kind), 1), nn.PixelShuffle(2))

    def forward(self, planes: Tensor) -> Tensor:
        chroma, rest = planes[:, :2], planes[:, 2:]
        # Both are stretched near zero, where a faint tint differs from none, and dim tissue from a plain ground.
        inputs = torch.cat([2 * functional.softsign((chroma - 128) / 10), torch.log(rest + 2) * 0.7 - 1.8], 1)
        levels = [torch.relu(self.stem(inputs))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = self.bottom(levels.pop())
        for back, merge in zip(reversed(self.back), reversed(self.merge), strict=True):
            features = merge(levels.pop() + functional.interpolate(back(features), scale_factor=2.0))
        logits: Tensor = self.head(features)
        return logits
