"""The transform through points that a user has matched."""

import math
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_text
from rgbtfuse.stream.alignment_edges import apply
from rgbtfuse.stream.alignment_refine import MOTIONS

_COLUMNS = "visible x, visible y, thermal x, thermal y"
_LEAST_SPREAD = 0.03  # of the frame's diagonal, as a standard deviation
_TOLERANCE = 0.01  # of the visible frame's diagonal
_CLICK_ERROR = 0.5  # pixels


def read_points(path: Path) -> np.ndarray:
    """Read the ``(N, 4)`` points of a text file. It may have a header, blank rows and ``#`` comments."""
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path, limit=1 << 20).splitlines(), 1):
        line = line.partition("#")[0].replace('"', " ")
        if ";" in line or ("\t" in line and not re.search(r",\s", line)):  # then a comma is a decimal mark
            line = line.replace(",", ".")
        if not (cells := re.findall(r"[^\s,;]+", line)):
            continue
        if not rows and not any(re.match(r"[-+.\d]", cell) for cell in cells):
            if re.search(r"(?i)therm|\bir|_ir|infra|^t", cells[0]):
                raise InputError(f"{path} has the thermal columns first. Put them in the order {_COLUMNS}.")
            continue
        try:
            visible_x, visible_y, thermal_x, thermal_y = map(float, cells)
        except ValueError:
            raise InputError(f"{path}, line {number}, is not four numbers: {_COLUMNS}.") from None
        rows.append([visible_x, visible_y, thermal_x, thermal_y])
    return np.reshape(rows, (-1, 4))


def fit_points(
    points: Any, visible_shape: tuple[int, ...], thermal_shape: tuple[int, ...], model: str
) -> tuple[np.ndarray, float]:
    """Return the least-squares matrix through ``(N, 4)`` points, and a confidence from its misses."""
    try:
        visible, thermal = np.asarray(points, float).reshape(len(points), 2, 2).transpose(1, 0, 2)
    except (TypeError, ValueError):
        raise InputError(f"The points must be rows of four numbers: {_COLUMNS}.") from None
    simplest = "similarity" if model == "auto" else model
    if len(visible) < (needed := len(MOTIONS[simplest]) // 2):
        raise InputError(f"The {simplest} model needs at least {needed} points, not {len(visible)}.")
    directions = min(
        _directions(visible, visible_shape, "visible"), _directions(thermal, thermal_shape, "thermal")
    )
    if directions < (1 if simplest == "similarity" else 2):
        raise InputError("The points lie too close together, or on one line. Spread them over the picture.")

    tolerance = _TOLERANCE * math.hypot(*visible_shape[:2])
    matrix, error = _fit(thermal, visible, simplest)
    for freer in ("affine", "homography") if model == "auto" and directions == 2 else ():
        # With few points to spare, a freer model would absorb a wrong point instead of exposing it.
        if len(visible) >= len(MOTIONS[freer]) // 2 + 2:
            other, other_error = _fit(thermal, visible, freer)
            if error > 2 * other_error + _CLICK_ERROR:
                matrix, error = other, other_error
    misses = np.linalg.norm(apply(matrix, thermal) - visible, axis=1)
    if error > tolerance or misses.max() > 2 * tolerance:
        raise InputError(
            f"The points disagree: the best transform misses point {misses.argmax() + 1} by "
            f"{misses.max():.0f} pixels. Check it; if it is right, add points or choose the model homography."
        )
    return matrix, 0.5 if len(visible) == needed else 1 / (1 + (error / tolerance) ** 2)


def _directions(points: np.ndarray, shape: tuple[int, ...], camera: str) -> int:
    """Return in how many directions the points of one camera spread."""
    outside = ~((points >= -1) & (points <= shape[1::-1])).all(axis=1)
    if outside.any():
        raise InputError(
            f"Point {outside.argmax() + 1} lies outside the {camera} frame of {shape[1]} x {shape[0]}. "
            f"Each row is {_COLUMNS}."
        )
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / math.sqrt(len(points))
    return int((spreads > _LEAST_SPREAD * math.hypot(*shape[:2])).sum())


def _fit(thermal: np.ndarray, visible: np.ndarray, model: str) -> tuple[np.ndarray, float]:
    """Return a matrix, and the typical miss of a point once the model's freedom is allowed for."""
    motions = MOTIONS[model]
    if model == "homography":
        matrix = cv2.findHomography(thermal, visible)[0]
        if matrix is None or not np.linalg.cond(matrix) < 1e12:
            return np.eye(3), math.inf
    else:
        design = (motions[:, :2] @ np.vstack([thermal.T, np.ones(len(thermal))])).reshape(len(motions), -1)
        matrix = np.tensordot(np.linalg.lstsq(design.T, visible.T.ravel())[0], motions, 1)
        matrix[2, 2] = 1
    spare = max(len(visible) - len(motions) // 2, 1)
    return matrix, float(np.linalg.norm(apply(matrix, thermal) - visible)) / math.sqrt(spare)
