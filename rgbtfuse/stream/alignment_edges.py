"""What both cameras see alike: the directions of edges.

Brightness means different things to the two cameras, but an edge that both see runs the same way. Each image
becomes a complex field whose angle is twice the gradient's, so that polarity does not matter.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

_SMOOTHING = 0.7
_NEIGHBOURHOOD = (9, 9)
_NOISE_FLOOR = 0.3  # of the squared mean gradient
_SMALLEST_LEVEL = 64
_LARGEST_LEVEL = 512
_MARGIN = 2  # here the filters reach past the frame, and would find an edge in its border
_LEAST_CONTRAST = 0.02


class Match(NamedTuple):
    """A transform from thermal to visible pixels."""

    matrix: np.ndarray
    score: float
    """The correlation of the edge fields."""


def apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Transform ``(N, 2)`` points."""
    return cv2.perspectiveTransform(np.asarray(points, float)[None], matrix)[0]


def corners(shape: tuple[int, ...]) -> np.ndarray:
    """Return the corner pixels of a frame, clockwise."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (shape[1] - 1, shape[0] - 1)


def similarity(scale: float, angle: float, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the matrix that scales and turns about the point `source`, and moves it to `target`."""
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    (x, y), (u, v) = source, target
    return np.array([[cos, -sin, u - cos * x + sin * y], [sin, cos, v - sin * x - cos * y], [0, 0, 1]])


def resizing(factor: float) -> np.ndarray:
    """Return the matrix of `cv2.resize`, which keeps the frame's outer corner in place."""
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])


def grey_plane(image: np.ndarray) -> np.ndarray:
    """Return a grey or BGR image of any type as float32, stretched to 0..1."""
    if image.ndim == 3:
        image = cv2.cvtColor(image.astype(np.float32) if image.itemsize > 4 else image, cv2.COLOR_BGR2GRAY)
    return cv2.normalize(image, np.empty(0), 0, 1, cv2.NORM_MINMAX, cv2.CV_32F)


def _halved(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


class Camera:
    """One camera's frames, whose edge fields can be had at any resolution."""

    def __init__(self, images: Sequence[np.ndarray]) -> None:
        self.shape, self.count = images[0].shape[:2], len(images)
        self.side = math.sqrt(math.prod(self.shape))
        scale = 1.0
        while min(images[0].shape[:2]) >= 2 * _LARGEST_LEVEL:
            images, scale = [_halved(image) for image in images], scale / 2
        self._pyramid = {scale: (planes := [grey_plane(image) for image in images])}
        self.blank = not any(plane.any() for plane in planes)
        while min(planes[0].shape) >= 2 * _SMALLEST_LEVEL:
            planes, scale = [_halved(plane) for plane in planes], scale / 2
            self._pyramid[scale] = planes

    def fields(self, factor: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the ``(N, H, W, 2)`` fields at `factor` times the size, and the matrix to their pixels."""
        scale = min((scale for scale in self._pyramid if scale > 1.2 * factor), default=max(self._pyramid))
        # Given factors rather than a size, OpenCV scales both axes exactly alike.
        rest = factor / scale
        method = cv2.INTER_AREA if rest < 1 else cv2.INTER_CUBIC
        planes = (cv2.resize(plane, None, None, rest, rest, method) for plane in self._pyramid[scale])
        return np.array([_edge_field(plane) for plane in planes]), resizing(factor)


def _edge_field(plane: np.ndarray) -> np.ndarray:
    """Return the doubled gradient directions as ``(H, W, 2)``, with a mean square of 1."""
    smooth = cv2.GaussianBlur(plane, (5, 5), _SMOOTHING)
    dx, dy = (cv2.Scharr(smooth, -1, x, 1 - x)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] for x in (1, 0))
    across, down = dx * dx, dy * dy
    energy = across + down
    # Faint edges count nearly as much as strong ones, down to a floor that keeps out the noise.
    floor = _NOISE_FLOOR * cv2.mean(np.sqrt(energy))[0] ** 2 + 1e-10
    weight = 1 / (energy + cv2.blur(energy, _NEIGHBOURHOOD) + floor)
    field: np.ndarray = cv2.merge([(across - down) * weight, 2 * dx * dy * weight])
    # Without its local mean, a region that is merely striped one way does not match every other such region.
    field -= cv2.blur(field, _NEIGHBOURHOOD)
    field *= np.float32(1 / max(cv2.norm(field) / math.sqrt(plane.size), _LEAST_CONTRAST))
    return cv2.copyMakeBorder(field, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT)


def warp_fields(fields: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Warp edge fields to `shape`, turning their directions too; zero outside."""
    warped = np.empty((len(fields), *shape, 2), np.float32)
    affine = np.abs(matrix[2] - (0, 0, 1)).max() < 1e-12
    warp, rows = (cv2.warpAffine, matrix[:2]) if affine else (cv2.warpPerspective, matrix)
    for field, result in zip(fields, warped, strict=True):
        warp(field, rows, shape[::-1], result)
    angle = math.atan2(matrix[1, 0] - matrix[0, 1], matrix[0, 0] + matrix[1, 1])
    warped.view(np.complex64)[...] *= np.complex64(np.exp(2j * angle))
    return warped
