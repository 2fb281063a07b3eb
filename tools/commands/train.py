"""`unspeckle train`."""

from typing import Annotated

from typer import Option

from ...engines.errors import UnspeckleError
from .. import options, training_run


def train(
    scans: training_run.Scans,
    output: training_run.Output,
    recipe: training_run.RecipeName = "prssd",
    steps: training_run.Steps = None,
    seed: training_run.Seed = None,
    width: Annotated[int | None, Option(min=1, max=128, help="Of prssd-paper's first level. The paper has 64.")] = None,
    device: training_run.Device = "auto",
    precision: training_run.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    training_run.check_output(output)
    from ...calibration.recipe import DistillationRecipe, load_recipe
    from ...calibration.rig import open_rig
    from ...calibration.scans import load_scans
    from ...calibration.training import Trainer

    plan = load_recipe(recipe, steps=steps, seed=seed, width=width)
    if isinstance(plan, DistillationRecipe):
        raise UnspeckleError(f"{recipe} needs a teacher; use it with `unspeckle distill`")
    with open_rig(device, precision, threads) as rig:
        trainer = Trainer(plan, load_scans(scans, plan.scans), training_run.checkpoint_of(output), rig)
        training_run.run_to_the_end(trainer, rig, plan.steps, output)
