"""Running a method on whole images or a window of them, from pixels to pixels."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rgbtfuse.core.parallel import free_threads, map_threads
from rgbtfuse.fusion.colour import from_luminance, luminance
from rgbtfuse.fusion.methods import Method, Reach

Window = tuple[int, int, int, int]
"""``(x0, y0, x1, y1)``: whole pixels inside the frame, the far edges excluded."""

_LEAST_BAND_PIXELS = 50_000  # below this, waking a thread costs more than it saves
_MOST_BAND_PIXELS = 1_000_000  # above this, a band's planes fall out of the cache


def fuse_window(
    method: Method,
    images: Sequence[np.ndarray],
    colours: np.ndarray | None,
    window: Window | None = None,
    coverage: np.ndarray | None = None,
) -> np.ndarray:
    """Fuse the luminance of images of one size and type, and give it the chroma of `colours`.

    A `window` needs a method with a reach, and has the pixels that the whole result has there. Where
    `coverage` is below 1, the result fades to the first image.
    """
    height, width = images[0].shape[:2]
    x0, y0, x1, y1 = window or (0, 0, width, height)
    reach = method.reach or Reach(margin=max(height, width), grid=1)
    fused = np.empty((y1 - y0, x1 - x0, *(() if colours is None else colours.shape[2:])), images[0].dtype)

    def fuse_band(rows: tuple[int, int]) -> None:
        left, top = (max(0, edge - reach.margin) // reach.grid * reach.grid for edge in (x0, rows[0]))
        crop = np.s_[top : rows[1] + reach.margin, left : x1 + reach.margin]
        kept = np.s_[rows[0] - top : rows[1] - top, x0 - left : x1 - left]
        planes = [luminance(image[crop]) for image in images]
        plane = method(planes)[kept]
        if coverage is not None:
            plane -= planes[0][kept]
            plane *= coverage[crop][kept]
            plane += planes[0][kept]
        band = fused[rows[0] - y0 : rows[1] - y0]
        from_luminance(plane, band.dtype, None if colours is None else colours[crop][kept], out=band)

    bands = _band_count(y1 - y0, x1 - x0, reach.margin) if reach.in_bands else 1
    map_threads(fuse_band, pairwise(y0 + (y1 - y0) * band // bands for band in range(bands + 1)))
    return fused


def _band_count(height: int, width: int, margin: int) -> int:
    threads = max(1, min(free_threads(), height * width // _LEAST_BAND_PIXELS, height // (2 * margin + 1)))
    rounds = min(-(-height * width // _MOST_BAND_PIXELS // threads), height // (12 * margin + 1) // threads)
    return threads * max(1, rounds)
