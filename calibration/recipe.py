"""Everything that decides a training run's result, as read from a TOML file."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from ..engines.errors import UnspeckleError

RECIPES = Path(__file__).parent / "recipes"

Part = Literal["all", "training", "held-out"]
Count = Annotated[int, msgspec.Meta(gt=0)]
Amount = Annotated[int, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, never a silent default."""


class Levels(Table, frozen=True):
    widths: tuple[Count, ...]
    depths: tuple[Amount, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.widths) == len(self.depths) <= 4:  # more would outgrow the runtimes' padding
            raise ValueError("widths and depths need one entry for each of up to four levels")


class Network(Levels, frozen=True):
    residual: bool = True
    decoder_depths: tuple[Amount, ...] = ()  # the same as the encoder's if left out
    factored: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.decoder_depths) not in (0, len(self.depths) - 1):
            raise ValueError("decoder_depths needs one entry for each level but the last")


class Data(Table, frozen=True):
    crop_px: Annotated[int, msgspec.Meta(ge=32, le=256)]
    simulated_crops: Amount
    real_crops: Amount
    scenes_in_play: Count
    steps_per_scene: Annotated[float, msgspec.Meta(gt=0)]
    real_grain_share: Share
    even_share: Share = 0.0
    reflector_share: Share = 0.0
    faint_share: Share = 0.0
    harsh_phantoms: bool = False
    low_contrast_share: Share = 0.0
    small_lesion_share: Share = 0.0
    enlarged_share: Share = 0.0
    teacher: str = ""
    teacher_share: Share = 0.5

    def __post_init__(self) -> None:
        if not self.simulated_crops + self.real_crops:
            raise ValueError("simulated_crops and real_crops cannot both be 0")


class Loss(Table, frozen=True):
    detail: Weight
    ssim: Weight
    real_scans: Weight
    rayleigh: Weight
    brightness: Weight
    flatness: Weight = 0.0


class Schedule(Table, frozen=True, kw_only=True, tag_field="kind"):
    seed: Amount
    steps: Count
    learning_rate: Annotated[float, msgspec.Meta(gt=0)]
    optimizer: Literal["muon", "adam"] = "muon"
    scans: Part = "all"

    @property
    def rounds(self) -> int:
        """The learning rate rises and falls this many times."""
        return 1


class PrssdRecipe(Schedule, frozen=True, tag="prssd"):
    network: Network
    data: Data
    loss: Loss


class Cines(Table, frozen=True):
    frames: Annotated[int, msgspec.Meta(ge=2, le=32)]
    graded_frames: Count
    crops: Count
    events: Weight
    stills: Weight
    frames_as_stills: Share
    change: Weight
    steadiness: Weight
    gates: Weight


class MemoryRecipe(PrssdRecipe, frozen=True, tag="prssd-memory"):
    cines: Cines

    def __post_init__(self) -> None:
        if self.data.teacher:
            raise ValueError("a network with memory learns from the truth alone, so it takes no teacher")


class OverlayRecipe(Schedule, frozen=True, tag="overlays"):
    widths: tuple[Count, Count]
    crops: Count
    miss_cost: Weight
    font_folders: tuple[str, ...]
    dark_share: Share = 0.0


class LayoutRecipe(Schedule, frozen=True, tag="layout"):
    widths: tuple[Count, Count, Count]
    screens: Count
    miss_cost: Weight


class StripsRecipe(LayoutRecipe, frozen=True, tag="strips"):
    """As 0.2.0 stored it. It trains the layout network, which finds the strips now."""


class PaperRecipe(Schedule, frozen=True, tag="prssd-paper"):
    width: Count
    crops: Count
    crop_px: Annotated[int, msgspec.Meta(ge=32, le=256, multiple_of=16)]
    blind_share: Share
    live_norm_share: Share
    blind: Weight
    rayleigh: Weight
    ssim: Weight


class DiffusionNetwork(Levels, frozen=True):
    compact: bool


class DdpmRecipe(Schedule, frozen=True, tag="ddpm"):
    network: DiffusionNetwork
    data: Data
    detail: Weight


class DistillationRecipe(Schedule, frozen=True, tag="distillation"):
    teacher_steps: Literal[8, 16, 32, 64, 128, 256, 512]
    data: Data

    @property
    def rounds(self) -> int:
        return self.teacher_steps.bit_length() - 1


class LprnnRecipe(Schedule, frozen=True, tag="lprnn"):
    network: Levels
    data: Data
    detail: Weight
    edge: Weight
    adversarial: Weight

    def __post_init__(self) -> None:
        if self.data.real_crops:
            raise ValueError("lprnn needs clean references, so real_crops must be 0")


Recipe = (
    PrssdRecipe
    | MemoryRecipe
    | PaperRecipe
    | DdpmRecipe
    | DistillationRecipe
    | LprnnRecipe
    | OverlayRecipe
    | LayoutRecipe
    | StripsRecipe
)


def load_recipe(name_or_path: str, **changes: int | None) -> Recipe:
    """A change that is None leaves the file's value."""
    shipped = {path.stem: path for path in RECIPES.glob("*.toml")}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise UnspeckleError(f"no recipe {name_or_path!r}; give a TOML file or one of: {', '.join(sorted(shipped))}")
    try:
        recipe: Recipe = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Recipe)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnspeckleError(f"{path} is not a valid recipe: {error}; start from {shipped['prssd']}") from error
    given = {name: value for name, value in changes.items() if value is not None}
    if unknown := given.keys() - set(recipe.__struct_fields__):
        raise UnspeckleError(f"the recipe {name_or_path} has no {unknown.pop()} to set; edit a copy of {path}")
    return msgspec.structs.replace(recipe, **given)


def kind_of(recipe: Recipe) -> str:
    return str(recipe.__struct_config__.tag)
