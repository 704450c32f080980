"""Responses, held as the coefficients that `fourier.correlate` returns, and their peaks."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.tracking.dcf.fourier import signed_indices, wave_weights, waves

NEWTON_STEPS = 5


class Peak(NamedTuple):
    """A maximum of a response, and its displacement as a fraction of the patch's side."""

    height: float
    x: float
    y: float


@functools.lru_cache(maxsize=256)
def _grid_waves(count: int, n: int, period: int) -> np.ndarray:
    return waves(count, signed_indices(n) / period)


def on_grid(response: np.ndarray, n: int, period: int | None = None) -> np.ndarray:
    """Sample a response on a circular ``n x n`` grid, `period` (or `n`) cells spanning the patch."""
    basis = _grid_waves(len(response), n, period or n)
    return basis.T @ response @ basis


def from_grid(grid: np.ndarray) -> np.ndarray:
    """Return the response that passes through these samples: the inverse of `on_grid`."""
    weights = wave_weights(len(grid))
    basis = _grid_waves(len(weights), len(grid), len(grid)) * weights[:, None]
    return basis @ grid @ basis.T


def add(responses: Sequence[np.ndarray]) -> np.ndarray:
    """Add responses from grids of different fineness."""
    summed = np.zeros_like(max(responses, key=len))
    for response in responses:
        summed[: len(response), : len(response)] += response
    return summed


def find_peak(response: np.ndarray, n: int) -> Peak:
    """Return the highest point of a response, to a fraction of a cell of its ``n x n`` grid."""
    row, column = divmod(int(on_grid(response, n).argmax()), n)
    height, x, y = _climb(response, column / n, row / n, np.empty((2, 3, len(response)), np.float32))
    return Peak(height, (x + 0.5) % 1 - 0.5, (y + 0.5) % 1 - 0.5)


@kernel(fastmath={"contract", "reassoc", "nsz"})
def _climb(response: np.ndarray, x: float, y: float, basis: np.ndarray) -> tuple[float, float, float]:
    """Take Newton steps from a point; return where they end, or the start if that is higher."""
    side, start = len(response), (0.0, x, y)
    for step in range(NEWTON_STEPS + 1):
        # The waves along x and along y, and their first two derivatives by the angle.
        for axis in range(2):
            angle = 2 * math.pi * (y if axis else x)
            turn_cos, turn_sin, cos, sin = math.cos(angle), math.sin(angle), 1.0, 0.0
            for k in range(side >> 1):
                even, odd = cos, sin
                for order in range(3):
                    basis[axis, order, 2 * k], basis[axis, order, 2 * k + 1] = even, odd
                    even, odd = -k * odd, k * even
                cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin
        height = dx = dy = dxx = dxy = dyy = 0.0
        for u in range(side):
            value = slope = curve = np.float32(0)
            for v in range(side):
                value += response[u, v] * basis[0, 0, v]
                slope += response[u, v] * basis[0, 1, v]
                curve += response[u, v] * basis[0, 2, v]
            wave, rise, bend = basis[1, 0, u], basis[1, 1, u], basis[1, 2, u]
            height, dx, dxx = height + value * wave, dx + slope * wave, dxx + curve * wave
            dy, dxy, dyy = dy + value * rise, dxy + slope * rise, dyy + value * bend
        if step == 0:
            start = (height, x, y)
        determinant = 2 * math.pi * (dxx * dyy - dxy * dxy)
        step_x, step_y = (dyy * dx - dxy * dy) / determinant, (dxx * dy - dxy * dx) / determinant
        if step == NEWTON_STEPS or not 1e-12 < step_x * step_x + step_y * step_y < math.inf:
            break
        x, y = x - step_x, y - step_y
    return (height, x, y) if height >= start[0] else start
