"""Where the target should be next, and how sure that is."""

import math

import numpy as np

PACE_RATE = 0.18
MOMENTUM = 0.3
"""The share of a departure from the usual pace that lasts into the next frame."""
SURPRISE_RATE = 0.2
# These four are in target sides.
FIRST_SURPRISE = 0.3
WANDER = 0.015
DOUBT = 0.12
NEAR = 0.5
SPREADS = 3.5


class Motion:
    """A filter on position, which learns the target's pace and how erratic it is.

    Steps are relative to the scene, so they stay valid while the camera moves. `side` is the target's size.
    """

    def __init__(self, centre: np.ndarray, side: float) -> None:
        self.centre = centre
        self._pace, self._last_step = np.zeros(2), np.zeros(2)
        self._surprise = FIRST_SURPRISE * side
        self._variance = self._unseen = 0.0
        self._frames = 0

    def advance(self, side: float) -> None:
        """Move on by one frame."""
        self._frames += 1
        self._last_step = self._pace + MOMENTUM * (self._last_step - self._pace)
        self.centre = self.centre + self._last_step
        self._variance += self._surprise**2 + (WANDER * side) ** 2

    def reach(self, side: float) -> float:
        """Return the distance from `centre` beyond which the target becomes unlikely."""
        return NEAR * side + SPREADS * math.sqrt(self._variance)

    def correct(self, found: np.ndarray, trust: float, side: float) -> None:
        """Move towards the place `found`: all the way at a `trust` of 1, and not at all at 0."""
        weight = self._variance * trust**2
        gain = weight / (weight + (DOUBT * side * (1 - trust)) ** 2)
        change = gain * (found - self.centre)
        self.centre = self.centre + change
        self._variance *= 1 - gain
        per_frame = change / (1 + self._unseen)
        self._surprise += SURPRISE_RATE * trust * (math.hypot(*per_frame) - self._surprise)
        self._last_step = self._last_step + trust * per_frame
        self._pace += max(PACE_RATE, 0.7 / self._frames) * trust * (self._last_step - self._pace)
        self._unseen = (self._unseen + 1) * (1 - gain)
