"""What counts as an image, and what its values mean."""

from collections.abc import Mapping

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.limits import MAX_PIXELS
from rgbtfuse.core.pixels import white


def check_image(image: object, name: str) -> np.ndarray:
    """Return `image` as an ``(H, W)`` or ``(H, W, 3)`` array of uint8, uint16 or finite floats."""
    if not isinstance(image, np.ndarray):
        raise InputError(f"{name} is {type(image).__name__}, not an array. Read the image first.")
    pixels = np.asarray(image[..., 0] if image.shape[2:] == (1,) else image)
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or pixels.size == 0:
        raise InputError(f"{name} has shape {image.shape}. Give (H, W) grey or (H, W, 3) BGR pixels.")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise InputError(f"{name} is {size_text(pixels)}, over the limit of {MAX_PIXELS:,} pixels.")
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.dtype not in (np.uint8, np.uint16, np.float32, np.float64):
        raise InputError(f"{name} has type {pixels.dtype}. Convert it to uint8, uint16, float32 or float64.")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError(f"{name} has NaN or infinite pixels. Replace them, as numpy.nan_to_num does.")
    return pixels


def size_text(image: np.ndarray) -> str:
    """Return ``width x height``."""
    return f"{image.shape[1]} x {image.shape[0]}"


def check_same_size(images: Mapping[str, np.ndarray]) -> None:
    """Refuse named images that differ in size."""
    (first_name, first), *others = images.items()
    for name, image in others:
        if image.shape[:2] != first.shape[:2]:
            raise InputError(
                f"The sizes differ: {first_name} is {size_text(first)} and {name} is {size_text(image)}. "
                "Register them first; `rgbtfuse align` makes a rig for that."
            )


def check_same_type(images: Mapping[str, np.ndarray]) -> None:
    """Refuse named images whose values are on different scales."""
    (first_name, first), *others = images.items()
    for name, image in others:
        if white(image.dtype) != white(first.dtype):
            raise InputError(
                f"The types differ: {first_name} is {first.dtype} and {name} is {image.dtype}. "
                "Convert one, or give raw thermal data second, with thermal_gain on."
            )


def outside_unit_range(image: np.ndarray) -> bool:
    """Say whether `image` holds floats too far outside 0..1 to be a picture, even an unclipped one."""
    return image.dtype.kind == "f" and bool(image.min() < -1 or image.max() > 2)
