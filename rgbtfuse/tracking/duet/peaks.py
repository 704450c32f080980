"""The highest point of sampled scores, to a fraction of a sample."""

import cv2
import numpy as np


def highest(scores: np.ndarray) -> tuple[int, int]:
    """Return the row and column of the largest score."""
    return divmod(int(scores.argmax()), scores.shape[1])


def vertex(before: float, middle: float, after: float) -> float:
    """Return where a parabola through three scores peaks, from -0.5 to 0.5."""
    bend = float(before - 2 * middle + after)
    return min(max(0.5 * float(before - after) / bend, -0.5), 0.5) if bend < 0 else 0.0


def refine(scores: np.ndarray, row: int, column: int) -> np.ndarray:
    """Return ``(x, y)`` of the peak at a sample of a grid that wraps around."""
    rows, columns = scores.shape
    middle = scores[row, column]
    across = vertex(scores[row, column - 1], middle, scores[row, (column + 1) % columns])
    down = vertex(scores[row - 1, column], middle, scores[(row + 1) % rows, column])
    return np.array([column + across, row + down])


def summits(scores: np.ndarray, least: float, most: int) -> list[tuple[int, int]]:
    """Return the rows and columns of the highest local maxima over `least`."""
    rows, columns = np.nonzero(scores >= np.maximum(cv2.dilate(scores, np.ones((7, 7), np.uint8)), least))
    best = np.argsort(-scores[rows, columns], kind="stable")[:most]
    return list(zip(rows[best].tolist(), columns[best].tolist(), strict=True))
