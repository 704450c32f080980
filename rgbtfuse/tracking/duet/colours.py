"""How much more often each colour occurs on the target than around it."""

import cv2
import numpy as np

CORE = 0.6
"""The part of the box's sides that is taken to be all target."""
RATE = 0.03


class Colours:
    """Histograms of the target and its surroundings, which outlast a change of shape or pose.

    Patches are ``(planes, side, side)``, with a target of `extent` (width and height) in the middle.
    """

    def __init__(self, extent: np.ndarray, planes: int) -> None:
        self._extent = extent
        self._bins = 32 if planes == 1 else 16**3
        self._histograms = np.zeros((2, self._bins))

    def learn(self, patch: np.ndarray, trust: float, lessons: float) -> None:
        """Add the patch to the histograms, which hold as much as `lessons` earlier ones."""
        bins = _binned(patch)
        target = self._count(bins, CORE * self._extent)
        around = self._count(bins, self._extent + len(bins) / 3) - self._count(bins, 1.1 * self._extent)
        seen = np.array([target / target.sum(), around / max(around.sum(), 1)])
        self._histograms += (trust * RATE if lessons else 1) * (seen - self._histograms)
        inside, outside = self._histograms + 0.1 / self._bins
        self._likelihood = (inside / (inside + outside)).astype(np.float32)

    def respond(self, patch: np.ndarray) -> np.ndarray:
        """Return for each pixel how target-like a box around it is, from 0 to 1; 0.5 says nothing."""
        width, height = (2 * np.maximum(np.round(CORE * self._extent / 2), 1)).astype(int).tolist()
        return cv2.blur(self._likelihood.take(_binned(patch)), (width, height))

    def _count(self, bins: np.ndarray, extent: np.ndarray) -> np.ndarray:
        return np.bincount(bins[middle(len(bins), extent)].ravel(), minlength=self._bins)


def middle(side: int, extent: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that `extent` (width and height) covers in the middle of a square."""
    across, down = (min(max(round(length / 2), 1), side // 2) for length in extent.tolist())
    return np.s_[side // 2 - down : side // 2 + down, side // 2 - across : side // 2 + across]


def _binned(patch: np.ndarray) -> np.ndarray:
    if len(patch) == 1:
        return patch[0] >> 3
    blue, green, red = patch >> 4
    return blue + (green << 4) + (red.astype(np.uint16) << 8)
