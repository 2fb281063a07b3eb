"""PR-SSD-Net's published recipe. The network never sees a scan without added noise, as input or as target."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....engines.pixels.arrays import Pixels
from ...data.batches import mask_blind_spots, random_crop
from ...data.protocols import PRSSD_LEVELS_DB, PRSSD_SIDE_PX, rayleigh_depth, resized, with_rayleigh_noise
from ...export.onnx_file import export_despeckler
from ...networks.paper import PaperUNet
from ...recipe import PaperRecipe
from ..losses import blind_spot_loss

WINDOW = 16
DARK = 0.03  # added to both sides of a ratio, which means nothing near black
LARGEST_RATIO = 5
SSIM_C1, SSIM_C2 = 0.01**2, 0.03**2  # its usual constants


def ratio_variance(scan: Tensor) -> Tensor:
    """The Rayleigh σ² of each scan's ratio to its local mean, in the more homogeneous half of its windows."""
    windows = functional.unfold(scan + DARK, WINDOW // 2, stride=WINDOW // 2)
    power = (windows / windows.mean(1, keepdim=True)).square().mean(1)
    homogeneous = power <= power.median(1, keepdim=True).values
    return ((power * homogeneous).sum(1) / homogeneous.sum(1) / 2).view(-1, 1, 1, 1)


def physics_loss(output: Tensor, scan: Tensor, blind_spots: Tensor) -> Tensor:
    """Equation 9 as a mean, on the ratio of scan to output, with that ratio's Jacobian."""
    ratio = (scan + DARK) / (output.clamp(min=0) + DARK)
    power = ratio.square().clamp(max=LARGEST_RATIO**2) / (2 * ratio_variance(scan))
    return ((power - power.log()) * blind_spots).sum() / blind_spots.sum().clamp(min=1)


def blind_ssim_loss(output: Tensor, scan: Tensor, blind_spots: Tensor) -> Tensor:
    """1 − SSIM against the scan at the blind pixels, where copying its noise is impossible.

    SSIM's denominators are held constant. Otherwise it would pay to match the noise's contrast with made-up texture.
    """
    share = functional.avg_pool2d(blind_spots.float(), WINDOW).clamp(min=1e-6)

    def local(image: Tensor) -> Tensor:
        return functional.avg_pool2d(image * blind_spots, WINDOW) / share

    mean_a, mean_b = local(output), local(scan)
    brightness = (mean_a.square() + mean_b.square()).detach()
    spread = local(output.square() + scan.square()).detach() - brightness
    offset = (mean_a - mean_b).square()
    luminance = 1 - offset / (brightness + SSIM_C1)
    structure = 1 - (local((output - scan).square()) - offset) / (spread + SSIM_C2)
    return 1 - (luminance * structure).mean()


class PaperTask:
    def __init__(self, recipe: PaperRecipe, scans: Sequence[Pixels], device: torch.device) -> None:
        self.network = PaperUNet(recipe.width)
        self._recipe = recipe
        self._device = device
        self._images = [resized(scan, PRSSD_SIDE_PX) for scan in scans]
        self._depths = np.array([rayleigh_depth(self._images, level_db) for level_db in PRSSD_LEVELS_DB])

    def loss(self, step: int) -> Tensor:
        recipe = self._recipe
        for layer in self.network.modules():
            if isinstance(layer, nn.BatchNorm2d):  # a small batch's mean grey would stay in the result as an error
                layer.train(step < recipe.live_norm_share * recipe.steps)
        rng = np.random.default_rng([recipe.seed, step])
        chosen = rng.integers(len(self._images), size=recipe.crops)
        crops = np.stack([random_crop(rng, self._images[index][None], recipe.crop_px) for index in chosen])
        noisy = with_rayleigh_noise(rng, crops, rng.choice(self._depths, (recipe.crops, 1, 1, 1)))
        arrays = (noisy, *mask_blind_spots(rng, noisy, recipe.blind_share))
        scan, masked, blind_spots = (torch.from_numpy(each).to(self._device) for each in arrays)
        output = self.network(masked)
        return (
            recipe.blind * blind_spot_loss(output, scan, blind_spots)
            + recipe.rayleigh * physics_loss(output, scan, blind_spots)
            + recipe.ssim * blind_ssim_loss(output, scan, blind_spots)
        )

    def export(self, path: Path) -> list[Path]:
        return [export_despeckler(self.network, path)]
