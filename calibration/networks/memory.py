"""The real-time U-Net with a past. `engines/runtimes/memory/contract.py` says what is computed around it.

A small network judges where the past still agrees with the scan. The U-Net then despeckles the new running mean, which
holds several looks at the tissue where the gate is open, and is the scan itself where it is shut. It is also told
the news: how the scan and the last result differ from that mean. By those it tells a rough patch from a finding.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...engines.runtimes.memory.contract import GATE_PX, MOST_MEMORY
from .prssd import BLOCK, RealTimeUNet

LOOK_WIDTH, VOTE_WIDTH, NEWS_WIDTH = 16, 16, 32
REGION = 2  # gates each way. The usual unrest is taken over 3×3 regions.
FAINTEST = 2e-4  # unrest this small is rounding
GEARING = 4.0
FIRST_GATES = (0.3, 0.5)
# Training makes gates that hedge, and those use too little of a good past and leave ghosts of a stale one. So in use,
# each of the two logits is multiplied by its steepness, and its leaning is added.
STEEPNESS, LEANING = (1.3, 1.3), (0.5, -1.4)
ALLOWED_SHIFT = 2.5  # of a patch's mean grey, in slopes of the grain around it
GRAIN_REACH = 2  # gates each way


class Geared(nn.Conv2d):
    """Its weights are stored divided by GEARING, so that it learns that much faster than the trained U-Net."""

    def __init__(self, inputs: int, outputs: int, side: int, stride: int = 1, *, bias: bool = True) -> None:
        super().__init__(inputs, outputs, side, stride, (side - stride) // 2, bias=bias)
        for values in self.parameters():
            values.data /= GEARING

    def forward(self, input: Tensor) -> Tensor:
        bias = None if self.bias is None else GEARING * self.bias
        return functional.conv2d(input, GEARING * self.weight, bias, self.stride, self.padding)


class Guard(nn.Module):
    """From the past, less the scan, to how far each gate may open. It is a fixed rule, and learns nothing.

    The learnt gates take a change for speckle wherever all around is changing too, as in the wall of a heart. But new
    speckle shifts the mean of a patch only so far, for the grain that it has. Beyond that, the gates must shut.
    """

    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Buffer(_level_and_slope_filters(), persistent=False)

    def forward(self, past: Tensor) -> Tensor:
        # A level and two slopes. They are parted only once pooled, as OpenVINO slices planes slowly.
        cells, per_gate = functional.conv2d(past, self.filters, stride=BLOCK), GATE_PX // BLOCK
        # Of the patches that are as large as a gate and have their middle in it, the one that has shifted most.
        patches = functional.avg_pool2d(cells, per_gate, 1, per_gate // 2)
        shift = functional.max_pool2d(patches.abs(), per_gate + 1, per_gate)[:, :1]
        slopes = functional.avg_pool2d(cells.abs(), per_gate)[:, 1:].mean(1, keepdim=True)
        grain = functional.avg_pool2d(slopes, 2 * GRAIN_REACH + 1, 1, GRAIN_REACH, count_include_pad=False)
        allowed = ALLOWED_SHIFT * (grain + FAINTEST)
        share = allowed / torch.maximum(allowed, shift)
        return share * share


def _level_and_slope_filters() -> Tensor:
    """For a cell of the moved result, less the scan: its mean, and the differences of its halves down and across."""
    level = torch.full((BLOCK, BLOCK), 1 / BLOCK**2)
    slope = 2 * level
    slope[: BLOCK // 2] *= -1
    of_result = torch.stack([level, slope, slope.T])
    return torch.stack([of_result, torch.zeros_like(of_result)], 1)


class Gates(nn.Module):
    """From the past, less the scan, to the two gates.

    It looks for changes of two sizes, and sets each gate's unrest against that of its surroundings. So neither gain
    nor offset changes a gate.
    """

    def __init__(self) -> None:
        super().__init__()
        unrest_width = 2 * LOOK_WIDTH
        self.cells = Geared(2, LOOK_WIDTH, BLOCK, BLOCK, bias=False)
        self.fine = Geared(LOOK_WIDTH, LOOK_WIDTH, 3, bias=False)
        self.wide = Geared(LOOK_WIDTH, LOOK_WIDTH, 3, bias=False)
        self.surprise = Geared(unrest_width, unrest_width, 1)
        self.threshold = Geared(unrest_width, unrest_width, 1, bias=False)
        self.votes = Geared(unrest_width, VOTE_WIDTH, 3)
        self.verdict = Geared(VOTE_WIDTH, 2, 3)
        self.verdict.weight.data *= 0.1
        self.threshold.weight.data.copy_(-self.surprise.weight.data)
        self.verdict.bias = nn.Parameter(torch.tensor(FIRST_GATES).logit() / GEARING)
        self.steepness = nn.Buffer(torch.tensor(STEEPNESS).view(1, 2, 1, 1), persistent=False)
        self.leaning = nn.Buffer(torch.tensor(LEANING).view(1, 2, 1, 1), persistent=False)
        self.guard = Guard()

    def forward(self, past: Tensor) -> Tensor:
        cells = self.cells(past)
        fine = functional.avg_pool2d(self.fine(cells).abs(), GATE_PX // BLOCK)
        wide = self.wide(functional.avg_pool2d(cells, GATE_PX // BLOCK)).abs()
        unrest = torch.cat([fine, wide], 1)
        usual = functional.avg_pool2d(functional.avg_pool2d(unrest, REGION), 3, 1, 1, count_include_pad=False)
        per_size = 1 / (usual.mean(1, keepdim=True) + FAINTEST)
        surprise = self.surprise(unrest * _by_gate(per_size)) + _by_gate(self.threshold(usual * per_size))
        votes = self.votes(functional.leaky_relu(surprise, 0.1))
        logits = self.verdict(functional.leaky_relu(votes, 0.1)).to(past.dtype)
        in_use = torch.minimum(torch.sigmoid(self.steepness * logits + self.leaning), self.guard(past))
        if not self.training:
            return in_use
        # The gates learn from every other cine. The rest show the U-Net the past that it will get in use.
        is_as_in_use = torch.arange(len(logits), device=logits.device) % 2 == 1
        return torch.where(is_as_in_use[:, None, None, None], in_use.detach(), torch.sigmoid(logits))


def _by_gate(regions: Tensor) -> Tensor:
    gates: Tensor = functional.interpolate(regions, scale_factor=REGION)
    return gates


class Hints(nn.Module):
    """From the news to an addition to the U-Net's first features. It is 0 with no news, and before training."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.look = Geared(2, NEWS_WIDTH, BLOCK, BLOCK, bias=False)
        self.signed = nn.Conv2d(NEWS_WIDTH, width, 1, bias=False)
        self.rectified = nn.Conv2d(NEWS_WIDTH, width, 1, bias=False)
        self.look.weight.data *= 2 * GEARING
        nn.init.zeros_(self.signed.weight)
        nn.init.zeros_(self.rectified.weight)

    def forward(self, news: Tensor) -> Tensor:
        seen = self.look(news)
        hints: Tensor = self.signed(seen) + self.rectified(seen.abs())
        return hints


class MemoryUNet(nn.Module):
    """Maps (N, 1, H, W) images and their (N, 2, H, W) past to an estimate, and the two gates that mix the past in."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int], decoder_depths: Sequence[int] = ()) -> None:
        super().__init__()
        self.gates = Gates()
        self.unet = RealTimeUNet(widths, depths, decoder_depths=decoder_depths)
        self.hints = Hints(widths[0])
        self.stride = self.unet.stride
        self.enlarging = nn.Buffer(MOST_MEMORY * _bilinear_filters(), persistent=False)

    def forward(self, image: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.gates(past)
        # As a convolution, which OpenVINO runs five times as fast as its own bilinear resize.
        cells = functional.conv2d(functional.pad(gates[:, 1:], (1, 1, 1, 1), "replicate"), self.enlarging)
        mean = image + functional.pixel_shuffle(cells, GATE_PX) * past[:, 1:]
        news = torch.cat([image, image + past[:, :1]], 1) - mean
        return self.unet(mean, self.hints(news)), gates

    def still(self, image: Tensor) -> Tensor:
        """The same estimate as with a past of zeros, for less."""
        estimate: Tensor = self.unet(image)
        return estimate

    def folded_gains(self) -> dict[str, float]:
        """As `RealTimeUNet.folded_gains`."""
        geared = {f"gates.{name}": GEARING for name, _ in self.gates.named_parameters()}
        geared["hints.look.weight"] = GEARING
        return geared | {f"unet.{name}": gain for name, gain in self.unet.folded_gains().items()}


def _bilinear_filters() -> Tensor:
    """For each pixel of a cell, the weights of the 3×3 cells around it."""
    offsets = (torch.arange(GATE_PX) + 0.5) / GATE_PX - 0.5
    tents = (1 - (offsets[:, None] - torch.tensor([-1, 0, 1])).abs()).clamp(min=0)
    return torch.einsum("ya,xb->yxab", tents, tents).reshape(GATE_PX**2, 1, 3, 3)


def moved(planes: Tensor, places: Tensor, mode: str = "bilinear") -> Tensor:
    """`places` is (N, H, W, 2): for each pixel, the (x, y) from −1 to 1 where its tissue was."""
    return functional.grid_sample(planes, places, mode, "border", align_corners=False)


def with_memory(network: MemoryUNet, image: Tensor, recalled: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The result and the running mean as two planes, and the gates. `recalled` is the same two, `moved`."""
    estimate, gates = network(image, (recalled - image) * known)
    shares = MOST_MEMORY * known * functional.interpolate(gates, scale_factor=GATE_PX, mode="bilinear")
    return torch.cat([estimate, image], 1).lerp(recalled, shares), gates
