"""The engines that can be named."""

from dataclasses import dataclass
from pathlib import Path

from .errors import UnspeckleError

WEIGHTS = Path(__file__).parent / "weights"
DEFAULT_ENGINE = "prssd"
DEFAULT_STRENGTH = 0.7
UNFILTERED = "none"
PLAN_SUFFIXES = (".engine", ".plan", ".trt")  # compiled by TensorRT
FILTER_SUFFIX = ".json"
DDPM_BY_STEPS = {4: "ddpm-4", 2: "ddpm-2", 1: "ddpm"}


@dataclass(frozen=True)
class Engine:
    name: str
    summary: str
    file: Path | None = None  # a network, or a filter's settings
    cheaper: str | None = "prssd-fast"  # the next rung of the ladder
    real_time: bool = True  # on a CPU. `live` first tries the others on small crops, as they may take seconds.

    @property
    def is_filter(self) -> bool:
        return self.file is not None and self.file.suffix.lower() == FILTER_SUFFIX


ENGINES = {
    engine.name: engine
    for engine in (
        Engine("prssd", "PR-SSD U-Net at real-time width", WEIGHTS / "prssd.onnx"),
        Engine(
            "prssd-fast", "A smaller one, for large frames and slow machines", WEIGHTS / "prssd-fast.onnx", UNFILTERED
        ),
        Engine(
            "prssd-large",
            "A wider one, for GPUs and replay",
            WEIGHTS / "prssd-large.onnx",
            "prssd",
            real_time=False,
        ),
        Engine(
            "prssd-paper",
            "PR-SSD-Net as published, for white noise",
            WEIGHTS / "prssd-paper.onnx",
            "prssd",
            real_time=False,
        ),
        Engine("ddpm", "Conditional DDPM, distilled to one step", WEIGHTS / "ddpm-1.onnx", "prssd"),
        Engine("ddpm-2", "The same with --steps 2", WEIGHTS / "ddpm-2.onnx", "ddpm", real_time=False),
        Engine("ddpm-4", "The same with --steps 4", WEIGHTS / "ddpm-4.onnx", "ddpm-2", real_time=False),
        Engine("mlnlm", "Maximum-likelihood non-local filter", WEIGHTS / "mlnlm.json", "prssd", real_time=False),
        Engine("mlnlm-local", "Its local form", WEIGHTS / "mlnlm-local.json"),
        Engine("hybrid", "Adaptive hybrid of four filters", WEIGHTS / "hybrid.json", "prssd", real_time=False),
        Engine("lprnn", "Logical-pool recurrent network", WEIGHTS / "lprnn.onnx", "prssd"),
        Engine(
            "lprnn-enhanced",
            "The same with its paper's contrast and sharpening",
            WEIGHTS / "lprnn-enhanced.onnx",
            "prssd",
        ),
        Engine(UNFILTERED, "Passes frames through unchanged", cheaper=None),
    )
}


def fallbacks(name: str) -> tuple[str, ...]:
    """The ever cheaper engines below this one."""
    cheaper = ENGINES[name].cheaper if name in ENGINES else DEFAULT_ENGINE
    return (cheaper, *fallbacks(cheaper)) if cheaper else ()


def with_steps(engine: str, steps: int | None) -> str:
    if steps is None:
        return engine
    if engine not in DDPM_BY_STEPS.values():
        raise UnspeckleError(f"only ddpm has steps to choose, and {engine} does not; leave them out")
    if steps not in DDPM_BY_STEPS:
        raise UnspeckleError(f"ddpm takes 1, 2 or 4 steps, not {steps}")
    if engine not in ("ddpm", DDPM_BY_STEPS[steps]):
        raise UnspeckleError(f"{engine} has its own number of steps; use ddpm with steps, or leave them out")
    return DDPM_BY_STEPS[steps]


def find_engine(name_or_path: str | Path) -> Engine:
    if isinstance(name_or_path, str) and name_or_path in ENGINES:
        return ENGINES[name_or_path]
    path = Path(name_or_path)
    if path.suffix.lower() not in (".onnx", FILTER_SUFFIX, *PLAN_SUFFIXES):
        raise UnspeckleError(f"unknown engine {str(name_or_path)!r}; choose {', '.join(ENGINES)} or an .onnx file")
    if not path.is_file():
        raise UnspeckleError(f"the engine {path} does not exist; check the path")
    return Engine(path.name, "Your own", path)


def find_network(name_or_path: str) -> Path:
    network = find_engine(name_or_path).file
    if network is None or network.suffix.lower() != ".onnx":
        networks = ", ".join(name for name, engine in ENGINES.items() if engine.file and not engine.is_filter)
        raise UnspeckleError(f"{name_or_path} is not an ONNX network; choose {networks} or an .onnx file")
    return network
