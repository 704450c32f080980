"""Luminance is fused and colour is kept (BT.601, full range)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.pixels import white

_BLUE, _RED = np.float32(0.114), np.float32(0.299)
_CB, _CR = np.float32(0.5 / (1 - _BLUE)), np.float32(0.5 / (1 - _RED))


def luminance(image: np.ndarray) -> np.ndarray:
    """Return the float32 ``(H, W)`` luminance of a grey or BGR image, with white at 1."""
    scale = np.float32(1 / white(image.dtype))
    if image.ndim == 2:
        return np.multiply(image, scale, dtype=np.float32, order="C")
    plane = np.empty(image.shape[:2], np.float32)
    _luminance(_flat(image), scale, plane.ravel())
    return plane


def from_luminance(
    plane: np.ndarray, dtype: DTypeLike, colours: np.ndarray | None = None, out: np.ndarray | None = None
) -> np.ndarray:
    """Return an image of `dtype` with this luminance, and the chroma of `colours` if that is BGR.

    Integers are rounded and clipped; floats are neither. `out` must be C-contiguous.
    """
    top = np.float32(white(dtype))
    low, high, rounding = (-3e38, 3e38, 0) if top == 1 else (0, top, 0.5)
    scaling = (top, np.float32(rounding), np.float32(low), np.float32(high))
    image = np.empty(plane.shape if colours is None else colours.shape, dtype) if out is None else out
    if colours is None or colours.ndim == 2:
        _quantise(_flat(plane), scaling, image.ravel())
    else:
        _recolour(_flat(plane), _flat(colours), scaling, image.ravel())
    return image


def mixed_colours(images: Sequence[np.ndarray]) -> np.ndarray | None:
    """Return a BGR image with the sources' mean chroma, each weighted by its distance from neutral."""
    coloured = [image for image in images if image.ndim == 3]
    if len(coloured) < 2:
        return coloured[0] if coloured else None
    mean = np.zeros(coloured[0].shape, np.float32)
    weights = np.zeros(mean.size // 3, np.float32)
    for image in coloured:
        _add_chroma(_flat(image), mean.ravel(), weights)
    return mean


def _flat(image: np.ndarray) -> np.ndarray:
    # Numba compiles read-only arrays apart from writable ones; one kind means one compilation.
    flat = image.ravel()
    flat.flags.writeable = False
    return flat


@kernel(inline="always")
def _pixel(bgr: np.ndarray, index: int) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Return blue, green, red and luminance. Equal channels give exactly their value as luminance."""
    blue, green, red = (
        np.float32(bgr[3 * index]),
        np.float32(bgr[3 * index + 1]),
        np.float32(bgr[3 * index + 2]),
    )
    return blue, green, red, green + _BLUE * (blue - green) + _RED * (red - green)


@kernel
def _luminance(bgr: np.ndarray, scale: np.float32, plane: np.ndarray) -> None:
    for index in range(plane.size):
        plane[index] = _pixel(bgr, index)[3] * scale


@kernel
def _quantise(plane: np.ndarray, scaling: tuple[float, ...], grey: np.ndarray) -> None:
    top, rounding, low, high = scaling
    for index in range(plane.size):
        grey[index] = min(max(plane[index] * top + rounding, low), high)


@kernel
def _recolour(plane: np.ndarray, colours: np.ndarray, scaling: tuple[float, ...], bgr: np.ndarray) -> None:
    top, rounding, low, high = scaling
    for index in range(plane.size):
        blue, green, red, luma = _pixel(colours, index)
        level = plane[index] * top + rounding
        bgr[3 * index] = min(max(level + (blue - luma), low), high)
        bgr[3 * index + 1] = min(max(level + (green - luma), low), high)
        bgr[3 * index + 2] = min(max(level + (red - luma), low), high)


@kernel
def _add_chroma(bgr: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> None:
    for index in range(weights.size):
        blue, green, red, luma = _pixel(bgr, index)
        cb, cr = (blue - luma) * _CB, (red - luma) * _CR
        weight = np.sqrt(cb * cb + cr * cr)
        weights[index] += weight
        share = weight / max(weights[index], np.float32(1e-20))
        mean[3 * index] += share * (blue - luma - mean[3 * index])
        mean[3 * index + 1] += share * (green - luma - mean[3 * index + 1])
        mean[3 * index + 2] += share * (red - luma - mean[3 * index + 2])
