"""Float32 filtering that computes only what is wanted: whole windows, on chosen rows."""

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.lanes import WIDTH, load, load_one, splat, store

_GROUP = 4 * WIDTH


def correlate(plane: np.ndarray, taps: np.ndarray, row_step: int = 1) -> np.ndarray:
    """Return the sum of two-dimensional `taps` times each whole window, on every `row_step`-th row.

    Equal windows give equal sums wherever they lie, so a flat region stays exactly flat.
    """
    width = plane.shape[1]
    rows, columns = (len(plane) - len(taps)) // row_step + 1, width - taps.shape[1] + 1
    sums = np.empty(rows * columns + _GROUP, np.float32)
    flat = taps.astype(np.float32).ravel()
    _correlate(plane.astype(np.float32, copy=False).ravel(), width, row_step, flat, len(taps), rows, sums)
    return sums[:-_GROUP].reshape(rows, columns)


def separable(plane: np.ndarray, taps: np.ndarray, row_step: int = 1) -> np.ndarray:
    """Do `correlate` with the outer product of one-dimensional `taps`."""
    return correlate(correlate(plane, taps[:, None], row_step), taps[None])


@kernel
def _correlate(
    pixels: np.ndarray, width: int, row_step: int, taps: np.ndarray, tall: int, rows: int, sums: np.ndarray
) -> None:
    """Fill flat `sums`. A row's last group spills into the next row, which then overwrites it."""
    wide = len(taps) // tall
    columns = width - wide + 1
    offsets = np.empty(len(taps), np.int64)
    for tap in range(len(taps)):
        offsets[tap] = tap // wide * width + tap % wide
    for y in range(rows):
        for x in range(0, columns, _GROUP):
            corner, target = y * row_step * width + x, y * columns + x
            if corner + offsets[-1] + _GROUP > len(pixels):  # the group would read past the end
                for i in range(min(_GROUP, columns - x)):
                    total = np.float32(0)
                    for tap in range(len(taps)):
                        total += taps[tap] * pixels[corner + offsets[tap] + i]
                    sums[target + i] = total
                continue
            a = b = c = d = splat(0)
            for tap in range(len(taps)):
                weight, at = load_one(taps, tap), corner + offsets[tap]
                a += weight * load(pixels, at)
                b += weight * load(pixels, at + WIDTH)
                c += weight * load(pixels, at + 2 * WIDTH)
                d += weight * load(pixels, at + 3 * WIDTH)
            store(sums, target, a)
            store(sums, target + WIDTH, b)
            store(sums, target + 2 * WIDTH, c)
            store(sums, target + 3 * WIDTH, d)
