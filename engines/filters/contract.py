"""What every filter is, and the part that its file shares with the others."""

import msgspec

from ..pixels.arrays import Floats, Pixels
from .bands import Bands

FORMAT_VERSION = 1


class Filter(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    format_version: int = FORMAT_VERSION

    def __call__(self, image: Floats, tissue: Pixels | None, bands: Bands) -> Floats:
        """Filters all of `image`. Only the noise is measured in `tissue` alone."""
        raise NotImplementedError
