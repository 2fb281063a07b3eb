"""Replay's and the node's speed beside that of their parts, and replay's memory. It takes about a minute."""

import subprocess
import tempfile
import time
from collections import deque
from contextlib import closing
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
from pacs import Pacs
from pydicom import uid
from pydicom.encaps import encapsulate
from running import COMMAND, eventually
from samples import dicom, frames_of

from unspeckle import Despeckler
from unspeckle.engines.settings import Settings
from unspeckle.stream.files import open_recording
from unspeckle.stream.pacs.peers import Destination
from unspeckle.stream.pacs.sender import Sender
from unspeckle.stream.simulation.phantom import Phantom
from unspeckle.tools.replay.job import Replayer, ReplaySettings

LONG, SHORT = 240, 60  # frames
OTHER_FORMATS = (".mha", ".nrrd", ".nii.gz", ".npy", ".tif", ".mkv", ".avi", ".mp4", ".mjpeg")
NODE_CINES, NODE_STILLS = 4, 30


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def replayer(engine, syntax="rle"):
    return Replayer(ReplaySettings(Settings(engine), transfer_syntax=syntax))


def save_as_scanners_do(path, frames):
    """In colour, as JPEG."""
    colour = [np.dstack([frame] * 3) for frame in frames]
    scan = dicom(colour, "RGB", uid.JPEGBaseline8Bit, PhotometricInterpretation="YBR_FULL_422")
    scan.PixelData = encapsulate([bytes(imagecodecs.jpeg8_encode(each, 90, subsampling="422")) for each in colour])
    scan.save_as(path, enforce_file_format=True)


def cases(folder, frames):
    """Each has a name, a source, the kind of output, and its DICOM syntax."""
    long, short, jpeg = (folder / name for name in ("long.dcm", "short.dcm", "jpeg.dcm"))
    dicom(frames).save_as(long)
    dicom(frames[:SHORT]).save_as(short)
    save_as_scanners_do(jpeg, frames[: LONG // 2])

    def converted(source, suffix, syntax="rle"):
        replayer("none", syntax).to_file(open_recording(source), path := folder / f"{syntax}{suffix}", suffix)
        return path

    yield "DICOM, uncompressed to RLE", long, ".dcm", "rle"
    yield "DICOM, RLE", converted(long, ".dcm"), ".dcm", "rle"
    yield "DICOM, colour JPEG to RLE", jpeg, ".dcm", "rle"
    yield "DICOM, JPEG-LS", converted(short, ".dcm", "jpeg-ls"), ".dcm", "jpeg-ls"
    yield "DICOM, uncompressed to JPEG 2000", short, ".dcm", "jpeg-2000"
    for suffix in OTHER_FORMATS:
        yield f"`{suffix}`", converted(short, suffix), suffix, "rle"


def formats():
    yield "In and out", "Replay, fps", "The engine alone", "The codecs alone", "Of the slower"
    phantom, despeckle = Phantom(), Despeckler()
    frames = [phantom.frame(index / 30) for index in range(LONG)]
    engine_rates = {}  # by the shape of the cine

    def engine_fps(cine):
        shape = (len(cine), *cine[0].shape)
        if shape not in engine_rates:
            deque(despeckle.video(cine[:8]), 0)  # which compiles
            engine_rates[shape] = len(cine) / seconds(deque, despeckle.video(cine), 0)
        return engine_rates[shape]

    with tempfile.TemporaryDirectory() as scratch:
        output, warm_up = Path(scratch, "out"), Path(scratch, "warm-up.dcm")
        dicom(frames[:8]).save_as(warm_up)
        filtering = {syntax: replayer("prssd", syntax) for syntax in ("rle", "jpeg-ls", "jpeg-2000")}
        for each in filtering.values():
            each.to_file(open_recording(warm_up), output, ".dcm")
        for name, source, suffix, syntax in cases(Path(scratch), frames):
            cine = frames_of(source)
            engine = engine_fps(cine)
            codecs = len(cine) / seconds(replayer("none", syntax).to_file, open_recording(source), output, suffix)
            both = len(cine) / seconds(filtering[syntax].to_file, open_recording(source), output, suffix)
            yield name, f"{both:.0f}", f"{engine:.0f}", f"{codecs:.0f}", f"{both / min(engine, codecs):.0%}"


def commands():
    yield "Case", "Result"
    phantom = Phantom()
    frames = [phantom.frame(index / 30) for index in range(SHORT)]
    with tempfile.TemporaryDirectory() as scratch:
        yield from whole_replays(Path(scratch), frames)
        yield from node(Path(scratch), frames)


def whole_replays(folder, frames):
    for repeats in (1, 12):
        dicom(frames * repeats).save_as(source := folder / "in.dcm")
        start, peak = time.perf_counter(), 0
        command = [*COMMAND, "replay", source, "-o", folder / "out.dcm", "--overwrite"]
        replay = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while replay.poll() is None:
            peak = max(peak, replay.memory_info().rss)
            time.sleep(0.05)
        assert replay.returncode == 0
        result = f"{time.perf_counter() - start:.1f} s with its start, {peak >> 20} MB at most"
        yield f"`replay` of a DICOM cine of {len(frames) * repeats} frames", result


def node(folder, frames):
    """The sender and the PACS share the node's cores."""
    cine, still = folder / "cine.dcm", folder / "still.dcm"
    dicom(frames).save_as(cine, enforce_file_format=True)
    dicom(frames[:1]).save_as(still, enforce_file_format=True)
    with Pacs() as pacs:
        command = [*COMMAND, "node", "--port", "0", "--send", pacs.address, "--spool", folder / "spool"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                address = next(line for line in process.stdout if "Listening as" in line).split()[4].rstrip(",")

                def pass_through(*files):
                    expected = len(pacs.stored) + len(files)
                    with closing(Sender(Destination.parse(address), "SCANNER")) as scanner:
                        for file in files:
                            scanner.send(file)
                    eventually(lambda: len(pacs.stored) == expected)

                pass_through(cine, still)  # which loads the engine
                yield "One still through the node, from sent to stored", f"{1000 * seconds(pass_through, still):.0f} ms"
                rate = NODE_STILLS / seconds(pass_through, *[still] * NODE_STILLS)
                yield f"{NODE_STILLS} stills through the node", f"{rate:.0f} a second"
                rate = NODE_CINES * len(frames) / seconds(pass_through, *[cine] * NODE_CINES)
                yield f"{NODE_CINES} cines of {len(frames)} frames through the node", f"{rate:.0f} fps"
            finally:
                process.terminate()
