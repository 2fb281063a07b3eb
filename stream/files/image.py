"""Stills, and TIFF stacks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ...engines.arrays import Pixels, check_size
from ...engines.errors import UnspeckleError
from .contract import ASSUMED_FPS, Origin, Picture, Recording, UnreadableError, damaged

warnings.filterwarnings("ignore", module="PIL")  # what matters is raised as an error too

_FORMATS = {"PNG": ".png", "JPEG": ".jpg", "BMP": ".bmp", "TIFF": ".tif"}
_JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 98, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


class ImageFile(Recording):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as image:
            check_size(*image.size, path)
            # A JPEG's further images are thumbnails.
            self.frame_count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            self.suffix = _FORMATS.get(image.format or "", ".jpg")

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        try:
            with Image.open(self.path, formats=list(_FORMATS)) as image:
                yield image
        except UnidentifiedImageError as error:
            raise UnreadableError(f"{self.path} is not an image; give a video, image or DICOM file") from error
        except Image.DecompressionBombError as error:
            raise UnspeckleError(f"{self.path} is far larger than 8192×8192; crop it to the scan") from error
        except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:  # all are Pillow's word for damage
            raise damaged(self.path, error) from error

    def pictures(self) -> Iterator[Picture]:
        with self._opened() as image:
            for page in range(self.frame_count or 1):
                image.seek(page)
                check_size(*image.size, self.path)
                channels = self._decode(image, page)
                pixels, alpha = channels, None
                if channels.ndim == 3 and channels.shape[2] in (2, 4):
                    pixels, alpha = channels[..., 0 if channels.shape[2] == 2 else slice(3)], channels[..., -1]
                yield Picture(np.ascontiguousarray(pixels), page / ASSUMED_FPS, alpha)

    def _decode(self, image: Image.Image, page: int) -> Pixels:
        deep_colour = image.mode in ("RGB", "RGBA") and ";16" in str(image.tile) and image.format != "BMP"  # type: ignore[attr-defined]
        image.load()
        if deep_colour:  # which Pillow would cut to 8 bits
            encoded = np.memmap(self.path, np.uint8, "r")
            _, pages = cv2.imdecodemulti(encoded, cv2.IMREAD_UNCHANGED, None, (page, page + 1))
            return _swap_red_and_blue(pages[0])
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):
            return np.asarray(image).astype(np.uint16)
        if image.mode in ("I", "F"):
            raise UnspeckleError(f"{self.path} holds signed or 32-bit pixels; save it as 8 or 16 bit unsigned")
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return np.asarray(image.convert(mode + "A" * image.has_transparency_data))


def _swap_red_and_blue(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def encode_image(picture: Picture, suffix: str) -> bytes:
    lossless = suffix in (".png", ".tif", ".tiff")
    pixels = _with_alpha(picture) if lossless else picture.eight_bit()
    options = _JPEG_OPTIONS if suffix in (".jpg", ".jpeg") else []
    return cv2.imencode(suffix, _swap_red_and_blue(pixels), options)[1].tobytes()


def _with_alpha(picture: Picture) -> Pixels:
    if picture.alpha is None:
        return picture.pixels
    return np.dstack([picture.pixels] * (3 if picture.pixels.ndim == 2 else 1) + [picture.alpha])


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    if suffix in (".tif", ".tiff"):
        _write_tiff(path, pictures, origin.recording.frame_count)
        return
    first = next(pictures)
    if next(pictures, None):
        raise UnspeckleError(f"a {suffix} file can hold only one frame; write a video, a .tif or frames/%04d{suffix}")
    path.write_bytes(encode_image(first, suffix))


def _write_tiff(path: Path, pictures: Iterator[Picture], count: int | None) -> None:
    import tifffile

    first = next(pictures)
    # Plain TIFF, which more programs read, ends at 4 GB.
    with tifffile.TiffWriter(path, bigtiff=count is None or count * first.pixels.nbytes > 3e9) as stack:
        for picture in chain([first], pictures):
            pixels = _with_alpha(picture)
            colours = "minisblack" if pixels.ndim == 2 else "rgb"
            stack.write(pixels, photometric=colours, compression="zlib", compressionargs={"level": 1}, metadata=None)
