"""PNG, JPEG and BMP stills."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels, check_size
from ...engines.pixels.depth import BitDepth
from .contract import ASSUMED_FPS, Origin, Picture, Recording, aspect_from_density, damaged, upright
from .jpeg import check_entropy

warnings.filterwarnings("ignore", module="PIL")  # what matters is raised as an error too

_FORMATS = {"PNG": ".png", "JPEG": ".jpg", "BMP": ".bmp"}
_PNG_HEADER_BYTES = 33
_PNG_AFTER_PNG = b"IEND\xae\x42\x60\x82\x89PNG"


@contextmanager
def _opened(data: bytes, path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=list(_FORMATS)) as image:
            check_size(*image.size, path)
            yield image
    except UnidentifiedImageError as error:
        raise damaged(path, "its header cannot be read") from error
    except Image.DecompressionBombError as error:
        raise UnspeckleError(f"{path} is far larger than 8192×8192; crop it to the scan") from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:  # all are Pillow's word for damage
        raise damaged(path, error) from error


class ImageFile(Recording):
    def __init__(self, path: Path) -> None:
        self.path = path
        data = path.read_bytes()
        if _PNG_AFTER_PNG in data:
            raise UnspeckleError(f"{path} holds several PNG files, end to end", "save them as frames/%04d.png")
        with _opened(data, path) as image:
            self.suffix = _FORMATS.get(image.format or "", ".jpg")
            # A PNG may be animated. A JPEG's further images are thumbnails.
            self.frame_count = getattr(image, "n_frames", 1) if self.suffix == ".png" else 1
            self.provenance = _provenance(image)
            if self.frame_count != 1 and (duration_ms := image.info.get("duration")):
                self.fps = 1000 / duration_ms

    def pictures(self) -> Iterator[Picture]:
        data = self.path.read_bytes()
        if self.suffix == ".jpg":
            yield decoded_jpeg(data, self.path)
            return
        with _opened(data, self.path) as image:
            image.verify()  # a PNG's checksums, which decoding skips
        time_s = 0.0
        with _opened(data, self.path) as image:
            for page in range(self.frame_count or 1):
                image.seek(page)
                is_deep = self.suffix == ".png" and self.frame_count == 1 and ";16" in str(image.tile)  # type: ignore[attr-defined]
                image.load()
                duration_s = image.info.get("duration", 0) / 1000 or None
                picture = _picture(image, _deep_channels(data) if is_deep else _channels(image))
                yield replace(picture, time_s=time_s, duration_s=duration_s)
                time_s += duration_s or 1 / ASSUMED_FPS


def decoded_jpeg(data: bytes, path: Path) -> Picture:
    with _opened(data, path) as image:
        check_entropy(data)
        return _picture(image, _channels(image))


def jpeg_provenance(data: bytes, path: Path) -> str:
    with _opened(data, path) as image:
        return _provenance(image)


def _provenance(image: Image.Image) -> str:
    return str(image.info.get("Description") or image.info.get("comment", b"").decode("latin-1"))


def _picture(image: Image.Image, stored: Pixels) -> Picture:
    """Turned upright."""
    info = image.info
    across, down = info.get("aspect") or info.get("jfif_density") or info.get("dpi") or (1, 1)
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    picture = Picture.from_channels(upright(stored, orientation), 0)
    return replace(picture, pixel_aspect=aspect_from_density(across, down, orientation))


def _channels(image: Image.Image) -> Pixels:
    if image.mode == "I;16":
        return np.asarray(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return np.asarray(image.convert(mode))


def _deep_channels(png: bytes) -> Pixels:
    """Pillow would cut colour to 8 bits."""
    return _swap_red_and_blue(np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)))


def _swap_red_and_blue(pixels: Pixels) -> Pixels:
    if pixels.ndim == 2:
        return pixels
    return np.dstack([pixels[..., 2::-1], pixels[..., 3:]])


def encode_image(picture: Picture, suffix: str, depth: BitDepth, description: str) -> bytes:
    """With the description and the pixels' shape, where the format has a place for them."""
    file = io.BytesIO()
    if suffix in (".tif", ".tiff"):
        from .tiff import write_tiff

        write_tiff(file, iter([picture]), 1, description)
    elif suffix == ".png":
        _write_png(file, picture, description)
    else:
        _write_eight_bit(file, "BMP" if suffix == ".bmp" else "JPEG", picture, depth, description)
    return file.getvalue()


def _pixel_sides(picture: Picture) -> tuple[int, int]:
    """A pixel's width and height, in whole numbers."""
    return Fraction(picture.pixel_aspect).limit_denominator(1000).as_integer_ratio()


def _write_png(file: io.BytesIO, picture: Picture, description: str) -> None:
    # Pillow cannot write 16-bit colour, so our chunks go into OpenCV's file, after its header.
    plain = cv2.imencode(".png", _swap_red_and_blue(picture.channels()))[1].tobytes()
    file.write(plain[:_PNG_HEADER_BYTES])
    PngImagePlugin.putchunk(file, b"iTXt", b"Description" + bytes(5) + description.encode(errors="replace"))
    wide, high = _pixel_sides(picture)
    if wide != high:
        PngImagePlugin.putchunk(file, b"pHYs", struct.pack(">IIx", high, wide))
    file.write(plain[_PNG_HEADER_BYTES:])


def _write_eight_bit(file: io.BytesIO, kind: str, picture: Picture, depth: BitDepth, description: str) -> None:
    options: dict[str, Any] = {"quality": 98, "subsampling": 0, "comment": description.encode(errors="replace")}
    wide, high = _pixel_sides(picture)
    if wide != high:
        options["dpi"] = (72 * high / min(wide, high), 72 * wide / min(wide, high))
    Image.fromarray(picture.eight_bit(depth)).save(file, kind, **options)


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    first = next(pictures)
    if next(pictures, None):
        remedy = f"replay it alone to a video, a .tif or frames/%04d{suffix}"
        raise UnspeckleError(
            f"{origin.recording.path} is a cine, and a {suffix} file can hold only one frame; {remedy}"
        )
    path.write_bytes(encode_image(first, suffix, BitDepth(), origin.description))
