"""Compiles a network into a TensorRT plan."""

import logging
import platform
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....masks.features import STRIDE as FEATURE_STRIDE
from ....masks.overlays import NETWORK as OVERLAYS
from ....storage.cache import CacheEntry, digest
from ...contract import STRIDE
from ...diffusion import STEP_INPUT
from ..drivers.contract import GpuError
from ..masks import FEATURE_PLANES
from .library import Library
from .precision import is_quantized, read_network, with_precision

log = logging.getLogger(__name__)

USUAL_SIDE = 1920  # covers 1920×1080 either way up
TUNED_FOR = (480, 640)
PROGRESS_EVERY_S = 2.0


def covering_side(height: int, width: int) -> int:
    """The longest side of the plan that takes this frame. Large plans need more memory, so they come in steps."""
    side = max(height, width)
    return USUAL_SIDE if side <= USUAL_SIDE else side + -side % 1024


@dataclass(frozen=True)
class BuildSpec:
    network: Path
    precision: str
    sm: int
    device_name: str
    longest_side: int = USUAL_SIDE

    def shapes(self, planes: int) -> list[tuple[int, ...]]:
        """Of an image that goes in: the least, the one to tune for, and the most."""
        largest = (self.longest_side, self.longest_side)
        if self.network == OVERLAYS:  # whose planes come last, at half the size
            sizes = ((FEATURE_STRIDE, FEATURE_STRIDE), TUNED_FOR, largest)
            return [(1, height // 2, width // 2, FEATURE_PLANES) for height, width in sizes]
        return [(1, planes, *size) for size in ((STRIDE, STRIDE), TUNED_FOR, largest)]

    def cache_entry(self, library: Library) -> CacheEntry:
        # Through onnx, so that weights in a separate data file count too.
        model = read_network(self.network)
        weights = digest(model.SerializeToString())
        precision = "int8" if is_quantized(model) else self.precision
        # The RTX edition finishes compiling on the card, so its plans suit a whole family.
        gpu = (self.sm, "" if library.is_rtx else self.device_name, platform.system(), platform.machine())
        shapes = (STRIDE, TUNED_FOR, self.longest_side)
        return CacheEntry((weights, library.edition, library.api.__version__, gpu, precision, shapes), ".engine")


def named_targets(library: Library) -> list[int]:
    """The GPUs that can be built for without one present."""
    names = library.api.ComputeCapability.__members__ if library.is_rtx else ()
    return [int(name[2:]) for name in names if name.startswith("SM")]


def build_plan(library: Library, spec: BuildSpec) -> bytes:
    name, started = spec.network.name, time.monotonic()
    model = with_precision(spec.network, spec.precision)
    log.info("Building %s for sm%d with %s, once", name, spec.sm, library.edition)
    library.errors.clear()
    builder = library.api.Builder(library.logger)  # made out here, as it must outlive all that it makes
    plan = _build_with(builder, library, spec, model)
    if plan is None:
        raise GpuError(f"TensorRT cannot build {name} ({library.complaint()})", "use --runtime openvino")
    log.info("Built %s in %.1f s", name, time.monotonic() - started)
    return plan


def _build_with(builder: Any, library: Library, spec: BuildSpec, model: bytes) -> bytes | None:
    api = library.api
    # Version 10 must be told. From 11 on there is no other kind, and the flag is on its way out.
    strongly_typed = getattr(api.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if strongly_typed is None else 1 << int(strongly_typed))
    parser = api.OnnxParser(network, library.logger)
    if not parser.parse(model):
        cause = " ".join(parser.get_error(0).desc().split())
        raise GpuError(f"TensorRT cannot take {spec.network.name} ({cause})", "use --runtime openvino")

    profile = builder.create_optimization_profile()
    for index in range(network.num_inputs):
        if (tensor := network.get_input(index)).name != STEP_INPUT:
            profile.set_shape(tensor.name, *spec.shapes(planes=tensor.shape[1]))
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    config.max_aux_streams = 0
    config.clear_flag(api.BuilderFlag.TF32)  # FP32 is the reference for the other precisions
    monitor = _progress_monitor(api)  # held here, as TensorRT keeps only a pointer to it
    config.progress_monitor = monitor
    if library.is_rtx:
        config.set_flag(api.BuilderFlag.REQUIRE_USER_ALLOCATION)  # without which it cannot go into a graph
        config.num_compute_capabilities = 1
        target = f"SM{spec.sm}" if spec.sm in named_targets(library) else "CURRENT"
        if not config.set_compute_capability(getattr(api.ComputeCapability, target), 0):
            return None
    plan = builder.build_serialized_network(network, config)
    return None if plan is None else bytes(plan)


def _progress_monitor(api: Any) -> Any:
    steps: dict[str, int] = {}
    logged_at = time.monotonic()

    class Monitor(api.IProgressMonitor):  # type: ignore[misc]
        def phase_start(self, phase: str, parent: str | None, count: int) -> None:
            steps[phase] = count

        def step_complete(self, phase: str, step: int) -> bool:
            nonlocal logged_at
            if time.monotonic() - logged_at > PROGRESS_EVERY_S:
                logged_at = time.monotonic()
                log.info("  %s: step %d of %d", phase, step + 1, steps[phase])
            return True

        def phase_finish(self, phase: str) -> None:
            pass

    return Monitor()
