"""The other ways in, on small and large inputs: the transform, the commands on folders, and start-up."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from footage import LIVER, big_screen, real, resized
from running import COMMAND

from unspeckle.transforms import Despeckle

ROUNDS = 3


def _seconds(call):
    """The median of a few rounds."""
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def _run(*arguments, program=COMMAND):
    subprocess.run([*program, *arguments], check=True, capture_output=True)


def _command_s(*arguments, program=COMMAND):
    return _seconds(lambda: _run(*arguments, program=program))


class _Transformed:
    def __init__(self, images, transform):
        self.images, self.transform = images, transform

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.transform(self.images[index])


def _loader_rate(images, workers):
    import torch

    tensors = [torch.from_numpy(image)[None] / 255 for image in images]
    dataset = _Transformed(tensors, Despeckle(threads=1))
    loader = torch.utils.data.DataLoader(dataset, batch_size=8, num_workers=workers, persistent_workers=workers > 0)
    return len(images) / _seconds(lambda: list(loader))


def others():
    yield "Road", "Result"
    for side_px, count in ((112, 900), (512, 180)):
        images = resized(LIVER, (side_px, side_px)) * (count // 90)
        rates = (_loader_rate(images, workers) for workers in (0, 2))
        yield (
            f"`Despeckle` in a `DataLoader`, {side_px}×{side_px} floats",
            "{:.0f} images a second, and {:.0f} with two workers".format(*rates),
        )
    first_call = "import unspeckle, numpy; unspeckle.Despeckler()(numpy.random.rand(480, 640))"
    yield "From `import` to the first result", f"{_command_s('-c', first_call, program=[sys.executable]):.1f} s"
    yield "`unspeckle --help`", f"{_command_s('--help'):.1f} s"
    with tempfile.TemporaryDirectory() as scratch:
        still, output = Path(scratch, "screen.png"), Path(scratch, "out")
        cv2.imwrite(still, big_screen(LIVER)[0])
        yield (
            "`replay` of one 1080p still",
            f"{_command_s('replay', still, '-o', f'{output}.png', '--overwrite'):.1f} s",
        )
        stills = real("stills")
        count = sum(path.is_file() for path in stills.rglob("*"))
        # Each round has a folder of its own, as a batch skips what it has done before.
        batch_s = _seconds(lambda: _run("replay", stills, "-o", tempfile.mkdtemp(dir=scratch)))
        yield f"`replay` of a folder of {count} stills", f"{batch_s:.1f} s"
