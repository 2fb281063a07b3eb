"""What `train` and `distill` share: their options, and a run with progress that can be stopped and resumed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ..engines.errors import UnspeckleError
from ..engines.storage.atomic import check_writable
from ..stream.supervision.shutdown import stop_on_signals
from .extras import require
from .progress import progress_bar

if TYPE_CHECKING:
    from ..calibration.training.devices import Devices
    from ..calibration.training.trainer import Trainer

Scans = Annotated[Path, Argument(help="A folder of real scans: images, videos or DICOM files.")]
Output = Annotated[Path, Option("--output", "-o", dir_okay=False, help="The ONNX file to write.")]
RecipeName = Annotated[str, Option(help="A shipped recipe's name, or a TOML file.")]
Steps = Annotated[int | None, Option(min=1, help="Training steps. Replaces the recipe's.")]
Seed = Annotated[int | None, Option(min=0, help="Replaces the recipe's.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="auto takes CUDA where torch has it.")]
Precision = Annotated[Literal["auto", "fp32", "bf16", "fp16"], Option(help="auto is mixed on a GPU, fp32 on a CPU.")]


def require_training() -> None:
    require("train", "torch", "onnx", "onnxscript", "safetensors")


def checkpoint_of(output: Path) -> Path:
    return output.with_suffix(".checkpoint.safetensors")


def check_output(output: Path, written: Sequence[Path] = ()) -> None:
    require_training()
    if output.suffix != ".onnx":
        raise UnspeckleError(f"{output} would not be taken as an engine; end its name in .onnx")
    for path in written or [output]:
        if path.exists():
            raise UnspeckleError(f"{path} exists already; delete it or choose another name")
    check_writable(output)


def run_to_the_end(trainer: "Trainer", devices: "Devices", steps: int, output: Path) -> None:
    is_first_process = devices.rank == 0  # with several GPUs, it alone prints and exports
    if trainer.steps_done and is_first_process:
        print(f"Resuming from step {trainer.steps_done} of {steps}", flush=True)
    stop = stop_on_signals()
    mean_loss = None
    with progress_bar(steps, trainer.steps_done, shown=is_first_process) as advance:
        for loss in trainer.steps():
            mean_loss = loss if mean_loss is None else 0.99 * mean_loss + 0.01 * loss
            advance(f"loss {mean_loss:.4f}")
            if devices.any(stop.is_set()):
                trainer.save()
                raise UnspeckleError(f"stopped at step {trainer.steps_done}; run the same command to resume")
    if not is_first_process:
        return
    if written := trainer.task.export(output):
        print("Wrote", ", ".join(map(str, written)))
    else:
        print(f"Wrote the teacher {checkpoint_of(output)}. Make engines of it with `unspeckle distill`")
