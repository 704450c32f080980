"""Scores from histograms and correlations. All take the fused image and its sources as uint8 planes."""

from collections.abc import Sequence

import cv2
import numpy as np

from rgbtfuse.metrics.windows import covariance, inner, ratio

_LAPLACIAN = np.array([[1, 1, 1], [1, -8, 1], [1, 1, 1]], np.float32)  # its scale leaves correlations alone


def _histogram(*planes: np.ndarray) -> np.ndarray:
    count = len(planes)
    rows = max(2**24 // planes[0].shape[1], 1)  # OpenCV's float32 counts are exact up to there
    total = np.zeros([256] * count)
    for top in range(0, len(planes[0]), rows):
        strips = [plane[top : top + rows] for plane in planes]
        total += cv2.calcHist(strips, range(count), None, total.shape, [0, 256] * count).reshape(total.shape)
    return total


def _bits(histogram: np.ndarray) -> float:
    shares = histogram[histogram > 0] / histogram.sum()
    return float(np.sum(shares * np.log2(1 / shares)))


def entropy(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return the entropy of the fused image's grey levels, in bits."""
    return _bits(_histogram(fused))


def mutual_information(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return the sum of each source's mutual information with the fused image, in bits."""
    joints = [_histogram(fused, source) for source in sources]
    return sum(_bits(joint.sum(axis=0)) + _bits(joint.sum(axis=1)) - _bits(joint) for joint in joints)


def deviation(fused: np.ndarray, sources: Sequence[np.ndarray]) -> tuple[float, float]:
    """Return the standard deviation in grey levels, and the root of the summed squared deviations in 0..1."""
    spread = cv2.meanStdDev(fused)[1].item()
    return spread, spread * np.sqrt(fused.size) / 255


def _correlation(matrix: np.ndarray, first: int, second: int) -> float:
    return ratio(matrix[first, second], np.sqrt(matrix[first, first] * matrix[second, second]))


def correlation_of_differences(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return SCD (Aslantas and Bendes, 2015): each source against what the others leave unexplained."""
    count = len(sources)

    def variables(result: np.ndarray, *parts: np.ndarray) -> list[np.ndarray]:
        # The fused image less the mean of the other sources, scaled to stay in whole numbers.
        rest = (count - 1) * result.astype(np.int32) - np.sum(parts, axis=0, dtype=np.int32)
        return [*parts, *(rest + part for part in parts)]

    matrix = covariance([fused, *sources], 1, variables)
    return sum(_correlation(matrix, index, count + index) for index in range(count))


def edge_preservation(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return EPI (Sattar et al., 1997): the mean correlation of the fused and a source's Laplacian."""

    def laplacians(*strips: np.ndarray) -> list[np.ndarray]:
        return [inner(cv2.filter2D(strip, cv2.CV_16S, _LAPLACIAN), 3) for strip in strips]

    matrix = covariance([np.pad(plane, 1) for plane in (fused, *sources)], 3, laplacians)
    return float(np.mean([_correlation(matrix, 0, index + 1) for index in range(len(sources))]))
