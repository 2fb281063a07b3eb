"""Shipped recipes, cut down to what a test can train."""

import json

import cv2
import msgspec
from samples import speckled

from unspeckle.calibration.recipe import Recipe, load_recipe


def small_recipe(name="prssd", **changes):
    recipe = msgspec.to_builtins(load_recipe(name))
    if "data" in recipe:
        recipe["data"] |= {"scenes_in_play": 3, "steps_per_scene": 20, "simulated_crops": 4, "crop_px": 64}
        recipe["data"] |= {"even_share": 0, "reflector_share": 0}  # or so few scenes may hold no anatomy
    else:
        recipe |= {"width": 4, "crops": 2, "live_norm_share": 0.6}
    if "cines" in recipe:
        recipe["cines"] |= {"frames": 4, "graded_frames": 2, "crops": 2}
        recipe["data"] |= {"real_crops": 1}
    return msgspec.convert(recipe | {"steps": 12} | changes, Recipe)


def save_recipe(folder, recipe):
    def lines(table, prefix=""):
        for key, value in table.items():
            yield from lines(value, f"{key}.") if isinstance(value, dict) else [f"{prefix}{key} = {json.dumps(value)}"]

    (folder / "recipe.toml").write_text("\n".join(lines(msgspec.to_builtins(recipe))))
    return folder / "recipe.toml"


def save_scans(folder, count=3, first_seed=0):
    folder.mkdir(exist_ok=True)
    for index in range(count):
        cv2.imwrite(folder / f"{index}.png", speckled(128, 128, first_seed + index))
    return folder
