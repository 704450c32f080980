"""Improving a transform that is nearly right."""

import math

import cv2
import numpy as np

from rgbtfuse.stream.alignment_edges import Camera, Match, apply, corners, similarity, warp_fields

_STEPS = 20
_LONGEST_STEP = 1.5  # pixels of the fields: about the width of an edge
_SHORTEST_STEP = 0.04
_LEAST_SCORE = 0.01
_BLOCKS = 12  # along each side

# How each parameter of a model changes a 3 x 3 matrix.
_ENTRIES = np.eye(9).reshape(9, 3, 3)
MOTIONS = {
    "similarity": np.array([_ENTRIES[2], _ENTRIES[5], _ENTRIES[0] + _ENTRIES[4], _ENTRIES[3] - _ENTRIES[1]]),
    "affine": _ENTRIES[:6],
    "homography": _ENTRIES[:8],
}


class Fit:
    """Maximises the fields' correlation near `matrix`, with the narrower view `side` pixels across.

    Attributes
    ----------
    match : Match
        The result.
    """

    def __init__(self, visible: Camera, thermal: Camera, matrix: np.ndarray, side: int, model: str) -> None:
        footprint = apply(matrix, corners(thermal.shape)).astype(np.float32)
        scale = math.sqrt(cv2.contourArea(footprint)) / thermal.side
        factor = side / min(visible.side, scale * thermal.side)
        self._side = side
        self._scenes, to_scene = visible.fields(factor)
        self._views, to_view = thermal.fields(factor * scale)
        centring = similarity(2 / side, 0, np.array(self._views.shape[2:0:-1]) / 2, np.zeros(2))
        self._motions = np.linalg.inv(centring) @ MOTIONS[model] @ centring
        # The scene is moved onto the view, whose derivatives are then needed only once.
        self._changes = _jacobian(self._views, self._motions)
        placement, self._seen, score = self._climb(to_view @ np.linalg.inv(to_scene @ matrix))
        matrix = np.linalg.inv(placement @ to_scene) @ to_view
        self.match = Match(matrix / matrix[2, 2], score)

    def support(self) -> float:
        """Return how widely the fields agree: 1 if only one block of the picture does, 12 if all do alike."""
        agreement = (self._seen * self._views).sum(axis=0)
        blocks = cv2.resize(agreement, (_BLOCKS, _BLOCKS), interpolation=cv2.INTER_AREA).sum(axis=2)
        return float(blocks.sum() / (np.linalg.norm(blocks) + 1e-9))

    def firmness(self) -> float:
        """Return the score's least curvature over its greatest: near 0 if the view can slide or spin."""
        curvature = self._changes @ _jacobian(self._seen, self._motions).T
        least, *_, greatest = np.linalg.eigvalsh(curvature + curvature.T)
        return float(least / (abs(greatest) + 1e-9))

    def _look(self, placement: np.ndarray) -> tuple[np.ndarray, float]:
        seen = warp_fields(self._scenes, placement, self._views.shape[1:3])
        return seen, float(np.vdot(seen, self._views)) / (len(seen) * self._side**2)

    def _slope(self, seen: np.ndarray, score: float) -> np.ndarray:
        return self._changes @ (seen - np.float32(score) * self._views * (seen != 0)).ravel()

    def _climb(self, placement: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        seen, score = self._look(placement)
        slope, limit = self._slope(seen, score), _LONGEST_STEP
        # Only the shared part of the fields pulls: the curvature is that of identical images times the share.
        inverse = np.linalg.pinv((self._changes @ self._changes.T).astype(float)) / max(score, _LEAST_SCORE)
        for _ in range(_STEPS):
            step = inverse @ slope
            length = float(np.linalg.norm(step)) * self._side / 2
            if min(length, limit) < _SHORTEST_STEP:
                break
            step *= min(1, limit / length)
            moved = placement + (self._motions.T @ step).T @ placement
            new_seen, new_score = self._look(moved)
            if new_score <= score:
                limit = min(length, limit) / 3
                continue
            new_slope = self._slope(new_seen, new_score)
            inverse = _update_inverse(inverse, step, slope - new_slope)
            placement, seen, score, slope = moved, new_seen, new_score, new_slope
        return placement, seen, score


def _update_inverse(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return the BFGS update of an inverse curvature."""
    if (curvature := step @ change) <= 0:
        return inverse
    projection = np.eye(len(step)) - np.outer(step, change) / curvature
    return projection @ inverse @ projection.T + np.outer(step, step) / curvature


def _jacobian(fields: np.ndarray, motions: np.ndarray) -> np.ndarray:
    """Return the change in `fields` for each motion, as a flat row."""
    y, x, _ = np.indices(fields.shape[1:], np.float32)
    rows = 3 if motions[:, 2].any() else 2
    by_entry = np.empty((rows, 3, *fields.shape), np.float32)
    for field, dx, dy in zip(fields, by_entry[0, 2], by_entry[1, 2], strict=True):
        cv2.Sobel(field, -1, 1, 0, dx, ksize=1, scale=0.5)
        cv2.Sobel(field, -1, 0, 1, dy, ksize=1, scale=0.5)
    if rows == 3:
        by_entry[2, 2] = -x * by_entry[0, 2] - y * by_entry[1, 2]
    np.multiply(by_entry[:, 2], x, out=by_entry[:, 0])
    np.multiply(by_entry[:, 2], y, out=by_entry[:, 1])
    return motions[:, :rows].reshape(len(motions), -1).astype(np.float32) @ by_entry.reshape(3 * rows, -1)
