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
    return Peak(*_climb(response, column / n, row / n))


@kernel
def _derivatives(turns: float, out: np.ndarray) -> None:
    """Fill ``(3, 2h)`` with the waves at one place, and their first two derivatives by the angle."""
    for k in range(out.shape[1] // 2):
        cos, sin = math.cos(2 * math.pi * k * turns), math.sin(2 * math.pi * k * turns)
        out[0, 2 * k], out[0, 2 * k + 1] = cos, sin
        out[1, 2 * k], out[1, 2 * k + 1] = -k * sin, k * cos
        out[2, 2 * k], out[2, 2 * k + 1] = -k * k * cos, -k * k * sin


@kernel(fastmath={"contract"})
def _climb(response: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """Take Newton steps from a point; return where they end, or the start if that is higher."""
    side = len(response)
    across, down = np.empty((3, side), np.float32), np.empty((3, side), np.float32)
    start = (0.0, x, y)
    for step in range(NEWTON_STEPS + 1):
        _derivatives(x, across)
        _derivatives(y, down)
        height = dx = dy = dxx = dxy = dyy = 0.0
        for u in range(side):
            value = slope = curve = np.float32(0)
            for v in range(side):
                value += response[u, v] * across[0, v]
                slope += response[u, v] * across[1, v]
                curve += response[u, v] * across[2, v]
            height, dx, dxx = height + value * down[0, u], dx + slope * down[0, u], dxx + curve * down[0, u]
            dy, dxy, dyy = dy + value * down[1, u], dxy + slope * down[1, u], dyy + value * down[2, u]
        if step == 0:
            start = (height, x, y)
        determinant = 2 * math.pi * (dxx * dyy - dxy * dxy)
        step_x, step_y = (dyy * dx - dxy * dy) / determinant, (dxx * dy - dxy * dx) / determinant
        if step == NEWTON_STEPS or not abs(step_x) + abs(step_y) > 1e-6:
            break
        x, y = x - step_x, y - step_y
    if not height >= start[0]:
        height, x, y = start
    return height, (x + 0.5) % 1 - 0.5, (y + 0.5) % 1 - 0.5
