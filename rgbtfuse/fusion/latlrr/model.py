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
    cosines /= np.linalg.norm(cosines, axis=0)
    strengths = (frequencies[:, None] ** 2 + frequencies**2 + math.log(_CORRELATION) ** 2).ravel() ** -0.75
    patterns = np.kron(cosines, cosines) * strengths
    # Products stay small, or BLAS would wake threads that then spin beside the first frames.
    wanted = (cosines.T @ projection.reshape(-1, size, size) @ cosines).reshape(patterns.shape) * strengths

    blocks = patterns.reshape(size // block, block, size // block, block, -1)
    block_means = np.broadcast_to(blocks.mean((1, 3), keepdims=True), blocks.shape).reshape(patterns.shape)
    means = np.broadcast_to(patterns.mean(0), patterns.shape)
    parts = (patterns - block_means, block_means - means, means)
    fine, coarse, mean = (float(np.sum(part * wanted) / (np.sum(part**2) + 1e-9)) for part in parts)
    error = wanted - fine * parts[0] - coarse * parts[1] - mean * parts[2]
    return Model(fine, coarse, mean, math.sqrt(np.sum(error**2) / (np.sum(wanted**2) + 1e-9)))
