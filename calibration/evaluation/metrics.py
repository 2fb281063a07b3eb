"""The quality figures. Images are grey levels from 0 to 255; docs/evaluation.md defines each figure."""

import math

import cv2
import numpy as np

from ...engines.pixels.arrays import Floats, Pixels
from ...stream.simulation.fields import blur
from ..data.speckle_statistics import TISSUE_SCALE_PX

FINE_SCALE_PX = 4.0
SDME_BLOCK = 5
MAPE_DARKEST = 10
STANDS_OUT = 5.0  # deviations of the texture
FAINTEST_TEXTURE = 0.8  # grey levels, so that no spot is fainter than 4 of them
ROUNDING_VARIANCE = 1 / 12  # of whole grey levels, and so the least that a region can have
ONE_DEVIATION_PERCENTILE = 68.3


def psnr_db(result: Floats, reference: Floats) -> float:
    from skimage.metrics import peak_signal_noise_ratio

    with np.errstate(divide="ignore"):
        return min(float(peak_signal_noise_ratio(reference, result, data_range=255)), 100)


def ssim(result: Floats, reference: Floats) -> float:
    from skimage.metrics import structural_similarity

    return float(structural_similarity(reference, result, data_range=255))


def snr_db(result: Floats, reference: Floats) -> float:
    return 10 * math.log10((float(np.mean(reference**2)) + 1e-6) / (float(np.mean((result - reference) ** 2)) + 1e-6))


def mape_percent(result: Floats, reference: Floats) -> float:
    """Near-black pixels would swamp it, so they are left out."""
    lit = reference >= MAPE_DARKEST
    return 100 * float(np.mean(abs(result[lit] - reference[lit]) / reference[lit])) if lit.any() else math.nan


def sdme_db(image: Floats) -> float:
    """The second-derivative-like measure of enhancement (Panetta et al., 2011)."""
    rows, columns = (side // SDME_BLOCK for side in image.shape)
    blocks = image[: rows * SDME_BLOCK, : columns * SDME_BLOCK].reshape(rows, SDME_BLOCK, columns, SDME_BLOCK)
    ends = blocks.max((1, 3)) + blocks.min((1, 3))
    middle = 2 * blocks[:, SDME_BLOCK // 2, :, SDME_BLOCK // 2]
    defined = ends != middle
    if not defined.any():
        return math.nan
    return -20 * float(np.mean(np.log(abs(ends - middle)[defined] / (ends + middle)[defined])))


def edge_preservation(result: Floats, reference: Floats) -> float:
    """The correlation of the two Laplacians (Sattar et al., 1997)."""
    one, other = (cv2.Laplacian(blur(image, 1, 1), -1).ravel() for image in (result, reference))
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


def enl(region: Floats) -> float:
    """The equivalent number of looks."""
    return float(region.mean() ** 2 / max(region.var(), ROUNDING_VARIANCE))


def cnr(inside: Floats, outside: Floats) -> float:
    return float(
        abs(inside.mean() - outside.mean()) / math.sqrt(max(inside.var() + outside.var(), 2 * ROUNDING_VARIANCE))
    )


def gcnr(inside: Floats, outside: Floats) -> float:
    """One less the overlap of the two histograms (Rodriguez-Molares et al., 2020)."""
    shares = [np.histogram(region, 128, (0, 256))[0] / region.size for region in (inside, outside)]
    return 1 - float(np.minimum(*shares).sum())


def texture(patch: Floats) -> float:
    """The spread of what varies faster than tissue does."""
    return float((patch - blur(patch, TISSUE_SCALE_PX, TISSUE_SCALE_PX)).std())


def blur_within(image: Floats, area: Floats, sigma_px: float) -> Floats:
    """The local mean of only those pixels at which `area` is 1."""
    return blur(image * area, sigma_px, sigma_px) / np.maximum(blur(area, sigma_px, sigma_px), 1e-6)


def fine_texture(image: Floats) -> Floats:
    return image - blur(image, FINE_SCALE_PX, FINE_SCALE_PX)


def texture_left(given: Pixels, result: Pixels, where: Pixels) -> float:
    """In any tissue, so fine anatomy counts as well as speckle."""
    before, after = (float(fine_texture(image.astype(np.float32))[where].std()) for image in (given, result))
    return after / before if before else math.nan


def _crossing(profile: Floats, level: float) -> float:
    """Where a profile that starts above `level` first falls to it."""
    below = np.flatnonzero(profile <= level)
    if not len(below) or not below[0]:
        return math.nan
    at = int(below[0])
    return at - float((level - profile[at]) / (profile[at - 1] - profile[at]))


def point_width_px(profile: Floats) -> float:
    """The full width at half height of the peak in a profile's middle."""
    start = len(profile) // 2 - 2
    peak = start + int(profile[start : start + 5].argmax())
    floor = (profile[:3].mean() + profile[-3:].mean()) / 2
    return sum(_crossing(side, (profile[peak] + floor) / 2) for side in (profile[peak:], profile[peak::-1]))


def edge_width_px(profile: Floats) -> float:
    """From 10% to 90% of the step between the profile's ends, outwards from its middle."""
    start, end = profile[:6].mean(), profile[-6:].mean()
    if start == end:
        return math.nan
    rising = (profile - start) / (end - start)
    middle = int(np.argmin(abs(rising - 0.5)))
    return _crossing(rising[middle::-1], 0.1) + _crossing(-rising[middle:], -0.9)


def seen_share(put: Pixels, seen: Floats) -> float:
    """The multiple of an inserted target that best fits the change which it made in the result."""
    return float((seen * put).sum() / max((put * put).sum(), 1e-9))


def kept_share(put: Pixels, seen: Floats) -> float:
    """How much of an inserted target's contrast comes through. Overshoot counts against it too."""
    return 1 - abs(1 - seen_share(put, seen))


def layers_kept(given: Floats, result: Floats, turn: float) -> float:
    """Averaging along the layers leaves their contrast, and little of the speckle."""
    reach = np.rint(7 * np.array([math.cos(turn), math.sin(turn)])).astype(int)
    along = cv2.line(np.zeros((15, 15), np.float32), (7 - reach).tolist(), (7 + reach).tolist(), 1)
    before, after = (
        cv2.filter2D(patch - blur(patch, TISSUE_SCALE_PX, TISSUE_SCALE_PX), -1, along) for patch in (given, result)
    )
    return float((before * after).sum() / (before * before).sum())


def _standing_out(image: Floats) -> Floats:
    """Each place's contrast as a blob, in deviations of the texture around."""
    blobs = blur(image, 1.5, 1.5) - blur(image, 6, 6)
    deviation = float(np.percentile(abs(blobs), ONE_DEVIATION_PERCENTILE))
    return np.asarray(abs(blobs) / max(deviation, FAINTEST_TEXTURE))


def false_spots(given: Floats, result: Floats) -> int:
    """Blobs that look like findings in the result, and did not in the scan."""
    count, labels = cv2.connectedComponents((_standing_out(result) > STANDS_OUT).astype(np.uint8))
    in_the_scan = set(labels[_standing_out(given) > STANDS_OUT].tolist())
    return len(set(range(1, count)) - in_the_scan)


def gap_depth(image: Floats, down: Pixels, across: Pixels) -> float:
    """The mean dip between neighbours in a row of reflectors."""
    peaks = image[down, across]
    middles = image[(down[1:] + down[:-1]) // 2, (across[1:] + across[:-1]) // 2]
    return float(np.mean(np.minimum(peaks[1:], peaks[:-1]) - middles))
