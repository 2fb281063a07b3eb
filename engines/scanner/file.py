"""The scanner file that `unspeckle calibrate` writes: measurements and network weights, and no pixel of any scan."""

from pathlib import Path

import msgspec

from ..errors import UnspeckleError
from ..masks.regions import Box
from ..storage.cache import CacheEntry, digest

FORMAT_VERSION = 1


class Grain(msgspec.Struct, frozen=True):
    """Widths at half height of the speckle's autocorrelation, around one row of the frame."""

    depth_px: int
    axial_px: float
    lateral_px: float


class Tone(msgspec.Struct, frozen=True):
    """Speckle spans the same decibels at any brightness, so its spread gives the slope of the grey curve."""

    grey: float
    spread: float


class Measurements(msgspec.Struct, frozen=True):
    width: int
    height: int
    image_area: Box
    overlays: list[Box]
    grain: list[Grain]  # empty if there was too little even tissue, and then so are the next four
    speckle_spread: float  # in grey levels, as is the noise
    speckle_skew: float
    pixel_noise: float
    grey_curve: list[Tone]
    grey_percentiles: list[float]  # 5, 25, 50, 75 and 95, of the tissue
    roughness: list[tuple[float, float]]  # the least and most seen, down and then across


class Scanner(msgspec.Struct, frozen=True):
    format_version: int
    measured: Measurements
    timings_ms: dict[str, float]
    network: bytes | None  # `prssd` adapted, as ONNX, if that was better

    def network_path(self) -> Path | None:
        if self.network is None:
            return None
        return CacheEntry(("scanner", digest(self.network)), ".onnx").as_file(self.network)


class _Versioned(msgspec.Struct):
    format_version: int


def read_scanner(path: Path) -> Scanner:
    remedy = "make one with `unspeckle calibrate`"
    if not path.is_file():
        raise UnspeckleError(f"the scanner file {path} does not exist; {remedy}")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if msgspec.json.decode(text, type=_Versioned).format_version > FORMAT_VERSION:
            raise UnspeckleError(f"{path} comes from a newer unspeckle; upgrade to use it")
        return msgspec.json.decode(text, type=Scanner)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnspeckleError(f"{path} is not a sound scanner file ({error}); {remedy}") from error
