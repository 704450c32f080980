"""The target's change of size, from a ladder of patches that are cut ever larger."""

import numpy as np

from rgbtfuse.tracking.dcf.block import inner_hann
from rgbtfuse.tracking.dcf.features import Features
from rgbtfuse.tracking.dcf.sampling import Sampler
from rgbtfuse.tracking.duet.peaks import vertex

STEP = 1.05
RUNGS = 4
"""On either side of the present size."""
REACH = 2
"""The most rungs that the size can move in a frame."""
CELLS = 36
MARGIN = 1.2
RATE = 0.03

AREA, ASPECT = np.array([1, 1]), np.array([1, -1])
_GRADIENTS = Features(4, gradients=True)


class Ladder:
    """Compares patches of many sizes with those seen so far. A rung scales the sides by ``STEP**axis``."""

    def __init__(self, size: np.ndarray, axis: np.ndarray) -> None:
        self._rungs = np.arange(-RUNGS, RUNGS + 1)
        self._factors = MARGIN * STEP ** np.outer(self._rungs, axis)
        shape = np.clip(size / size[::-1], 1 / 16, 16) ** 0.25
        self._columns, self._rows = (4 * np.round(CELLS**0.5 * shape)).astype(int).tolist()
        weights = np.outer(*[inner_hann(len(self._rungs))] * 2)
        diagonals = np.array(
            [np.eye(len(weights), k=-move) * weights for move in range(-REACH - 1, REACH + 2)]
        )
        self._moves = (diagonals / diagonals.sum(axis=(1, 2), keepdims=True)).reshape(len(diagonals), -1)
        self._model: np.ndarray | None = None

    def forget(self) -> None:
        """Take the next patches as the first."""
        self._model = None

    def compare(self, sampler: Sampler, centre: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Return how well the patches match the model, for each move along the ladder."""
        sizes = size * self._factors
        largest = sizes.max(axis=0)
        sampler.cover((*(centre - largest / 2), *largest))
        regions = np.hstack([centre - sizes / 2, sizes]).tolist()
        seen = np.array(
            [_GRADIENTS(sampler.cut(region, self._columns, self._rows)).ravel() for region in regions]
        )
        seen -= seen.mean(axis=0)
        self._seen = seen
        if self._model is None:
            self._model = seen.copy()
        norms = [np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-6 for rows in (seen, self._model)]
        return self._moves @ (seen @ self._model.T / np.outer(*norms)).ravel()

    def learn(self, move: float, trust: float) -> None:
        """Add the patches last compared to the model, given that the size then moved by `move` rungs."""
        assert self._model is not None
        places = np.clip(self._rungs + move, -RUNGS, RUNGS)
        blend = np.maximum(1 - np.abs(places[:, None] - self._rungs), 0).astype(np.float32)
        self._model += trust * RATE * (blend @ self._seen - self._model)


def best_move(matches: np.ndarray) -> float:
    """Return the move, in rungs, that the result of `Ladder.compare` favours."""
    if not matches.any():
        return 0.0
    best = int(matches[1:-1].argmax()) + 1
    return best - len(matches) // 2 + vertex(*matches[best - 1 : best + 2])
