"""Reads files by their content, and writes them by their name. Each library loads only when needed."""

from collections.abc import Iterable
from pathlib import Path

from ...engines.errors import UnspeckleError
from .contract import NotAScanError, Picture, Recording, damaged
from .patterns import is_pattern

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".mpeg", ".mpg", ".webm", ".gif")
_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"BM", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def open_recording(path: Path) -> Recording:
    if path.is_dir() or is_pattern(path):
        from .sequence import ImageSequence

        return ImageSequence(path)
    if not path.is_file():
        raise UnspeckleError(f"{path} does not exist or is not a file; check the path")
    with path.open("rb") as file:
        start = file.read(132)
    try:
        return _open_by_content(path, start)
    except NotAScanError as error:
        if path.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES):
            raise damaged(path, "it is empty" if not start else "its content is not what its name says") from error
        raise


def _open_by_content(path: Path, start: bytes) -> Recording:
    if not start:
        raise NotAScanError(f"{path} is empty; export or copy it again")
    if start[128:] == b"DICM" or path.suffix.lower() == ".dcm":
        from .dicom import DicomFile

        return DicomFile(path)
    if start.startswith(_IMAGE_SIGNATURES):
        from .image import ImageFile

        return ImageFile(path)
    from .video import VideoFile

    return VideoFile(path)


def write_recording(path: Path, pictures: Iterable[Picture], source: Recording) -> None:
    """Writes `pictures`, which are `source`'s own after filtering. Nothing appears until all is written."""
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES and is_pattern(path):
        from .sequence import write_sequence

        write_sequence(path, pictures, source)
    elif suffix in IMAGE_SUFFIXES:
        from .image import write_image

        write_image(path, pictures)
    elif suffix in VIDEO_SUFFIXES:
        from .video_writer import write_video

        write_video(path, pictures, source)
    else:
        raise UnspeckleError(f"cannot write {path}; end its name in {', '.join(IMAGE_SUFFIXES + VIDEO_SUFFIXES)}")
