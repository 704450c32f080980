"""The target's change of size, from a ladder of patches that are cut ever larger."""

import cv2
import numpy as np

from rgbtfuse.tracking.dcf.block import inner_hann
from rgbtfuse.tracking.dcf.features import Features
from rgbtfuse.tracking.duet.peaks import vertex

STEP = 1.05
RUNGS = 4
"""On either side of the present size."""
REACH = 2
"""The most rungs that the size can move in a frame."""
CELLS = 64
"""In a patch."""
MARGIN = 1.15
FOCUS = 0.3
"""The power of the window that fades a patch's rim, which is background and keeps its own size."""
COMMON = 0.8
"""How much of what all rungs share is taken out."""
RATE = 0.035
ANCHOR = 0.2
"""The first patches' share in all that is learned, which keeps the size from drifting."""

AREA, ASPECT = np.array([1, 1]), np.array([1, -1])
_GRADIENTS = Features(4, gradients=True)


class Ladder:
    """Compares patches of many sizes with those seen so far. A rung scales the sides by ``STEP**axis``.

    They are cut from a window of `side` pixels, with a target of `extent` in the middle.
    """

    def __init__(self, side: int, extent: np.ndarray, axis: np.ndarray) -> None:
        self._rungs = np.arange(-RUNGS, RUNGS + 1)
        columns, rows = np.round(CELLS**0.5 * (extent / extent[::-1]) ** 0.5).astype(int).tolist()
        self._focus = (np.outer(inner_hann(rows), inner_hann(columns))[..., None] ** FOCUS).astype(np.float32)
        # The patches lie one above another, so that one call cuts them all and one describes them.
        grid = np.dstack(np.meshgrid(*((np.arange(4 * n) + 0.5) / (4 * n) - 0.5 for n in (columns, rows))))
        places = np.vstack([grid * MARGIN * extent * STEP ** (rung * axis) for rung in self._rungs])
        self._places = (places + (side - 1) / 2).astype(np.float32)
        weights = np.outer(*[inner_hann(len(self._rungs))] * 2)
        diagonals = np.array(
            [np.eye(len(weights), k=-move) * weights for move in range(-REACH - 1, REACH + 2)]
        )
        self._moves = (diagonals / diagonals.sum(axis=(1, 2), keepdims=True)).reshape(len(diagonals), -1)
        self._model: np.ndarray | None = None

    def forget(self) -> None:
        """Take the next patches as the first."""
        self._model = None

    def compare(self, window: np.ndarray) -> np.ndarray:
        """Return how well the patches match the model, for each move along the ladder."""
        patches = np.array([cv2.remap(plane, self._places, None, cv2.INTER_LINEAR) for plane in window])
        maps = _GRADIENTS(patches).reshape(2, len(self._rungs), *self._focus.shape[:2], -1) * self._focus
        seen = maps.swapaxes(0, 1).reshape(len(self._rungs), -1)
        self._seen = seen = seen - COMMON * seen.mean(axis=0)
        if self._model is None:
            self._first, self._model = seen, seen.copy()
        norms = [np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-6 for rows in (seen, self._model)]
        return self._moves @ (seen @ self._model.T / np.outer(*norms)).ravel()

    def learn(self, move: float, trust: float) -> None:
        """Add the patches last compared to the model, given that the size then moved by `move` rungs."""
        assert self._model is not None
        places = np.clip(self._rungs + move, -RUNGS, RUNGS)
        blend = np.maximum(1 - np.abs(places[:, None] - self._rungs), 0).astype(np.float32)
        self._model += trust * RATE * ((1 - ANCHOR) * blend @ self._seen + ANCHOR * self._first - self._model)


def best_move(matches: np.ndarray) -> float:
    """Return the move, in rungs, that the result of `Ladder.compare` favours."""
    if not matches.any():
        return 0.0
    best = int(matches[1:-1].argmax()) + 1
    return best - len(matches) // 2 + vertex(*matches[best - 1 : best + 2])
