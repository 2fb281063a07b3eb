"""Despeckling as a step of a torchvision or MONAI pipeline. This imports neither, nor torch."""

from typing import Any, TypeVar

import numpy as np
from PIL import Image

from .engines.despeckler import Despeckler
from .engines.errors import UnspeckleError
from .engines.pixels.arrays import Pixels

Images = TypeVar("Images")


class Despeckle:
    """Takes (..., C, H, W) arrays or tensors, or a PIL image, and gives back the same type, device and metadata.

    C is 1 or 3. Values are uint8, uint16, or floats from 0 to 1. Each image is a still, and no gradient flows.
    `depth_axis` is the one along the beam: -2 as a rule, and -1 for what MONAI has loaded transposed.
    All other options are those of `Despeckler`.
    """

    def __init__(self, *arguments: Any, depth_axis: int = -2, **options: Any) -> None:
        self.despeckler, self.depth_axis = Despeckler(*arguments, **options), depth_axis

    def __call__(self, images: Images) -> Images:
        result: Any
        if isinstance(images, Image.Image):
            if images.mode not in ("L", "RGB", "I;16"):
                raise UnspeckleError(f"a PIL image must be L, RGB or I;16, not {images.mode}; use image.convert('RGB')")
            pixels = np.asarray(images)
            clean = self._filtered(np.moveaxis(np.atleast_3d(pixels), 2, 0))
            result = Image.fromarray(np.moveaxis(clean, 0, 2).reshape(pixels.shape))
            result.info = dict(images.info)
        elif isinstance(images, np.ndarray):
            result = images.copy()
            result[...] = self._filtered(np.asarray(images))
        elif hasattr(images, "detach"):
            result = images.detach().clone()  # which keeps a subclass, and what it holds
            plain = result.cpu()
            values = (plain.float() if plain.is_floating_point() and plain.element_size() < 4 else plain).numpy()
            result.copy_(plain.new_tensor(self._filtered(values)))
        else:
            remedy = "for a dictionary, use monai.transforms.Lambdad('image', Despeckle())"
            raise UnspeckleError(
                f"Despeckle takes an array, a tensor or a PIL image, not {type(images).__name__}; {remedy}"
            )
        same: Images = result
        return same

    def _filtered(self, images: Pixels) -> Pixels:
        if images.ndim < 2 or (images.ndim > 2 and images.shape[-3] not in (1, 3)):
            raise UnspeckleError(
                f"Despeckle takes (..., C, H, W) with C of 1 or 3, not {images.shape}; "
                "give a stack as (N, 1, H, W), and (H, W, 3) to Despeckler()(frame)"
            )
        if self.depth_axis not in (-2, -1, images.ndim - 2, images.ndim - 1):
            raise UnspeckleError(f"depth_axis must be one of the last two axes, not {self.depth_axis}; give -2 or -1")
        stack = images.reshape(-1, *(images.shape[-3:] if images.ndim > 2 else (1, *images.shape)))
        result = np.empty_like(stack)
        order = (2, 1, 0) if self.depth_axis in (-1, images.ndim - 1) else (1, 2, 0)
        for image, target in zip(stack, result, strict=True):
            frame = image.transpose(order)
            target.transpose(order)[...] = np.atleast_3d(self.despeckler(frame[..., 0] if len(image) == 1 else frame))
        return result.reshape(images.shape)

    def __repr__(self) -> str:
        return f"Despeckle({self.despeckler.provenance})"
