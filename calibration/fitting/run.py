"""One calibration, from frames to a scanner record, within a time limit."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from msgspec.structs import replace as changed

from ...engines.pixels.arrays import Pixels
from ...engines.scanner.file import FORMAT_VERSION, Scanner
from ...engines.settings import Settings
from ..evaluation.peers import Method
from ..evaluation.pictures import Sample, patch_maps, sample_of
from .footage import MaskedFrame
from .judging import Judge, Test, compare, objection
from .measuring import measure_scanner, speckle_windows, time_engines
from .twin import fit_twin

log = logging.getLogger(__name__)

HELD_ASIDE_SHARE = 1 / 3  # the last frames, as neighbours in time are too alike to test on
EXPORT_S = 10.0
SHORTEST_TRAINING_S = 5.0
PICTURES = 3
# A share of the way from the general weights to the adapted ones, and a strength.
CANDIDATES = ((1.0, 1.0), (1.0, 0.94), (0.7, 0.94), (0.55, 0.94), (1.0, 0.88), (0.4, 0.9))


@dataclass(frozen=True)
class Calibration:
    scanner: Scanner
    verdict: str
    samples: list[Sample]
    maps: list[Pixels]
    tests: list[Test]


def run_calibration(
    shots: Sequence[MaskedFrame], settings: Settings, deadline: float | None, device: str, advance: Callable[[], None]
) -> Calibration:
    """Without a `deadline`, on the monotonic clock, it only measures."""
    measured = measure_scanner(shots)
    scanner = Scanner(FORMAT_VERSION, measured, time_engines(shots[0].frame, settings.runtime, settings.threads), None)
    cut = round(len(shots) * (1 - HELD_ASIDE_SHARE))
    taught = shots[:cut]
    judge = Judge(shots[cut:], measured)
    general = replace(settings, runtime="openvino", region="all", strength=1, temporal=True).despeckler()
    engines: dict[str, Method] = {"the general prssd": general}
    tests: list[Test] = []

    def concluded(verdict: str, network: bytes | None = None) -> Calibration:
        samples = _samples(judge, engines)
        maps = patch_maps(judge.cases)
        return Calibration(changed(scanner, network=network), verdict, samples, maps, tests)

    if not measured.grain:
        remedy = "Scan liver, thyroid or a uniform phantom too."
        return concluded(f"There is too little even tissue to measure the speckle in, or to adapt prssd. {remedy}")
    if deadline is None:
        return concluded("prssd was not adapted: that needs the train extra, and --minutes above 0.")
    windows = speckle_windows(taught)
    if not windows or not judge.is_able():
        return concluded("prssd was not adapted: these frames have too little even, mid-grey tissue to test it on.")
    from ..training.devices import open_devices
    from .adaptation import Adaptation

    twin = fit_twin(windows, measured, seed=0)
    judge.prepare()
    started = time.monotonic()
    before = judge.marks(general, general.video)
    now = time.monotonic()
    judging_s = 2 * len(CANDIDATES) * (now - started)  # in torch, each takes about twice as long as that one did
    seconds = deadline - now - judging_s - EXPORT_S
    if seconds < SHORTEST_TRAINING_S:
        return concluded("prssd was not adapted: measuring left no time for it. Raise --minutes.")
    log.info("Adapting prssd for up to %.0f s", seconds)
    with open_devices(device, "auto", settings.threads) as devices:
        adaptation = Adaptation(twin, taught, seconds, devices, advance)
    rejected = []
    for share, strength in CANDIDATES:
        adapted = adaptation.method(share, strength)
        after = judge.marks(adapted, adaptation.cine_method(share, strength))
        tests = compare(before, after)
        if not objection(tests):
            gain_db = after.simulated_psnr_db - before.simulated_psnr_db
            how = f"{adaptation.steps} steps, taken at {share:.0%}, with strength {strength:g}"
            verdict = f"The adapted prssd is kept ({how}): {gain_db:+.1f} dB on a simulation of the frames held aside."
            engines = {"before": general, "after": adapted}
            return concluded(verdict, adaptation.exported(share, strength))
        rejected.append((adapted, tests))
    adapted, tests = rejected[0]  # the report shows the whole adaptation
    engines = {"before, which stays in use": general, "after, which is not kept": adapted}
    return concluded(f"The adapted prssd is not kept, as {objection(tests)}. The general one stays in use.")


def _samples(judge: Judge, engines: dict[str, Method]) -> list[Sample]:
    cases = judge.cases[:: math.ceil(len(judge.cases) / PICTURES)]
    return [sample_of(case, {name: engine(case.image) for name, engine in engines.items()}) for case in cases]
