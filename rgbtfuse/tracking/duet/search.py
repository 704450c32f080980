"""Looking for the target with both eyes."""

import math
from collections.abc import Sequence

import numpy as np

from rgbtfuse.tracking.duet.camera import Shift
from rgbtfuse.tracking.duet.eye import Eye
from rgbtfuse.tracking.duet.peaks import highest, refine, summits

COLOUR_POWER = 0.7
WEAK = 0.75
"""The height below which the search widens, once the target could have left the window's middle."""
LESSER = 0.3
"""The least height of a peak that is worth following."""
_CORNERS = 0.3 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])

Cell = tuple[int, int]


class Scan:
    """The evidence in one window, for a target of `size` that is likely within `reach` of `expected`.

    Attributes
    ----------
    heights : ndarray
        The sum of the eyes' responses, where 1 is its usual height at the target. A camera that sees
        nothing answers weakly, so it drops out by itself.
    peak : (int, int)
        The likeliest cell.
    score : float
        Its height, less for its distance and for unlikely colours.
    """

    def __init__(
        self, eyes: Sequence[Eye], centre: np.ndarray, size: np.ndarray, expected: np.ndarray, reach: float
    ) -> None:
        self._responses, colours = zip(*(eye.respond(centre, size) for eye in eyes), strict=True)
        usual = (
            eye.strength or own.max(initial=1e-3) for eye, own in zip(eyes, self._responses, strict=True)
        )
        self.heights = np.sum(self._responses, axis=0) / float(sum(usual))
        self.expected, self._centre, self._middle = expected, centre, len(self.heights) // 2
        self._pitch = eyes[0].span * size / len(self.heights)
        steps = np.arange(len(self.heights)) - self._middle
        distances = np.outer(self._pitch, steps) + (centre - expected)[:, None]
        across, down = np.exp(-0.5 * (distances / reach) ** 2).astype(np.float32)
        # A product, so that either camera can rule out what is a look-alike only to the other.
        fitting = np.prod([np.abs(share) / share.max(initial=1e-3) for share in colours], axis=0)
        scores = self.heights * fitting**COLOUR_POWER * down[:, None] * across
        self.peak = highest(scores)
        self.score = float(scores[self.peak])

    @property
    def height(self) -> float:
        """The height at `peak`."""
        return max(float(self.heights[self.peak]), 1e-3)

    def place(self, cell: Cell) -> np.ndarray:
        """Return where in the frame the peak at `cell` is."""
        return self._centre + (refine(self.heights, *cell) - self._middle) * self._pitch

    def peaks(self) -> list[Cell]:
        """Return the few highest peaks."""
        return summits(self.heights, LESSER, 6)

    def own_heights(self) -> np.ndarray:
        """Return each eye's highest response within three cells of `peak`."""
        rows, columns = (slice(max(index - 3, 0), index + 4) for index in self.peak)
        return np.array([response[rows, columns].max(initial=1e-4) for response in self._responses], float)


def search(
    eyes: Sequence[Eye], shifts: Sequence[Shift], centre: np.ndarray, size: np.ndarray, reach: float
) -> Scan:
    """Scan where each camera's shift, or none, takes `centre`, and farther if the target is not there."""
    side = math.sqrt(size[0] * size[1])
    places: list[np.ndarray] = []
    for shift in [*sorted(shifts, key=lambda shift: -shift.coherence), Shift(0, np.zeros(2))]:
        if all(math.dist(centre + shift.pixels, other) > side / 2 for other in places):
            places.append(centre + shift.pixels)
    scans = [Scan(eyes, place, size, place, reach) for place in places]
    best = max(scans, key=lambda scan: scan.score * (1 if scan is scans[0] else 0.8))
    if best.height >= WEAK or reach <= 0.8 * side:
        return best
    corners = best.expected + _CORNERS * eyes[0].span * size
    wider = [Scan(eyes, corner, size, best.expected, reach) for corner in corners]
    return max(best, *wider, key=lambda scan: scan.score)
