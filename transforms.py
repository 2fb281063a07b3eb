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
    `time_axis` makes that axis a cine, and what is left without it must have the shape above.
    All other options are those of `Despeckler`.
    """

    def __init__(self, *arguments: Any, depth_axis: int = -2, time_axis: int | None = None, **options: Any) -> None:
        self.despeckler = Despeckler(*arguments, **options)
        self.depth_axis = depth_axis
        self.time_axis = time_axis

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
        if self.time_axis is not None:
            raise UnspeckleError("a PIL image has no time_axis; give a clip as an array or a tensor")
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
        result = np.empty_like(images)
        clips, targets = self._as_clips(images), self._as_clips(result)
        for index in np.ndindex(clips.shape[:-4]):
            cine = self.despeckler.cine()
            for frame, target in zip(clips[index], targets[index], strict=True):
                target[...] = np.atleast_3d(cine(frame[..., 0] if frame.shape[2] == 1 else frame))
        return result

    def _as_clips(self, images: Pixels) -> Pixels:
        """A view of shape (..., time, depth, width, channels). A still is a clip of one frame."""
        axes = list(range(images.ndim))  # of one image, by their places in what was given
        if self.time_axis is None:
            clips = images[None]
        elif -images.ndim <= self.time_axis < images.ndim:
            del axes[self.time_axis]
            clips = np.moveaxis(images, self.time_axis, 0)
        else:
            raise UnspeckleError(f"time_axis is {self.time_axis}, and the shape {images.shape} has no such axis")
        if clips.ndim == 3:
            clips = clips[:, None]
        if clips.ndim < 4 or clips.shape[-3] not in (1, 3):
            apart = "" if self.time_axis is None else f" and a time_axis at {self.time_axis}"
            raise UnspeckleError(
                f"Despeckle takes (..., C, H, W) with C of 1 or 3{apart}, not {images.shape}; "
                "give a stack as (N, 1, H, W), clips as (N, 1, T, H, W) with time_axis=-3, "
                "and (H, W, 3) to Despeckler()(frame)"
            )
        if self.depth_axis not in (-2, -1, *axes[-2:]):
            raise UnspeckleError(f"depth_axis must be one of the last two axes, not {self.depth_axis}; give -2 or -1")
        if self.depth_axis in (-1, axes[-1]):
            clips = clips.swapaxes(-1, -2)
        return np.moveaxis(clips, (0, -3), (-4, -1))

    def __repr__(self) -> str:
        return f"Despeckle({self.despeckler.provenance})"
