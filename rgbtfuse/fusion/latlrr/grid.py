"""Where the patches lie along one side of an image."""

import functools
from typing import NamedTuple

import numpy as np


class Axis(NamedTuple):
    """One side of the patch grid."""

    patches: int
    length: int
    """Pixels that the patches cover: the side, and what is reflected past its end."""
    shares: np.ndarray
    """For each of those pixels, one over the number of patches that cover it."""


@functools.lru_cache(maxsize=256)
def patch_axis(side: int, size: int, stride: int) -> Axis:
    """Return the fewest patches of `size`, `stride` apart, that cover `side` pixels."""
    patches = max(0, -((size - side) // stride)) + 1
    starts = np.zeros((patches - 1) * stride + 1)
    starts[::stride] = 1
    counts = np.convolve(starts, np.ones(size))
    return Axis(patches, len(counts), (1 / counts).astype(np.float32))


def reflected(plane: np.ndarray, rows: Axis, columns: Axis) -> np.ndarray:
    """Extend a plane at the bottom and right to what the patches cover."""
    if plane.shape == (rows.length, columns.length):
        return plane
    return np.pad(plane, ((0, rows.length - plane.shape[0]), (0, columns.length - plane.shape[1])), "reflect")
