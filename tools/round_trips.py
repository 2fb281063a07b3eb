"""Takes a small picture through each codec and back, as a codec that is merely installed may still not work."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, get_args

import numpy as np

from ..engines.errors import UnspeckleError
from ..engines.pixels.arrays import Pixels
from ..stream.files import open_recording, write_recording
from ..stream.files.contract import DEFAULT_SYNTAX, Origin, TransferSyntax
from ..stream.files.kinds import IMAGE_SUFFIXES, MOTION_JPEG_SUFFIXES, VIDEO_SUFFIXES

if TYPE_CHECKING:  # each library is imported within its check, so that a broken one fails only that
    from pydicom import Dataset

MEAN_ERROR_LEVELS = 3  # that a lossy codec may cost
_X265_OPTIONS = {"x265-params": "log-level=none:bframes=0"}  # with B-frames, a lone frame gets a random timestamp
_SAMPLE: Pixels = np.add.outer(np.arange(64), 2 * np.arange(96)).astype(np.uint8)

Writer = Callable[[Path], None]  # stores the sample in a file of this name


def check_video() -> str:
    suffixes = (*VIDEO_SUFFIXES, *MOTION_JPEG_SUFFIXES)
    writers: dict[str, Writer] = {suffix: partial(_write, suffix=suffix) for suffix in suffixes}
    writers["H.265"] = partial(_write_foreign_video, "libx265", "yuv420p", _X265_OPTIONS)
    writers["Motion JPEG"] = partial(_write_foreign_video, "mjpeg", "yuvj420p", {})
    return _check_all(writers)


def check_images() -> str:
    writers: dict[str, Writer] = {suffix: partial(_write, suffix=suffix) for suffix in IMAGE_SUFFIXES}
    return _check_all(writers)


def check_sequences() -> str:
    suffixes = (".mha", ".nrrd", ".nii", ".nii.gz", ".npy")
    writers: dict[str, Writer] = {suffix: partial(_write, suffix=suffix) for suffix in suffixes}
    return _check_all(writers)


def check_dicom() -> str:
    writers: dict[str, Writer] = {
        syntax: partial(_write, suffix=".dcm", syntax=syntax) for syntax in get_args(TransferSyntax)
    }
    writers["JPEG"] = partial(_write_foreign_dicom, lossless=False)
    writers["lossless JPEG"] = partial(_write_foreign_dicom, lossless=True)
    return _check_all(writers)


def _check_all(writers: dict[str, Writer]) -> str:
    names_by_cause: dict[str, list[str]] = {}
    for name, write in writers.items():
        try:
            _round_trip(write)
        except Exception as error:  # whatever a library raises is the finding
            names_by_cause.setdefault(_cause(error), []).append(name)
    if names_by_cause:
        failures = "; ".join(f"{', '.join(names)}: {cause}" for cause, names in names_by_cause.items())
        raise UnspeckleError(failures, "in the unspeckle folder run: pip install --force-reinstall .")
    return ", ".join(writers)


def _cause(error: Exception) -> str:
    """The library's own words, as ours would call the sample damaged."""
    first: BaseException = error
    while first.__cause__:
        first = first.__cause__
    return " ".join(f"{type(first).__name__}: {first}".split())


def _round_trip(write: Writer) -> None:
    with TemporaryDirectory() as folder:
        write(path := Path(folder, "sample"))
        (picture,) = open_recording(path).pictures()
    # Some formats hold no grey, and give three equal channels back.
    error = np.abs(np.atleast_3d(picture.pixels) - np.atleast_3d(_SAMPLE).astype(float)).mean()
    if error > MEAN_ERROR_LEVELS:
        raise ValueError(f"the picture comes back {error:.0f} grey levels off")


def _write(path: Path, suffix: str, syntax: TransferSyntax = DEFAULT_SYNTAX) -> None:
    """As `replay` does, from a source of the kind that this output needs."""
    if suffix == ".dcm":
        source = path.with_name("source.dcm")
        _sample_as_dicom().save_as(source, enforce_file_format=True)
    else:
        source = path.with_name("source.npy")
        np.save(source, _SAMPLE)
    recording = open_recording(source)
    write_recording(path, suffix, recording.pictures(), Origin(recording, transfer_syntax=syntax))


def _write_foreign_video(codec: str, pixel_format: str, options: dict[str, str], path: Path) -> None:
    """With a codec that scanners write, and that we only read."""
    import av

    with av.open(path, "w", "mov") as container:
        stream = container.add_stream(codec, 30, options)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height, stream.codec_context.width = _SAMPLE.shape
        stream.codec_context.pix_fmt = pixel_format
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([_SAMPLE] * 3), "rgb24")))
        container.mux(stream.encode(None))


def _write_foreign_dicom(path: Path, lossless: bool) -> None:
    """In JPEG, which scanners write, and which we only read."""
    from imagecodecs import jpeg8_encode
    from pydicom import uid
    from pydicom.encaps import encapsulate

    scan = _sample_as_dicom()
    scan.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1 if lossless else uid.JPEGBaseline8Bit
    scan.PixelData = encapsulate([bytes(jpeg8_encode(_SAMPLE, lossless=lossless))])
    scan.save_as(path, enforce_file_format=True)


def _sample_as_dicom() -> "Dataset":
    from pydicom import Dataset, uid

    scan = Dataset()
    scan.set_pixel_data(_SAMPLE, "MONOCHROME2", 8)
    scan.SOPClassUID = uid.UltrasoundImageStorage
    return scan
