"""Fits the coefficient network by Levenberg–Marquardt with Bayesian regularisation (equations 6 to 15)."""

import numpy as np
from numpy.random import Generator

from ...engines.filters.hybrid import respond
from ...engines.pixels.arrays import Floats

HIDDEN = 6
ITERATIONS = 120
_NUDGE = 1e-6  # of one weight, for the Jacobian
_MOST_DAMPING = 1e10  # beyond it no step lowers the objective, so the fit has converged


def fit_network(features: Floats, targets: Floats, rng: Generator) -> tuple[Floats, Floats, float]:
    """The hidden and output layers, and γ: how many of their weights the data determines."""
    split = HIDDEN * (features.shape[1] + 1)

    def layers(weights: Floats) -> tuple[Floats, Floats]:
        return weights[:split].reshape(HIDDEN, -1), weights[split:].reshape(-1, HIDDEN + 1)

    def errors(weights: Floats) -> Floats:
        return np.asarray(respond(*layers(weights), features) - targets).ravel()

    def objective(weights: Floats) -> float:
        return float(zeta * weights @ weights + theta * np.sum(errors(weights) ** 2))

    weights = rng.normal(0, 0.5, split + targets.shape[1] * (HIDDEN + 1))
    identity = np.eye(len(weights))
    zeta = 1e-3  # how much large weights count in the objective
    theta = 1.0  # and how much the errors do
    gamma = float(len(weights))
    damping = 0.1
    for _ in range(ITERATIONS):
        now = errors(weights)
        jacobian = np.stack([errors(weights + _NUDGE * axis) - now for axis in identity], 1) / _NUDGE
        hessian = 2 * theta * jacobian.T @ jacobian + 2 * zeta * identity  # Gauss–Newton's
        gradient = 2 * theta * jacobian.T @ now + 2 * zeta * weights
        while True:
            moved = weights - np.linalg.solve(hessian + damping * identity, gradient)
            if objective(moved) < objective(weights):
                break
            damping *= 10
            if damping > _MOST_DAMPING:
                return *layers(weights), gamma
        weights = moved
        damping /= 10
        gamma = len(weights) - 2 * zeta * float(np.trace(np.linalg.inv(hessian)))
        zeta = gamma / (2 * float(weights @ weights) + 1e-9)
        theta = max(targets.size - gamma, 1) / (2 * float(np.sum(errors(weights) ** 2)) + 1e-9)
    return *layers(weights), gamma
