"""Look-alikes near the target, and who is who after one has crossed it.

Places and paces are relative to the target, in units of its size, so the camera's movement cancels.
"""

import math
from dataclasses import dataclass

import numpy as np

APART = 0.45
"""A nearer peak is part of the target."""
GATE = 0.45
"""How far a look-alike may be from where it was expected."""
PACE_RATE = 0.3
KNOWN = 3
"""Sightings after which a look-alike's pace counts."""
NEAR = 1.1
FAR = 1.6
SLOW = 0.03
"""The least pace of an approach."""
PATIENCE = 30
"""The most frames that a crossing lasts."""
EQUAL = 0.7
"""The share of the find's height that another peak needs to be taken for the target."""
MISS = 0.8


@dataclass
class _Rival:
    place: np.ndarray
    pace: np.ndarray
    seen: int = 1
    unseen: int = 0
    merged: bool = False

    def see(self, place: np.ndarray) -> None:
        self.pace = self.pace + max(PACE_RATE, 1 / self.seen) * (place - self.place) / (1 + self.unseen)
        self.place, self.seen, self.unseen, self.merged = place, self.seen + 1, 0, False

    def miss(self) -> None:
        self.unseen += 1
        distance = math.hypot(*self.place)
        self.merged |= self.seen >= KNOWN and distance < NEAR and -(self.place @ self.pace) > SLOW * distance

    def is_the_find(self, other: np.ndarray) -> bool:
        """Say whether, having passed, this is where the find is as seen from the `other` peak."""
        passed = self.merged and self.place @ self.pace > 0.1 * math.hypot(*self.pace)
        return passed and math.dist(-other, self.place) < min(MISS, math.dist(other, self.place))

    @property
    def matters(self) -> bool:
        return self.unseen <= (PATIENCE if self.merged and math.hypot(*self.place) < FAR else 2)


class Rivals:
    """Follows the response's lesser peaks. One that merges with the target should leave on its far side."""

    def __init__(self) -> None:
        self._rivals: list[_Rival] = []

    @property
    def crossing(self) -> bool:
        """Whether a look-alike is passing before or behind the target."""
        return any(rival.merged for rival in self._rivals)

    def watch(self, places: np.ndarray, heights: np.ndarray) -> int | None:
        """Take a frame's peaks, relative to the find. Return the target's, if the find is a look-alike."""
        free = [index for index, place in enumerate(places) if math.hypot(*place) > APART]
        for rival in sorted(self._rivals, key=lambda rival: -rival.seen):
            rival.place = rival.place + rival.pace
            for index in free:
                if heights[index] > EQUAL and rival.is_the_find(places[index]):
                    self._rivals = []
                    return index
            distances = [math.dist(places[index], rival.place) for index in free]
            if min(distances, default=math.inf) < GATE * (1.5 if rival.seen == 1 else 1):
                rival.see(places[free.pop(distances.index(min(distances)))])
            else:
                rival.miss()
        self._rivals = [rival for rival in self._rivals if rival.matters]
        self._rivals += [_Rival(places[index], np.zeros(2)) for index in free]
        return None
