"""The engines that can be named."""

from dataclasses import dataclass
from pathlib import Path

from .errors import UnspeckleError

WEIGHTS = Path(__file__).parent / "weights"
DEFAULT_ENGINE = "prssd"
UNFILTERED = "none"
PLAN_SUFFIXES = (".engine", ".plan", ".trt")  # compiled by TensorRT


@dataclass(frozen=True)
class Engine:
    name: str
    summary: str
    network: Path | None = None


ENGINES = {
    engine.name: engine
    for engine in (
        Engine("prssd", "PR-SSD U-Net at real-time width", WEIGHTS / "prssd.onnx"),
        Engine("prssd-fast", "A smaller one, for large frames and slow machines", WEIGHTS / "prssd-fast.onnx"),
        Engine(UNFILTERED, "Passes frames through unchanged"),
    )
}


def fallbacks(name: str) -> tuple[str, ...]:
    """The ever cheaper engines below this one."""
    ladder = (DEFAULT_ENGINE, "prssd-fast", UNFILTERED)
    return ladder[ladder.index(name) + 1 :] if name in ladder else ladder


def find_engine(name_or_path: str | Path) -> Engine:
    if isinstance(name_or_path, str) and name_or_path in ENGINES:
        return ENGINES[name_or_path]
    path = Path(name_or_path)
    if path.suffix.lower() not in (".onnx", *PLAN_SUFFIXES):
        raise UnspeckleError(f"unknown engine {str(name_or_path)!r}; choose {', '.join(ENGINES)} or an .onnx file")
    if not path.is_file():
        raise UnspeckleError(f"the engine {path} does not exist; check the path")
    return Engine(path.name, "Your own network", path)


def find_network(name_or_path: str) -> Path:
    network = find_engine(name_or_path).network
    if network is None or network.suffix.lower() != ".onnx":
        networks = ", ".join(name for name, engine in ENGINES.items() if engine.network)
        raise UnspeckleError(f"{name_or_path} is not an ONNX network; choose {networks} or an .onnx file")
    return network
