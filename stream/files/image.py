"""Stills, and TIFF stacks."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from ...engines.arrays import Pixels, check_size
from ...engines.atomic import atomic_path
from ...engines.errors import UnspeckleError
from .contract import ASSUMED_FPS, NotAScanError, Picture, damaged, eight_bit

warnings.filterwarnings("ignore", module="PIL")  # what matters is raised as an error too

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 98, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


class ImageFile:
    fps: float | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as image:
            check_size(*image.size, path)
            # A JPEG's further images are thumbnails.
            self.frame_count: int | None = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        try:
            with Image.open(self.path, formats=_FORMATS) as image:
                yield image
        except UnidentifiedImageError as error:
            raise NotAScanError(f"{self.path} is not an image; give a video, image or DICOM file") from error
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
    pixels, suffix = picture.pixels, suffix.lower()
    if suffix not in (".png", ".tif", ".tiff"):
        pixels = eight_bit(pixels)
    elif picture.alpha is not None:
        pixels = np.dstack([pixels] * (3 if pixels.ndim == 2 else 1) + [picture.alpha])
    options = _JPEG_OPTIONS if suffix in (".jpg", ".jpeg") else []
    return cv2.imencode(suffix, _swap_red_and_blue(pixels), options)[1].tobytes()


def write_image(path: Path, pictures: Iterable[Picture]) -> None:
    pictures = iter(pictures)
    first, second = next(pictures), next(pictures, None)
    if second and path.suffix.lower() not in (".tif", ".tiff"):
        pattern = path.with_name(f"{path.stem}%04d{path.suffix}")
        raise UnspeckleError(f"{path} can hold only one frame; write a video, a TIFF stack or {pattern}")
    with atomic_path(path) as partial:
        if second is None:
            partial.write_bytes(encode_image(first, path.suffix))
            return
        with TiffImagePlugin.AppendingTiffWriter(partial, new=True) as stack:
            for picture in chain([first, second], pictures):
                stack.write(encode_image(picture, path.suffix))
                stack.newFrame()
