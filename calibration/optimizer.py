"""Muon (Jordan et al., 2024) for convolutions: momentum, with each layer's step made orthogonal.

torch's own takes only matrices and works in bfloat16, which most CPUs emulate slowly.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02


def orthogonalised(matrix: Tensor) -> Tensor:
    """Brings all singular values near 1 by a quintic Newton–Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


class Muon:
    def __init__(self, network: nn.Module) -> None:
        self._parameters = dict(network.named_parameters())
        self.momenta = {name: torch.zeros_like(weight) for name, weight in self._parameters.items()}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Applies the gradients, then clears them."""
        for name, weight in self._parameters.items():
            assert weight.grad is not None
            ahead = weight.grad.lerp(self.momenta[name].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
            update = orthogonalised(ahead.reshape(len(weight), -1)).view(weight.shape)
            weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update, alpha=rate)
            weight.grad = None
