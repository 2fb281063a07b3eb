"""Replays one recording to one place."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...engines.pixels.depth import BitDepth
from ...engines.storage.atomic import atomic_path, exists, exists_already
from ...stream.files.contract import Picture, Recording
from ...stream.files.image import encode_image
from ...stream.files.kinds import IMAGE_SUFFIXES, WRITERS, suffix_of
from ...stream.files.patterns import matches
from ...stream.files.sequence import ImageSequence, write_sequence
from ..progress import progress_bar
from .job import Replayer, ReplayResult, ReplaySettings, own_suffix


def replay_one(
    order: ReplaySettings, source: Path, output: Path, numbered: bool, mask_path: Path | None, overwrite: bool
) -> ReplayResult:
    """If `numbered`, the output is a pattern."""
    recording = order.open(source)
    if order.echoes and not recording.holds_echoes:
        raise UnspeckleError(f"--echoes is for .npy, .mha, .nrrd and NIfTI, and {source} is a picture", "leave it out")
    inputs = list(recording.files.values()) if isinstance(recording, ImageSequence) else [source]
    if order.settings.mask:
        inputs.append(Path(order.settings.mask))
    outputs = list(matches(output).values()) if numbered else [output]
    if mask_path:
        outputs.append(mask_path)
    _check_free(outputs, inputs, overwrite)
    if mask_path and (mask_path.suffix.lower() != ".png" or os.path.realpath(mask_path) == os.path.realpath(output)):
        raise UnspeckleError(f"cannot save the mask as {mask_path}; give it a name of its own that ends in .png")
    suffix = output.suffix.lower() if numbered else suffix_for(recording, output)
    if numbered and suffix not in IMAGE_SUFFIXES:
        raise UnspeckleError(f"{output} is a pattern, which is for stills; end it in {', '.join(IMAGE_SUFFIXES)}")
    replayer = Replayer(order, keep_tissue=bool(mask_path))
    with progress_bar(recording.frame_count) as advance:
        if numbered:
            origin = replayer.origin(recording)
            write = partial(write_sequence, output, origin=origin, overwrite=overwrite)
            done = replayer.through(origin, write, lambda: advance("frames"))
        else:
            with atomic_path(output, overwrite=overwrite) as unfinished:
                done = replayer.to_file(recording, unfinished, suffix, lambda: advance("frames"))
    if mask_path and done.tissue is not None:
        with atomic_path(mask_path, overwrite=overwrite) as unfinished:
            unfinished.write_bytes(encode_image(Picture(done.tissue, 0), ".png", BitDepth(), replayer.description))
    return done


def suffix_for(recording: Recording, output: Path) -> str:
    """The kind of file that is to be written. DICOM files often have no ending, or one that says nothing."""
    suffix = suffix_of(output)
    if suffix not in WRITERS and (suffix == suffix_of(recording.path) or not suffix):
        return own_suffix(recording)
    return suffix


def _check_free(outputs: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    originals = {os.path.realpath(path) for path in inputs}
    for path in filter(exists, outputs):
        if os.path.realpath(path) in originals:
            raise UnspeckleError(f"{path} is the source, which is never overwritten; choose another output")
        if not overwrite:
            raise exists_already(path)
