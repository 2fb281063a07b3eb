"""Everything that decides a training run's result, as read from a TOML file."""

from pathlib import Path
from typing import Annotated

import msgspec

from ..engines.errors import UnspeckleError

RECIPES = Path(__file__).parent / "recipes"

Count = Annotated[int, msgspec.Meta(gt=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, never a silent default."""


class Network(Table, frozen=True):
    widths: tuple[Count, ...]
    depths: tuple[Annotated[int, msgspec.Meta(ge=0)], ...]

    residual: bool = True

    def __post_init__(self) -> None:
        if not 1 <= len(self.widths) == len(self.depths) <= 4:  # more would outgrow the runtimes' padding
            raise ValueError("widths and depths need one entry for each of up to four levels")


class Data(Table, frozen=True):
    crop_px: Annotated[int, msgspec.Meta(ge=32, le=256)]
    simulated_crops: Count
    real_crops: Count
    scenes_in_play: Count
    steps_per_scene: Count
    real_grain_share: Share


class Loss(Table, frozen=True):
    detail: Weight
    ssim: Weight
    real_scans: Weight
    rayleigh: Weight
    brightness: Weight


class Schedule(Table, frozen=True, tag_field="kind"):
    seed: Annotated[int, msgspec.Meta(ge=0)]
    steps: Count
    learning_rate: Annotated[float, msgspec.Meta(gt=0)]


class PrssdRecipe(Schedule, frozen=True, tag="prssd"):
    network: Network
    data: Data
    loss: Loss


class OverlayRecipe(Schedule, frozen=True, tag="overlays"):
    widths: tuple[Count, Count]
    crops: Count
    miss_cost: Weight
    font_folders: tuple[str, ...]


Recipe = PrssdRecipe | OverlayRecipe


def load_recipe(name_or_path: str) -> Recipe:
    shipped = {path.stem: path for path in RECIPES.glob("*.toml")}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise UnspeckleError(f"no recipe {name_or_path!r}; give a TOML file or one of: {', '.join(sorted(shipped))}")
    try:
        recipe: Recipe = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Recipe)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnspeckleError(f"{path} is not a valid recipe: {error}; start from {shipped['prssd']}") from error
    return recipe
