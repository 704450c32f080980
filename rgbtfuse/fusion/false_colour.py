"""Telling a thermal picture drawn with a palette from a grey one."""

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.pixels import white

_SAMPLE_SIDE = 32
# A tint is chroma that is small, or a straight line in brightness. Both limits are in 8-bit levels.
_MAX_SPREAD = 30
_MAX_BEND = 7


def refuse_false_colour(thermal: np.ndarray) -> None:
    """Raise an `InputError` for a frame whose brightness may not be heat. Tints and codec noise pass."""
    if thermal.ndim == 2:
        return
    rows, columns = (max(1, side // _SAMPLE_SIDE) for side in thermal.shape[:2])
    sample = thermal[rows // 2 :: rows, columns // 2 :: columns]
    pixels = np.multiply(sample.reshape(-1, 3).T, 255 / white(thermal.dtype), order="C")
    if np.abs(pixels - pixels[1]).max() <= _MAX_BEND:
        return
    pixels -= pixels.mean(axis=1, keepdims=True)
    brightness = pixels.mean(axis=0)
    chroma = pixels - brightness
    bend = chroma - np.outer(chroma @ brightness / (brightness @ brightness + 1e-9), brightness)
    if _typical(chroma) > _MAX_SPREAD or _typical(bend) > _MAX_BEND:
        raise InputError(
            "The thermal frame is in false colour (a palette such as ironbow or rainbow), so its brightness "
            "is not heat. Set the camera to white-hot or raw output, or, if this is the visible frame, "
            "give it first."
        )


def _typical(chroma: np.ndarray) -> float:
    """Return the size that a tenth of the pixels exceed, which leaves out coloured text and cursors."""
    sizes = np.abs(chroma).max(axis=0)
    rank = sizes.size * 9 // 10
    return float(np.partition(sizes, rank)[rank])
