"""What `prssd` is trained to do: the weighted sum of the loss terms."""

import torch
from torch import Tensor, nn

from .batches import Batch
from .losses import blind_spot_loss, rayleigh_loss, simulated_loss, ssim_loss
from .recipe import Loss


def prssd_loss(network: nn.Module, batch: Batch, weights: Loss) -> Tensor:
    outputs = network(torch.cat([batch.speckled, batch.real_masked]))
    simulated, real = outputs.split([len(batch.speckled), len(batch.real)])
    self_supervised = blind_spot_loss(real, batch.real, batch.blind_spots)
    self_supervised += weights.rayleigh * rayleigh_loss(real, batch.real)
    return (
        simulated_loss(simulated, batch.speckled, batch.truth, weights.detail)
        # Against the truth: against the scan itself, SSIM would reward speckle.
        + weights.ssim * ssim_loss(simulated, batch.truth)
        + weights.real_scans * self_supervised
    )
