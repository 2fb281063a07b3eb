"""Despeckling as a step of a torchvision or MONAI pipeline. This imports neither, nor torch."""

from typing import Any, TypeVar, cast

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
        self.despeckler = Despeckler(*arguments, **options)
        self.depth_axis = depth_axis

    def __call__(self, images: Images) -> Images:
        if isinstance(images, Image.Image):
            return cast(Images, self._filtered_pil_image(images))
        if isinstance(images, np.ndarray):
            result = images.copy()  # which keeps a subclass
            result[...] = self._filtered(np.asarray(images))
            return result
        if hasattr(images, "detach"):
            return cast(Images, self._filtered_tensor(images))
        remedy = "for a dictionary, use monai.transforms.Lambdad('image', Despeckle())"
        raise UnspeckleError(
            f"Despeckle takes an array, a tensor or a PIL image, not {type(images).__name__}; {remedy}"
        )

    def _filtered_pil_image(self, image: Image.Image) -> Image.Image:
        if image.mode not in ("L", "RGB", "I;16"):
            raise UnspeckleError(f"a PIL image must be L, RGB or I;16, not {image.mode}; use image.convert('RGB')")
        pixels = np.asarray(image)
        clean = self._filtered(np.moveaxis(np.atleast_3d(pixels), 2, 0))
        result = Image.fromarray(np.moveaxis(clean, 0, 2).reshape(pixels.shape))
        result.info = dict(image.info)
        return result

    def _filtered_tensor(self, tensor: Any) -> Any:
        result = tensor.detach().clone()  # which keeps a subclass, and what it holds
        on_cpu = result.cpu()
        is_narrow_float = on_cpu.is_floating_point() and on_cpu.element_size() < 4  # NumPy has no bfloat16
        values = on_cpu.float().numpy() if is_narrow_float else on_cpu.numpy()
        result.copy_(on_cpu.new_tensor(self._filtered(values)))
        return result

    def _filtered(self, images: Pixels) -> Pixels:
        if images.ndim < 2 or (images.ndim > 2 and images.shape[-3] not in (1, 3)):
            raise UnspeckleError(
                f"Despeckle takes (..., C, H, W) with C of 1 or 3, not {images.shape}; "
                "give a stack as (N, 1, H, W), and (H, W, 3) to Despeckler()(frame)"
            )
        if self.depth_axis not in (-2, -1, images.ndim - 2, images.ndim - 1):
            raise UnspeckleError(f"depth_axis must be one of the last two axes, not {self.depth_axis}; give -2 or -1")
        channels = images.shape[-3] if images.ndim > 2 else 1
        stack = images.reshape(-1, channels, *images.shape[-2:])
        result = np.empty_like(stack)
        is_transposed = self.depth_axis in (-1, images.ndim - 1)
        as_frame = (2, 1, 0) if is_transposed else (1, 2, 0)  # depth, then width, then channels
        for image, target in zip(stack, result, strict=True):
            frame = image.transpose(as_frame)
            clean = self.despeckler(frame[..., 0] if channels == 1 else frame)
            target.transpose(as_frame)[...] = np.atleast_3d(clean)
        return result.reshape(images.shape)

    def __repr__(self) -> str:
        return f"Despeckle({self.despeckler.provenance})"
