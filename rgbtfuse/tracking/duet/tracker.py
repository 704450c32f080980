"""Duet's loop: follow the camera, search with both eyes, weigh the find, move, learn."""

import math
from collections.abc import Sequence

import numpy as np

from rgbtfuse.tracking.contract import Box, PairTracker, TrackResult
from rgbtfuse.tracking.duet.eye import Eye
from rgbtfuse.tracking.duet.motion import Motion
from rgbtfuse.tracking.duet.rivals import Rivals
from rgbtfuse.tracking.duet.search import Scan, search
from rgbtfuse.tracking.duet.size import AREA, ASPECT, STEP, best_move

UNTRUSTED = 0.22
TRUSTED = 0.75
"""Between these confidences, a find counts ever more."""
LOST = 0.45
"""The confidence below which the box is reported as a guess."""
CAUTION = 0.1
"""How much more confidence it takes to learn than to move."""
CROSSING = 0.6
"""What is left of the confidence to learn while a look-alike crosses."""
HEIGHT_SHARE = 0.35
"""The filters' share in the confidence; the templates have the rest."""
BLIND = 0.35
"""A camera with less of the other's strength has learned nothing worth keeping."""
AREA_GAIN = 0.5
ASPECT_GAIN = 0.1
_MOST = 1.15  # of a likeness or a height that counts


class Duet(PairTracker):
    """Our own tracker: a filter for each camera, with camera motion and occlusion handled."""

    def init(self, visible: np.ndarray, thermal: np.ndarray, box: Box) -> None:
        self._size = np.array(box[2:], float)
        centre = box[:2] + self._size / 2
        self._frame_size = np.array(visible.shape[1::-1])
        self._size_limits = np.minimum(self._size, 4), 1.5 * self._frame_size
        self._eyes = Eye(visible, centre, self._size, grey=False), Eye(thermal, centre, self._size, grey=True)
        self._motion = Motion(centre, self._side)
        self._rivals = Rivals()

    def update(self, visible: np.ndarray, thermal: np.ndarray) -> TrackResult:
        shifts = [eye.look(frame) for eye, frame in zip(self._eyes, (visible, thermal), strict=True)]
        eyes = [eye for eye in self._eyes if not eye.camera.frozen] or list(self._eyes)
        motion, side = self._motion, self._side
        motion.advance(side)
        scan = search(
            eyes, [shift for shift in shifts if shift], motion.centre, self._size, motion.reach(side)
        )
        self._tell_from_rivals(scan)
        found = scan.place(scan.peak)

        heights = scan.own_heights()
        strengths = np.array([eye.strength or height for eye, height in zip(eyes, heights, strict=True)])
        likeness = np.minimum([eye.compare(found, self._size) for eye in eyes], _MOST)
        weights = strengths**1.5 * likeness
        weights /= weights.sum()
        confidence = float(likeness @ weights) ** (1 - HEIGHT_SHARE) * min(scan.height, _MOST) ** HEIGHT_SHARE
        trust = _trust(confidence)

        motion.centre = scan.expected
        motion.correct(found, trust, side)
        motion.centre = np.clip(motion.centre, 0, self._frame_size)

        teaching = confidence * (CROSSING if self._rivals.crossing else 1)
        lessons = [_trust(min(teaching, own) - CAUTION) ** 2 for own in likeness.tolist()]
        self._resize(eyes, weights, lessons)
        for eye, height, lesson in zip(eyes, heights.tolist(), lessons, strict=True):
            if 0 < eye.strength < BLIND * strengths.max() and trust > 0.5:
                eye.forget()
                lesson = trust
            if lesson > 0.05:
                eye.learn(lesson)
            eye.expect(height, math.sqrt(lesson))
        return TrackResult((*(motion.centre - self._size / 2), *self._size), confidence, confidence < LOST)

    @property
    def _side(self) -> float:
        return math.sqrt(self._size[0] * self._size[1])

    def _tell_from_rivals(self, scan: Scan) -> None:
        """Move the scan's peak back to the target, if a look-alike has drawn it away."""
        cells = scan.peaks()
        places = np.reshape([scan.place(cell) for cell in cells], (-1, 2))
        heights = np.array([scan.heights[cell] for cell in cells]) / scan.height
        target = self._rivals.watch(
            (places - scan.place(scan.peak)) / np.sqrt(self._size * self._side), heights
        )
        if target is not None:
            scan.peak, scan.expected = cells[target], places[target]

    def _resize(self, eyes: Sequence[Eye], weights: np.ndarray, lessons: Sequence[float]) -> None:
        votes = {
            eye: w * own for eye, w, own in zip(eyes, weights, lessons, strict=True) if own > 0.3 and w > 0.2
        }
        if not votes:
            return
        matches = np.average([eye.measure() for eye in votes], axis=0, weights=list(votes.values()))
        trust = math.sqrt(max(lessons))
        moves = trust * np.multiply((AREA_GAIN, ASPECT_GAIN), [best_move(own) for own in matches])
        for eye in votes:
            for ladder, move in zip(eye.ladders, moves, strict=True):
                ladder.learn(move, trust)
        self._size = np.clip(self._size * STEP ** (moves @ (AREA, ASPECT)), *self._size_limits)


def _trust(confidence: float) -> float:
    return min(max((confidence - UNTRUSTED) / (TRUSTED - UNTRUSTED), 0.0), 1.0)
