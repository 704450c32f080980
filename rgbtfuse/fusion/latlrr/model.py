"""Three numbers that stand in for a projection matrix."""

import math
from typing import NamedTuple

import numpy as np

# Of neighbouring pixels in the fit, which weighs L's errors as natural images would.
_CORRELATION = 0.9


class Model(NamedTuple):
    """What L multiplies each part of a patch by. The three parts add up to the patch."""

    fine: float
    """Pixels, less the mean of their block."""
    coarse: float
    """Block means, less the patch's mean."""
    mean: float
    misfit: float
    """The root-mean-square error of the model, as a share of L's output."""


def fit_model(projection: np.ndarray, block: int) -> Model:
    """Fit the model for square blocks of side `block`, by least squares."""
    size = math.isqrt(len(projection))
    # Each column is a cosine pattern, as strong as it is in a first-order Markov image.
    frequencies = np.pi * np.arange(size) / size
    cosines = np.cos(np.outer(np.arange(size) + 0.5, frequencies))
    squares = frequencies[:, None] ** 2 + frequencies**2 + math.log(_CORRELATION) ** 2
    patterns = np.kron(*[cosines / np.linalg.norm(cosines, axis=0)] * 2) * squares.ravel() ** -0.75
    wanted = projection @ patterns

    blocks = patterns.reshape(size // block, block, size // block, block, -1)
    block_means = np.broadcast_to(blocks.mean((1, 3), keepdims=True), blocks.shape).reshape(patterns.shape)
    means = np.broadcast_to(patterns.mean(0), patterns.shape)
    parts = (patterns - block_means, block_means - means, means)
    fine, coarse, mean = (float(np.vdot(part, wanted) / (np.vdot(part, part) + 1e-9)) for part in parts)
    error = wanted - fine * parts[0] - coarse * parts[1] - mean * parts[2]
    return Model(fine, coarse, mean, float(np.linalg.norm(error) / (np.linalg.norm(wanted) + 1e-9)))
