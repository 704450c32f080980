"""Sums over sliding windows, taken strip by strip so that memory stays small and every core works."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rgbtfuse.core.parallel import map_threads

_STRIP_PIXELS = 40_000


def sum_strips(function: Callable[..., Any], planes: Sequence[np.ndarray], window: int) -> Any:
    """Add up ``function(*strips)`` over strips of `planes` that hold each `window`-row window once."""
    height, width = planes[0].shape
    rows = max(_STRIP_PIXELS // width, 4 * window)

    def score(top: int) -> Any:
        return function(*(plane[top : top + rows + window - 1] for plane in planes))

    return np.sum(map_threads(score, range(0, height - window + 1, rows)), axis=0)


def inner(plane: np.ndarray, window: int) -> np.ndarray:
    """Return the part of a filtered `plane` whose windows lay wholly inside it."""
    margin = window // 2
    return plane[margin:-margin, margin:-margin]


def covariance(
    planes: Sequence[np.ndarray], window: int, variables: Callable[..., Sequence[np.ndarray]]
) -> np.ndarray:
    """Return the covariance matrix of the maps that `variables` computes from strips of `planes`."""

    def moments(*strips: np.ndarray) -> np.ndarray:
        maps = variables(*strips)
        samples = np.array([*maps, np.ones_like(maps[0])], np.float64).reshape(len(maps) + 1, -1)
        return np.dot(samples, samples.T)  # unlike @, it frees the GIL even for a small result

    sums = sum_strips(moments, planes, window)
    count, totals = sums[-1, -1], sums[-1, :-1]
    return (sums[:-1, :-1] - np.outer(totals / count, totals)) / count


def ratio(numerator: float, denominator: float) -> float:
    """Divide, giving 0 where there is nothing to measure against."""
    return numerator / denominator if denominator > 0 else 0.0
