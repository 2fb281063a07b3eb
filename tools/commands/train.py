"""`unspeckle train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ...engines.errors import UnspeckleError
from ...engines.storage.cache import digest
from .. import options, training_run


def train(
    scans: training_run.Scans,
    output: training_run.Output,
    recipe: training_run.RecipeName = "prssd",
    steps: training_run.Steps = None,
    seed: training_run.Seed = None,
    width: Annotated[int | None, Option(min=1, max=128, help="Of prssd-paper's first level. The paper has 64.")] = None,
    start_from: Annotated[Path | None, Option(help="A checkpoint, or a prssd's ONNX file, to train further.")] = None,
    device: training_run.Device = "auto",
    precision: training_run.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    training_run.check_output(output)
    from ...calibration.data.scans import load_scans
    from ...calibration.recipe import DistillationRecipe, load_recipe
    from ...calibration.training.devices import open_devices
    from ...calibration.training.starting import earlier_weights
    from ...calibration.training.trainer import Trainer

    plan = load_recipe(recipe, steps=steps, seed=seed, width=width)
    if isinstance(plan, DistillationRecipe):
        raise UnspeckleError(f"{recipe} needs a teacher; use it with `unspeckle distill`")
    checkpoint = training_run.checkpoint_of(output)
    if start_from and start_from.resolve() == checkpoint.resolve():
        raise UnspeckleError(f"{start_from} would be replaced; choose another output")
    earlier = earlier_weights(start_from) if start_from else None
    origin = digest(start_from.read_bytes()) if start_from else ""
    with open_devices(device, precision, threads) as devices:
        trainer = Trainer(plan, load_scans(scans, plan.scans), checkpoint, devices, origin=origin)
        if earlier:
            trainer.start_from(earlier)
        training_run.run_to_the_end(trainer, devices, plan.steps, output)
