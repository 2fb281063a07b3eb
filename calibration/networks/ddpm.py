"""The diffusion around the DDPM's U-Net: its training loss, and its samplers. Images are (N, 1, H, W), 0 to 1.

Grey runs from −1 to 1 in the diffusion. The published model diffuses the image and predicts the noise. The compact
one diffuses the correction to the scan and predicts that, which is quicker to learn and stays stable at few steps.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...engines.runtimes.diffusion import signal_and_noise, step_times, stride_weights
from ..recipe import DiffusionNetwork
from .diffusion import DIFFUSION_STEPS, DiffusionUNet

GAIN = 2.0
USUAL_CORRECTION = 0.125


def _levels(times: Sequence[float], like: Tensor) -> tuple[Tensor, Tensor]:
    signal, noise = torch.tensor([signal_and_noise(time) for time in times], device=like.device).T
    return signal.view(-1, 1, 1, 1), noise.view(-1, 1, 1, 1)


class Diffusion(nn.Module):
    def __init__(self, shape: DiffusionNetwork) -> None:
        super().__init__()
        self.unet = DiffusionUNet(shape.widths, shape.depths, shape.compact)
        self.predicts_noise = not shape.compact

    def encode(self, image: Tensor, scan: Tensor) -> Tensor:
        return GAIN * (image - (scan if self.unet.compact else 0.5))

    def decode(self, signal: Tensor, scan: Tensor) -> Tensor:
        return signal / GAIN + (scan if self.unet.compact else 0.5)

    def predict(self, scan: Tensor, diffused: Tensor, signal: Tensor, embedded: Tensor) -> Tensor:
        """The noise, or the encoded image."""
        if self.unet.compact:  # each side is brought near unit size (Karras et al., 2022)
            trust = signal * USUAL_CORRECTION / (1 - signal * signal * (1 - USUAL_CORRECTION**2))
            diffused = diffused * trust
        output: Tensor = self.unet(scan, diffused, embedded)
        return output * USUAL_CORRECTION if self.unet.compact else output

    def errors(self, scan: Tensor, truth: Tensor, start: Tensor, times: Sequence[float], noise: Tensor) -> Tensor:
        """The prediction's error at each pixel, after the forward process of equation 4 from `start`."""
        signal, spread = _levels(times, scan)
        embedded = self.unet.embed(torch.tensor(times, device=scan.device))
        prediction = self.predict(scan, signal * self.encode(start, scan) + spread * noise, signal, embedded)
        return prediction - (noise if self.predicts_noise else self.encode(truth, scan))

    def _denoised(self, scan: Tensor, diffused: Tensor, times: Sequence[float]) -> Tensor:
        signal, spread = _levels(times, scan)
        prediction = self.predict(scan, diffused, signal, self.unet.embed(torch.tensor(times, device=scan.device)))
        return ((diffused - spread * prediction) / signal).clamp(-1, 1) if self.predicts_noise else prediction

    def diffused_of(self, scan: Tensor, state: Tensor, signal: Tensor) -> Tensor:
        """What the runtimes' `state` stands for."""
        return GAIN * state if self.unet.compact else GAIN * state + signal * self.encode(scan, scan)

    def estimate(self, scan: Tensor, state: Tensor, times: Sequence[float]) -> Tensor:
        """The clean image, as seen from a point on the deterministic path."""
        signal, _ = _levels(times, scan)
        diffused = self.diffused_of(scan, state, signal)
        return self.decode(self._denoised(scan, diffused, times), scan)

    @torch.no_grad()
    def path(self, scan: Tensor, steps: int) -> Iterator[Tensor]:
        """The state at each of `steps` + 1 times. The last is the result less the scan."""
        state = torch.zeros_like(scan)
        yield state
        for time in step_times(steps):
            keep, take = stride_weights(time, max(time - 1 / steps, 0))
            state = keep * state + take * (self.estimate(scan, state, [time]) - scan)
            yield state

    def deterministic(self, scan: Tensor, steps: int) -> Tensor:
        *_, state = self.path(scan, steps)
        return scan + state

    @torch.no_grad()
    def ancestral(self, scan: Tensor, generator: torch.Generator, steps: int = DIFFUSION_STEPS) -> Tensor:
        """One sample by equation 7, written through the predicted image so that it serves both predictions."""

        def fresh() -> Tensor:
            return torch.randn(scan.shape, generator=generator).to(scan.device)

        diffused = fresh()
        for time in step_times(steps):
            signal, noise = signal_and_noise(time)
            next_signal, next_noise = signal_and_noise(max(time - 1 / steps, 0))
            alpha = (signal / next_signal) ** 2
            denoised = self._denoised(scan, diffused, [time])
            mean = alpha**0.5 * next_noise**2 * diffused + next_signal * (1 - alpha) * denoised
            diffused = mean / noise**2 + (1 - alpha) ** 0.5 * next_noise / noise * fresh()
        return self.decode(diffused, scan)


def smooth_l1(errors: Tensor, weight: Tensor | float = 1.0) -> Tensor:
    """Equation 8."""
    return (functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none") * weight).mean()


class SamplerStep(nn.Module):
    """A model that predicts the image, in the form that `engines.runtimes.diffusion` describes."""

    embeddings: Tensor
    signals: Tensor

    def __init__(self, model: Diffusion, steps: int) -> None:
        super().__init__()
        self.model = model
        times = step_times(steps)
        like = next(model.parameters())
        self.register_buffer("embeddings", model.unet.embed(torch.tensor(times, device=like.device)).detach())
        self.register_buffer("signals", _levels(times, like)[0].view(-1, 1))

    def forward(self, image: Tensor, state: Tensor, step: Tensor) -> Tensor:
        model = self.model
        signal = (step[None] @ self.signals).view(1, 1, 1, 1)  # `step` is one-hot, so the product picks a row
        prediction = model.predict(image, model.diffused_of(image, state, signal), signal, step[None] @ self.embeddings)
        return model.decode(prediction, image)
