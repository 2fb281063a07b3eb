"""`unspeckle distill`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...engines.errors import UnspeckleError
from ...engines.storage.cache import digest
from .. import options, training_run


def distill(
    teacher: Annotated[Path, Argument(help="The .checkpoint.safetensors of `unspeckle train --recipe ddpm`.")],
    scans: training_run.Scans,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="NAME.onnx gives NAME-4.onnx, NAME-2.onnx and NAME-1.onnx.")
    ],
    recipe: training_run.RecipeName = "distillation",
    steps: training_run.Steps = None,
    seed: training_run.Seed = None,
    device: training_run.Device = "auto",
    precision: training_run.Precision = "auto",
    threads: options.Threads = None,
) -> None:
    training_run.require_training()
    from ...calibration.data.scans import load_scans
    from ...calibration.recipe import DistillationRecipe, kind_of, load_recipe
    from ...calibration.training.devices import open_devices
    from ...calibration.training.tasks.distillation import ENGINE_STEPS, DistillationTask, student_path
    from ...calibration.training.teacher import load_teacher
    from ...calibration.training.trainer import Trainer

    training_run.check_output(output, [student_path(output, count) for count in ENGINE_STEPS])
    plan = load_recipe(recipe, steps=steps, seed=seed)
    if not isinstance(plan, DistillationRecipe):
        raise UnspeckleError(f"{recipe} is a {kind_of(plan)} recipe; use it with `unspeckle train`")
    if plan.steps < plan.rounds:
        raise UnspeckleError(f"{plan.rounds} halvings need at least as many training steps; raise --steps")
    task = partial(DistillationTask, load_teacher(teacher))
    checkpoint = training_run.checkpoint_of(output)
    if checkpoint.resolve() == teacher.resolve():
        raise UnspeckleError(f"the students' checkpoint would replace {teacher}; choose another output name")
    with open_devices(device, precision, threads) as devices:
        trainer = Trainer(plan, load_scans(scans, plan.scans), checkpoint, devices, task, digest(teacher.read_bytes()))
        training_run.run_to_the_end(trainer, devices, plan.steps, output)
