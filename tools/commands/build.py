"""`unspeckle build`."""

import tempfile
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ...engines.catalogue import DEFAULT_ENGINE, PLAN_SUFFIXES, find_network, with_steps
from ...engines.errors import UnspeckleError
from ...engines.runtimes.gpu.drivers import open_driver
from ...engines.runtimes.gpu.drivers.contract import NoGpuError
from ...engines.runtimes.gpu.tensorrt.building import BuildSpec, build_plan, named_targets
from ...engines.runtimes.gpu.tensorrt.library import Library, load_library
from ...engines.runtimes.gpu.tensorrt.precision import is_quantized, read_network
from ...engines.storage.atomic import write_atomically
from .. import options


def build(
    engine: options.Engine = DEFAULT_ENGINE,
    steps: options.SamplerSteps = None,
    precision: Annotated[Literal["fp16", "int8", "fp32"], Option(help="int8 quantizes first.")] = "fp16",
    target: Annotated[str | None, Option(help="A GPU family, such as sm86.", show_default="this GPU")] = None,
    output: Annotated[Path | None, Option("--output", "-o", dir_okay=False, help="Also write FILE.engine.")] = None,
) -> None:
    engine = with_steps(engine, steps)
    network = find_network(engine)
    library = load_library()
    if output and output.suffix.lower() not in PLAN_SUFFIXES:
        raise UnspeckleError(f"{output} would not be taken as an engine; end its name in {', '.join(PLAN_SUFFIXES)}")
    quantized = is_quantized(read_network(network))
    sm, device_name = _gpu(library, target)
    with tempfile.TemporaryDirectory() as scratch:
        if precision == "int8" and not quantized:
            from ...calibration.export.quantization import quantize_network

            int8_network = Path(scratch, f"{network.stem}-int8.onnx")
            quality = quantize_network(network, int8_network)
            print(f"INT8 loses {quality.loss_db:.2f} dB on simulated scans")
            network = int8_network
        spec = BuildSpec(network, precision, sm, device_name)
        plan = build_plan(library, spec)
        cached = spec.cache_entry(library).write(plan)
    if output:
        write_atomically(output, plan)
    written = output or cached
    if not written:
        raise UnspeckleError("the engine was built, but the cache cannot take it; name a file with -o")
    is_found_by_name = not output and (precision == "fp16" or quantized)
    print(f"Wrote {written}. Use it with --engine {engine if is_found_by_name else written}")


def _gpu(library: Library, target: str | None) -> tuple[int, str]:
    """The GPU family to build for, and the GPU's name if it is this machine's."""
    targets = {f"sm{sm}": sm for sm in named_targets(library)}
    name = None if target is None else target.lower().replace("_", "")
    if name in targets:
        return targets[name], ""
    others = f"--target takes {', '.join(targets)}" if targets else "only tensorrt-rtx can build for another GPU"
    try:
        driver = open_driver()
    except NoGpuError as error:
        raise UnspeckleError(f"there is no GPU here to build {target or 'an engine'} for; {others}") from error
    if name not in (None, f"sm{driver.sm}"):
        raise UnspeckleError(f"this GPU is sm{driver.sm}, not {target}; {others}")
    return driver.sm, driver.device_name
