"""The other ways in, on small and large inputs: the transform, the commands on folders, `view`, and start-up."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

import cv2
import numpy as np
from footage import LIVER, big_screen, real, resized
from running import COMMAND, viewer_url
from samples import save_video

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


def _view(clip, last):
    """Seconds from the command to the first frame, on to the last, and then back to the middle."""
    stamps = [time.perf_counter()]
    with subprocess.Popen([*COMMAND, "view", clip, "--port=0", "--no-open"], stdout=subprocess.PIPE, text=True) as view:
        try:
            url = viewer_url(view)
            for index in (0, last, last // 2):
                while urlopen(urljoin(url, f"frame?file=0&strength=0.7&frame={index}")).status != 200:
                    pass  # it is still seeking
                stamps.append(time.perf_counter())
        finally:
            view.terminate()
    return np.diff(stamps)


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
        for name, frames in (("640×480", resized(LIVER, (640, 480))), ("1080p", big_screen(LIVER))):
            times_s = _view(save_video(Path(scratch, f"{name}.mp4"), frames, crf=16), len(frames) - 1)
            yield (
                f"`view` of {len(frames)} frames of {name}",
                "{:.1f} s to the first frame, {:.1f} s on to the last, {:.2f} s back to the middle".format(*times_s),
            )
        for name, source in (("one still", stills / "breast/11.png"), ("a cine", real("cines", LIVER))):
            start = time.perf_counter()
            _run("evaluate", source, "-o", tempfile.mkdtemp(dir=scratch))
            yield f"`evaluate` of {name}, with its peers", f"{time.perf_counter() - start:.0f} s"
