"""`unspeckle train`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from ...engines.cache import digest
from ...engines.errors import UnspeckleError
from .. import options, training_run


def train(
    scans: training_run.Scans,
    output: training_run.Output,
    recipe: training_run.RecipeName = "prssd",
    steps: training_run.Steps = None,
    seed: training_run.Seed = None,
    width: Annotated[int | None, Option(min=1, max=128, help="Of prssd-paper's first level. The paper has 64.")] = None,
    start: Annotated[Path | None, Option(help="A prssd checkpoint to go on from.")] = None,
    device: training_run.Device = "auto",
    precision: training_run.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    training_run.check_output(output)
    from ...calibration.recipe import DistillationRecipe, load_recipe
    from ...calibration.rig import open_rig
    from ...calibration.scans import load_scans
    from ...calibration.tasks.prssd import continued_task
    from ...calibration.training import Trainer

    plan = load_recipe(recipe, steps=steps, seed=seed, width=width)
    if isinstance(plan, DistillationRecipe):
        raise UnspeckleError(f"{recipe} needs a teacher; use it with `unspeckle distill`")
    with open_rig(device, precision, threads) as rig:
        task, origin = (partial(continued_task, start), digest(start.read_bytes())) if start else (None, "")
        trainer = Trainer(plan, load_scans(scans, plan.scans), training_run.checkpoint_of(output), rig, task, origin)
        training_run.run_to_the_end(trainer, rig, plan.steps, output)
