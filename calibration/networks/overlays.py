"""The small network that finds text, calipers and lines."""

from torch import Tensor, nn
from torch.nn import functional


class OverlayNet(nn.Module):
    """Maps (N, H, W, 4) overlay features to (N, 1, H, W) logits."""

    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4, fine, 4, 2, 1)
        self.middle = nn.Sequential(nn.Conv2d(fine, coarse, 3, 2, 1), nn.ReLU(), nn.Conv2d(coarse, coarse, 3, 1, 1))
        self.wide = nn.Sequential(nn.Conv2d(coarse, coarse, 3, 2, 1), nn.ReLU(), nn.Conv2d(coarse, coarse, 3, 1, 1))
        self.back = nn.Conv2d(coarse, fine, 1)
        self.head = nn.Sequential(nn.Conv2d(fine, fine, 1), nn.ReLU(), nn.Conv2d(fine, 4, 1), nn.PixelShuffle(2))

    def forward(self, features: Tensor) -> Tensor:
        fine = self.stem(features.permute(0, 3, 1, 2) / 64 - 1).abs()
        middle = self.middle(fine)
        middle = (middle + functional.interpolate(self.wide(middle), scale_factor=2.0)).abs()
        logits: Tensor = self.head(fine + functional.interpolate(self.back(middle), scale_factor=2.0))
        return logits
