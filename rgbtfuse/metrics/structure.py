"""Structural similarity. Both scores take the fused image and its sources as uint8 planes."""

import itertools
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from rgbtfuse.metrics.windows import box_sum, inner, sum_strips

_WINDOW = 11
_LUMINANCE_FLOOR = (0.01 * 255) ** 2
_CONTRAST_FLOOR = (0.03 * 255) ** 2
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001)
_MAX_EXPONENT = 10
_EPSILON = np.finfo(np.float64).eps


def _gaussian_mean(plane: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(inner(cv2.GaussianBlur(plane, (_WINDOW, _WINDOW), 1.5), _WINDOW))


def _similarity_sum(*strips: np.ndarray) -> float:
    fused, *sources = (strip.astype(np.float64) for strip in strips)
    fused_mean = _gaussian_mean(fused)
    total = 0.0
    for source in sources:
        mean = _gaussian_mean(source)
        product, squares = mean * fused_mean, mean**2 + fused_mean**2
        shared = _gaussian_mean(source * fused) - product
        variances = _gaussian_mean(source**2 + fused**2) - squares
        luminance = (2 * product + _LUMINANCE_FLOOR) / (squares + _LUMINANCE_FLOOR)
        total += np.sum(luminance * (2 * shared + _CONTRAST_FLOOR) / (variances + _CONTRAST_FLOOR))
    return total


def similarity(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return the mean SSIM (Wang et al., 2004) of the fused image with a source."""
    padded = [np.pad(plane, _WINDOW // 2, mode="edge") for plane in (fused, *sources)]
    return sum_strips(_similarity_sum, padded, _WINDOW) / fused.size / len(sources)


def _blend_variance(
    weights: Sequence[np.ndarray], covariance: Callable[[int, int], np.ndarray]
) -> np.ndarray:
    pairs = itertools.combinations_with_replacement(range(len(weights)), 2)
    variance = sum((1 if i == j else 2) * weights[i] * weights[j] * covariance(i, j) for i, j in pairs)
    return np.maximum(variance, 0)


def _desired_similarity_sum(*strips: np.ndarray) -> float:
    # The desired patch is a blend of the sources' patches, so its moments follow from their covariances.
    planes = [strip.astype(np.float64) for strip in strips]  # the sources, then the fused image
    sources = range(len(planes) - 1)
    means = [_gaussian_mean(plane) for plane in planes]
    sums = [inner(box_sum(planes[i], _WINDOW), _WINDOW) for i in sources]
    scatter = {  # exact, so that a flat patch has none
        (i, j): inner(box_sum(planes[i] * planes[j], _WINDOW), _WINDOW) - sums[i] * sums[j] / _WINDOW**2
        for i, j in itertools.combinations_with_replacement(sources, 2)
    }

    def covariance(i: int, j: int) -> np.ndarray:
        return _gaussian_mean(planes[i] * planes[j]) - means[i] * means[j]

    norms = np.sqrt([scatter[i, i] for i in sources])
    norm_of_sum = np.sqrt(np.maximum(2 * sum(scatter.values()) - np.sum(norms**2, axis=0), 0))
    consistency = (norm_of_sum + _EPSILON) / (norms.sum(axis=0) + _EPSILON)
    exponent = np.tan(np.minimum(np.pi / 2 * consistency, np.arctan(_MAX_EXPONENT)))
    contrasts = norms + 0.001
    weights = ((contrasts / _WINDOW) ** exponent + _EPSILON) / contrasts * (norms > 0)
    norm = np.sqrt(_blend_variance(weights, lambda i, j: scatter[i, j]))
    weights *= np.divide(contrasts.max(axis=0), norm, out=np.zeros_like(norm), where=norm > 0)
    shared = sum(weights[i] * covariance(i, -1) for i in sources)
    variances = _blend_variance(weights, covariance) + covariance(-1, -1)
    return np.sum((2 * shared + _CONTRAST_FLOOR) / (variances + _CONTRAST_FLOOR))


def _halve(plane: np.ndarray) -> np.ndarray:
    even = np.pad(plane, [(0, side % 2) for side in plane.shape], mode="edge").astype(np.float32)
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def multi_scale_similarity(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return MEF-SSIM (Ma, Zeng and Wang, 2015): similarity to the structure that the sources call for."""
    planes, score = [*sources, fused], 1.0
    for weight in _SCALE_WEIGHTS:
        quality = sum_strips(_desired_similarity_sum, planes, _WINDOW) / inner(planes[0], _WINDOW).size
        score *= max(quality, 0) ** (weight / sum(_SCALE_WEIGHTS))
        planes = [_halve(plane) for plane in planes]
    return score
