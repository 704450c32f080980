"""The scale of each pixel type."""

import numpy as np
from numpy.typing import DTypeLike


def white(dtype: DTypeLike) -> float:
    """Return the value of white in an image of this type."""
    kind = np.dtype(dtype)
    return 1.0 if kind.kind == "f" else float((1 << 8 * kind.itemsize) - 1)


def to_uint8(image: np.ndarray) -> np.ndarray:
    """Round and clip a uint16 image, or floats in 0..1, to 8 bits."""
    if image.dtype == np.uint8:
        return image
    return (image * np.float32(255 / white(image.dtype))).clip(0, 255).round().astype(np.uint8)
