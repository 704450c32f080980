"""Structural similarity. Both scores take the fused image and its sources as uint8 planes."""

import itertools
import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.lanes import WIDTH, load, load_one, splat, store
from rgbtfuse.metrics.filters import separable
from rgbtfuse.metrics.windows import inner, sum_strips

_WINDOW = 11
_LUMINANCE_FLOOR = np.float32((0.01 * 255) ** 2)
_CONTRAST_FLOOR = np.float32((0.03 * 255) ** 2)
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001)
_MAX_EXPONENT = 10
_EPSILON = 2.0**-52
_NEGLIGIBLE = 1e-9  # smaller weights are dropped, before their squares become slow subnormal numbers
_MID_GREY = np.float32(128)  # taken off first, which keeps float32 variances accurate
_GAUSSIAN = cv2.getGaussianKernel(_WINDOW, 1.5, cv2.CV_32F).ravel()


def _gaussian_mean(plane: np.ndarray) -> np.ndarray:
    return separable(plane, _GAUSSIAN)


@kernel
def _similarity_map(fused: np.ndarray, source: np.ndarray, taps: np.ndarray, scores: np.ndarray) -> None:
    """Fill `scores` from uint8 planes with a window's margin around it, and rows in whole lanes.

    SSIM is written in the images' sum and difference, which takes four filters and is exact for equal images.
    """
    width = fused.shape[1]
    pixels = np.empty((2, len(fused), width), np.float32)
    for y in range(len(fused)):
        for x in range(width):
            f, a = np.float32(fused[y, x]), np.float32(source[y, x])
            pixels[0, y, x], pixels[1, y, x] = f + a - (_MID_GREY + _MID_GREY), f - a
    columns = np.empty((4, width), np.float32)
    for y in range(len(scores)):
        for x in range(0, width, WIDTH):
            total = gap = total_square = gap_square = splat(0)
            for tap in range(_WINDOW):
                weight, at = load_one(taps, tap), (y + tap) * width + x
                s, d = load(pixels, at), load(pixels, at + fused.size)
                total, total_square = total + weight * s, total_square + weight * s * s
                gap, gap_square = gap + weight * d, gap_square + weight * d * d
            store(columns, x, total)
            store(columns, x + width, gap)
            store(columns, x + 2 * width, total_square)
            store(columns, x + 3 * width, gap_square)
        for x in range(0, scores.shape[1], WIDTH):
            total = gap = total_square = gap_square = splat(0)
            for tap in range(_WINDOW):
                weight, at = load_one(taps, tap), x + tap
                total += weight * load(columns, at)
                gap += weight * load(columns, at + width)
                total_square += weight * load(columns, at + 2 * width)
                gap_square += weight * load(columns, at + 3 * width)
            light = (total + 2 * _MID_GREY) * (total + 2 * _MID_GREY) + 2 * _LUMINANCE_FLOOR
            contrast = total_square - total * total + 2 * _CONTRAST_FLOOR
            shift = gap * gap
            error = gap_square - shift
            score = (light - shift) * (contrast - error) / ((light + shift) * (contrast + error))
            store(scores, y * scores.shape[1] + x, score)


def similarity(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return the mean SSIM (Wang et al., 2004) of the fused image with a source."""
    width, margin = fused.shape[1], _WINDOW // 2
    across = -(-width // WIDTH) * WIDTH
    borders = (margin, margin, margin, across + WIDTH - width - margin)

    def total(result: np.ndarray, *parts: np.ndarray) -> float:
        scores, score = np.empty((len(result) - 2 * margin, across), np.float32), 0.0
        for part in parts:
            _similarity_map(result, part, _GAUSSIAN, scores)
            score += cv2.sumElems(scores[:, :width])[0]
        return score

    padded = [cv2.copyMakeBorder(plane, *borders, cv2.BORDER_REPLICATE) for plane in (fused, *sources)]
    return sum_strips(total, padded, _WINDOW) / fused.size / len(sources)


def _blend_variance(
    weights: Sequence[np.ndarray], covariance: Callable[[int, int], np.ndarray]
) -> np.ndarray:
    pairs = itertools.combinations_with_replacement(range(len(weights)), 2)
    variance = sum((1 if i == j else 2) * weights[i] * weights[j] * covariance(i, j) for i, j in pairs)
    return np.maximum(variance, 0)


def _desired_similarity_sum(*strips: np.ndarray) -> float:
    # The desired patch is a blend of the sources' patches, so its moments follow from their covariances.
    planes = [strip - _MID_GREY for strip in strips]  # the sources, then the fused image
    sources = range(len(planes) - 1)
    means = [_gaussian_mean(plane) for plane in planes]
    sums = [separable(planes[i], np.ones(_WINDOW)).astype(np.float64) for i in sources]

    def box_scatter(i: int, j: int) -> np.ndarray:
        # Exact, so that a flat patch has none: a product of two pixels fits float32 at every scale.
        products = cv2.boxFilter(planes[i] * planes[j], cv2.CV_64F, (_WINDOW, _WINDOW), normalize=False)
        return (inner(products, _WINDOW) - sums[i] * sums[j] / _WINDOW**2).astype(np.float32)

    def covariance(i: int, j: int) -> np.ndarray:
        return _gaussian_mean(planes[i] * planes[j]) - means[i] * means[j]

    scatter = {pair: box_scatter(*pair) for pair in itertools.combinations_with_replacement(sources, 2)}
    norms = np.sqrt([scatter[i, i] for i in sources])
    norm_of_sum = np.sqrt(np.maximum(2 * sum(scatter.values()) - sum(scatter[i, i] for i in sources), 0))
    consistency = (norm_of_sum + _EPSILON) / (norms.sum(axis=0) + _EPSILON)
    exponent = np.tan(np.minimum(np.pi / 2 * consistency, math.atan(_MAX_EXPONENT)))
    contrasts = norms + 0.001
    weights = np.exp(np.maximum(exponent * np.log(contrasts / _WINDOW), -80)) + _EPSILON
    weights *= (norms > 0) / (contrasts * weights.sum(axis=0))
    weights *= weights > _NEGLIGIBLE * weights.max(axis=0)
    norm = np.sqrt(_blend_variance(weights, lambda i, j: scatter[i, j]))
    weights *= np.divide(contrasts.max(axis=0), norm, out=np.zeros_like(norm), where=norm > 0)
    shared = sum(weights[i] * covariance(i, -1) for i in sources)
    variances = _blend_variance(weights, covariance) + covariance(-1, -1)
    return np.sum((2 * shared + _CONTRAST_FLOOR) / (variances + _CONTRAST_FLOOR), dtype=np.float64)


def _halve(plane: np.ndarray) -> np.ndarray:
    even = np.pad(plane, [(0, side % 2) for side in plane.shape], mode="edge").astype(np.float32)
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def multi_scale_similarity(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return MEF-SSIM (Ma, Zeng and Wang, 2015): similarity to the structure that the sources call for."""
    planes, score = [*sources, fused], 1.0
    for weight in _SCALE_WEIGHTS:
        quality = sum_strips(_desired_similarity_sum, planes, _WINDOW) / inner(planes[0], _WINDOW).size
        score *= np.clip(quality, 0, 1) ** (weight / sum(_SCALE_WEIGHTS))
        planes = [_halve(plane) for plane in planes]
    return score
