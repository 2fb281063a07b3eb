"""`unspeckle train`."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec.structs import replace
from typer import Argument, Option

from ...engines.atomic import check_writable
from ...engines.errors import UnspeckleError
from ...stream.lifeline import stop_on_signals
from .. import options
from ..extras import require
from ..progress import progress_bar


def train(
    scans: Annotated[Path, Argument(help="A folder of real scans: images, videos or DICOM files.")],
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The ONNX file to write.")],
    recipe: Annotated[str, Option(help="A shipped recipe's name, or a TOML file.")] = "prssd",
    steps: Annotated[int | None, Option(min=1, help="Replaces the recipe's.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Replaces the recipe's.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="auto takes CUDA where torch has it.")] = "auto",
    threads: options.Threads = None,
) -> None:
    require("train", "torch", "onnx", "onnxscript", "safetensors")
    if output.suffix != ".onnx":
        raise UnspeckleError(f"{output} would not be taken as an engine; end its name in .onnx")
    checkpoint = output.with_suffix(".checkpoint.safetensors")
    if output.exists() and not checkpoint.exists():
        raise UnspeckleError(f"{output} exists already; delete it or choose another name")
    check_writable(output)
    from ...calibration.export import export_onnx
    from ...calibration.recipe import load_recipe
    from ...calibration.scans import load_scans
    from ...calibration.training import Trainer, choose_device

    plan = load_recipe(recipe)
    plan = replace(plan, steps=steps or plan.steps, seed=plan.seed if seed is None else seed)
    trainer = Trainer(plan, load_scans(scans), checkpoint, choose_device(device, threads))
    if trainer.steps_done:
        print(f"Resuming from step {trainer.steps_done} of {plan.steps}", flush=True)
    stop, mean_loss = stop_on_signals(), None
    with progress_bar(plan.steps, trainer.steps_done) as advance:
        for loss in trainer.steps():
            mean_loss = loss if mean_loss is None else 0.99 * mean_loss + 0.01 * loss
            advance(f"loss {mean_loss:.4f}")
            if stop.is_set():
                trainer.save()
                raise UnspeckleError(f"stopped at step {trainer.steps_done}; run the same command to resume")
    export_onnx(trainer.network, trainer.task.signature, output)
    print(f"Wrote {output}")
