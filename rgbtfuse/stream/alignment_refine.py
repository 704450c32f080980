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


def refine(visible: Camera, thermal: Camera, matrix: np.ndarray, side: float, model: str) -> Match:
    """Maximise the fields' correlation near `matrix`, with the narrower view `side` pixels across."""
    scale = (
        math.sqrt(cv2.contourArea(apply(matrix, corners(thermal.shape)).astype(np.float32))) / thermal.side
    )
    factor = side / min(visible.side, scale * thermal.side)
    scenes, to_scene = visible.fields(factor)
    views, to_view = thermal.fields(factor * scale)
    shape = views.shape[1:3]
    centring = similarity(2 / side, 0, np.array(shape[::-1]) / 2, np.zeros(2))
    motions = np.linalg.inv(centring) @ MOTIONS[model] @ centring
    rows = _jacobian(views, motions).reshape(len(motions), -1)
    area = len(views) * side**2

    def slope_at(seen: np.ndarray, score: float) -> np.ndarray:
        return rows @ (seen - np.float32(score) * views * (seen != 0)).ravel()

    # The scene is moved onto the view, whose derivatives are then needed only once.
    placement = to_view @ np.linalg.inv(to_scene @ matrix)
    seen = warp_fields(scenes, placement, shape)
    score = float(np.vdot(seen, views)) / area
    slope, limit = slope_at(seen, score), _LONGEST_STEP
    # Only the shared part of the fields pulls: the curvature is that of identical images times the share.
    inverse = np.linalg.pinv((rows @ rows.T).astype(float)) / max(score, _LEAST_SCORE)
    for _ in range(_STEPS):
        step = inverse @ slope
        length = float(np.linalg.norm(step)) * side / 2
        if min(length, limit) < _SHORTEST_STEP:
            break
        step *= min(1, limit / length)
        moved = (np.eye(3) + np.tensordot(step, motions, 1)) @ placement
        new_seen = warp_fields(scenes, moved, shape)
        if (new_score := float(np.vdot(new_seen, views)) / area) <= score:
            limit = min(length, limit) / 3
            continue
        new_slope = slope_at(new_seen, new_score)
        inverse = _update_inverse(inverse, step, slope - new_slope)
        placement, seen, score, slope = moved, new_seen, new_score, new_slope
    matrix = np.linalg.inv(placement @ to_scene) @ to_view
    return Match(matrix / matrix[2, 2], score, _support((seen * views).sum(axis=0)))


def _update_inverse(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return the BFGS update of an inverse curvature."""
    if (curvature := step @ change) <= 0:
        return inverse
    projection = np.eye(len(step)) - np.outer(step, change) / curvature
    return projection @ inverse @ projection.T + np.outer(step, step) / curvature


def _support(agreement: np.ndarray) -> float:
    blocks = cv2.resize(agreement, (_BLOCKS, _BLOCKS), interpolation=cv2.INTER_AREA).sum(axis=2)
    return float(blocks.sum() / (np.linalg.norm(blocks) + 1e-9))


def _jacobian(fields: np.ndarray, motions: np.ndarray) -> np.ndarray:
    """Return the change in `fields` for each motion."""
    y, x, _ = np.indices(fields.shape[1:], np.float32)
    dy, dx = np.gradient(fields, axis=(1, 2))
    by_entry = np.empty((3, 3, *fields.shape), np.float32)
    for row, along in zip(by_entry, (dx, dy, -x * dx - y * dy), strict=True):
        row[0], row[1], row[2] = along * x, along * y, along
    return np.tensordot(motions.astype(np.float32), by_entry, 2)
