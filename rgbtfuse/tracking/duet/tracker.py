"""Duet's loop: follow the camera, search with both eyes, weigh the find, move, learn."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from rgbtfuse.tracking.contract import Box, PairTracker, TrackResult
from rgbtfuse.tracking.duet.camera import Shift
from rgbtfuse.tracking.duet.eye import Eye
from rgbtfuse.tracking.duet.motion import Motion
from rgbtfuse.tracking.duet.peaks import highest, refine
from rgbtfuse.tracking.duet.size import AREA, ASPECT, STEP, best_move

LOST, SURE = 0.3, 0.8
WEAK = 0.7
BLIND = 0.35
OFFSET_RATE = 0.2
SIZE_GAINS = 0.8, 0.1
_CORNERS = 0.3 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])


class Find(NamedTuple):
    """The best place in one window."""

    score: float
    centre: np.ndarray
    expected: np.ndarray
    responses: list[np.ndarray]
    peak: tuple[int, int]
    strength: float


class Duet(PairTracker):
    """Our own tracker: a filter for each camera, with camera motion and occlusion handled."""

    def __init__(self, settings: Any = None, without: Collection[str] = ()) -> None:
        super().__init__(settings)
        self._without = frozenset(without)

    def init(self, visible: np.ndarray, thermal: np.ndarray, box: Box) -> None:
        self._size = np.array(box[2:], float)
        centre = box[:2] + self._size / 2
        self._frame_size = np.array(visible.shape[1::-1])
        self._size_limits = np.minimum(self._size, 4), 1.5 * self._frame_size
        self._eyes = Eye(visible, centre, self._size, grey=False), Eye(thermal, centre, self._size, grey=True)
        self._motion = Motion(centre, self._side)

    def update(self, visible: np.ndarray, thermal: np.ndarray) -> TrackResult:
        shifts = []
        for eye, frame in zip(self._eyes, (visible, thermal), strict=True):
            eye.look(frame)
            shifts.append(eye.camera.watch(frame))
        eyes = [eye for eye in self._eyes if not eye.camera.frozen] or list(self._eyes)
        self._motion.advance(self._side)
        find = self._search(eyes, [shift for shift in shifts if shift])
        heights = np.array(
            [_near(response, find.peak).max(initial=1e-4) for response in find.responses], float
        )
        strengths = np.array([eye.strength or height for eye, height in zip(eyes, heights, strict=True)])
        likeness = np.minimum([eye.compare(find.centre, self._size) for eye in eyes], 1.15)
        weights = strengths**3 * likeness
        weights /= weights.sum()
        confidence = float(likeness @ weights)
        trust = _trust(confidence)
        self._motion.centre = find.expected
        self._motion.correct(find.centre, trust, self._side)
        self._motion.centre = np.clip(self._motion.centre, 0, self._frame_size)
        if len(eyes) == 2 and likeness.min() > 0.6 and heights.min() > 0.3 * heights.max():
            self._align(find, trust)
        trusts = [min(trust, _trust(value)) for value in likeness.tolist()]
        votes = [(eye, w * t) for eye, w, t in zip(eyes, weights, trusts, strict=True) if t > 0.3 and w > 0.2]
        if votes:
            self._resize(votes, find.centre, trust)
        for eye, height, own in zip(eyes, heights.tolist(), trusts, strict=True):
            if 0 < eye.strength < BLIND * strengths.max() and trust > 0.5:
                eye.forget()
                own = trust
            if own > 0.05:
                eye.learn(own)
            eye.expect(height, own)
        return TrackResult((*(self._motion.centre - self._size / 2), *self._size), confidence, trust == 0)

    @property
    def _side(self) -> float:
        return math.sqrt(self._size[0] * self._size[1])

    def _search(self, eyes: Sequence[Eye], shifts: list[Shift]) -> Find:
        places: list[np.ndarray] = []
        for shift in [*sorted(shifts, key=lambda shift: -shift.coherence), Shift(0, np.zeros(2))]:
            place = self._motion.centre + shift.pixels
            if all(math.dist(place, other) > self._side / 2 for other in places):
                places.append(place)
        finds = [self._scan(eyes, place, place) for place in places]
        find = max(finds, key=lambda find: find.score * (1 if find is finds[0] else 0.8))
        if find.strength < WEAK and self._motion.reach(self._side) > 0.8 * self._side:
            corners = find.expected + _CORNERS * eyes[0].span * self._size
            find = max(
                find, *(self._scan(eyes, c, find.expected) for c in corners), key=lambda find: find.score
            )
        return find

    def _scan(self, eyes: Sequence[Eye], centre: np.ndarray, expected: np.ndarray) -> Find:
        responses = [eye.respond(centre, self._size, colours=True) for eye in eyes]
        heights = [float(response.max(initial=1e-3)) for response in responses]
        blend: Any = sum(
            height / sum(heights) * response for height, response in zip(heights, responses, strict=True)
        )
        usual = sum(h / sum(heights) * (eye.strength or h) for h, eye in zip(heights, eyes, strict=True))
        side = len(blend)
        pitch = eyes[0].span * self._size / side
        distances = np.outer(pitch, np.arange(side) - side // 2) + (centre - expected)[:, None]
        across, down = np.exp(-0.5 * (distances / self._motion.reach(self._side)) ** 2).astype(np.float32)
        scores = blend * down[:, None] * across
        peak = highest(scores)
        found = centre + (refine(blend, *peak) - side // 2) * pitch
        return Find(float(scores[peak]), found, expected, responses, peak, float(blend[peak]) / usual)

    def _align(self, find: Find, trust: float) -> None:
        places = []
        for response in find.responses:
            near = _near(response, find.peak)
            peak = highest(near)
            if near.shape != (7, 7) or not 0 < min(peak) <= max(peak) < 6:
                return
            places.append(refine(near, *peak))
        change = (
            OFFSET_RATE * trust * (places[1] - places[0]) * self._eyes[0].span * self._size / len(response)
        )
        self._eyes[0].offset -= change / 2
        self._eyes[1].offset += change / 2

    def _resize(self, votes: Sequence[tuple[Eye, float]], centre: np.ndarray, trust: float) -> None:
        rungs = np.zeros(2)
        for index, (axis, gain) in enumerate(zip((AREA, ASPECT), SIZE_GAINS, strict=True)):
            matches: Any = sum(
                w * eye.ladders[index].compare(eye.sampler, centre + eye.offset, self._size)
                for eye, w in votes
            )
            move = gain * trust * best_move(matches)
            rungs += move * axis
            for eye, _ in votes:
                eye.ladders[index].learn(move, trust)
        self._size = np.clip(self._size * STEP**rungs, *self._size_limits)


def _near(response: np.ndarray, peak: tuple[int, int]) -> np.ndarray:
    return response[max(peak[0] - 3, 0) : peak[0] + 4, max(peak[1] - 3, 0) : peak[1] + 4]


def _trust(confidence: float) -> float:
    return min(max((confidence - LOST) / (SURE - LOST), 0.0), 1.0)
