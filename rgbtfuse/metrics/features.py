"""Fast feature mutual information (Haghighat and Razian, 2014), and the features it is taken on."""

from collections.abc import Callable, Sequence

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.metrics.gradients import sobel
from rgbtfuse.metrics.windows import inner, sum_strips

_CELLS = 9  # of a 3 x 3 window
_LANES = 128  # windows lie side by side, so that every innermost loop vectorises
_ZERO, _ONE, _NINTH = np.float32(0), np.float32(1), np.float32(1 / _CELLS)
_TINY = np.float32(1e-12)
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
_LOG_SERIES = tuple(np.float32(2 / np.log(2) / power) for power in (1, 3, 5, 7))


def edges(plane: np.ndarray) -> np.ndarray:
    """Return MATLAB's default edge map: Sobel strength over four times its mean, thinned."""
    across, down = (gradient * gradient for gradient in sobel(plane))
    strength = across + down
    around = np.pad(strength, 1)
    peak_across = (across >= down) & (around[1:-1, :-2] <= strength) & (strength > around[1:-1, 2:])
    peak_down = (down >= across) & (around[:-2, 1:-1] <= strength) & (strength > around[2:, 1:-1])
    return (strength > 4 * strength.mean(dtype=np.float64)) & (peak_across | peak_down)


def wavelet_subbands(plane: np.ndarray) -> np.ndarray:
    """Return the four subbands of one discrete Meyer wavelet step, tiled."""
    import pywt

    approximation, (horizontal, vertical, diagonal) = pywt.dwt2(plane, "dmey")
    return np.block([[approximation, horizontal], [vertical, diagonal]])


def cosine_transform(plane: np.ndarray) -> np.ndarray:
    """Return the orthonormal two-dimensional DCT."""
    import scipy.fft

    return scipy.fft.dctn(plane, norm="ortho")


def feature_information(
    feature: Callable[[np.ndarray], np.ndarray], fused: np.ndarray, sources: Sequence[np.ndarray]
) -> float:
    """Return the mean normalised mutual information of the 3 x 3 windows of a `feature` of uint8 planes."""

    def total(*strips: np.ndarray) -> float:
        result, *parts = (np.ascontiguousarray(strip, np.float64) for strip in strips)
        return sum(_score_windows(result, part) for part in parts)

    maps = map_threads(feature, [fused, *sources])
    return sum_strips(total, maps, 3) / inner(maps[0], 3).size / len(sources)


@kernel
def _score_windows(first: np.ndarray, second: np.ndarray) -> float:
    """Sum the scores of the windows of two (H, W) maps."""
    first_lanes, second_lanes = np.zeros((_CELLS, _LANES)), np.zeros((_CELLS, _LANES))
    total, filled = 0.0, np.int64(0)
    for y in range(first.shape[0] - 2):
        for x in range(first.shape[1] - 2):
            differ = False
            for column in range(3):
                for row in range(3):
                    a, b = first[y + row, x + column], second[y + row, x + column]
                    first_lanes[3 * column + row, filled], second_lanes[3 * column + row, filled] = a, b
                    differ |= a != b
            if differ:
                filled += 1
            else:
                total += 1
            if filled == _LANES:
                total += _score_lanes(first_lanes, second_lanes, filled)
                filled = np.int64(0)
    return total + _score_lanes(first_lanes, second_lanes, filled)


@kernel
def _score_lanes(first: np.ndarray, second: np.ndarray, count: int) -> float:
    """Sum the scores of the first `count` windows of two (cells, lanes) arrays."""
    p, q = _distributions(first), _distributions(second)
    shared, p_scatter, q_scatter = _zero_lanes(), _zero_lanes(), _zero_lanes()
    marginal_bits, joint_bits, bound, phi = _zero_lanes(), _zero_lanes(), _zero_lanes(), _zero_lanes()
    for i in range(_CELLS):
        for k in range(_LANES):
            p_offset, q_offset = p[i, k] - _NINTH, q[i, k] - _NINTH
            shared[k] += p_offset * q_offset
            p_scatter[k] += p_offset * p_offset
            q_scatter[k] += q_offset * q_offset
        for k in range(_LANES):
            marginal_bits[k] += _bits(p[i, k]) + _bits(q[i, k])
    # The lower Frechet bound, which a negative correlation calls for, is the upper bound with q reversed.
    for i in range(_CELLS // 2):
        for k in range(_LANES):
            near, far = q[i, k], q[_CELLS - 1 - i, k]
            q[i, k], q[_CELLS - 1 - i, k] = (far, near) if shared[k] < 0 else (near, far)
    p_sums, p_variance = _cumulate(p)
    q_sums, q_variance = _cumulate(q)
    for i in range(1, _CELLS):
        for j in range(1, _CELLS):
            for k in range(_LANES):
                bound[k] += min(p_sums[i, k], q_sums[j, k]) * (_ONE - max(p_sums[i, k], q_sums[j, k]))
    for k in range(_LANES):
        scale = np.sqrt(p_scatter[k] * q_scatter[k]) * bound[k]
        phi[k] = abs(shared[k]) * np.sqrt(p_variance[k] * q_variance[k]) / scale if scale > _TINY else _ZERO
    for i in range(_CELLS):
        for j in range(_CELLS):
            for k in range(_LANES):
                overlap = min(p_sums[i + 1, k], q_sums[j + 1, k]) - max(p_sums[i, k], q_sums[j, k])
                independent = p[i, k] * q[j, k]
                joint_bits[k] += _bits(independent + phi[k] * (max(overlap, _ZERO) - independent))
    total = 0.0
    for k in range(count):
        if phi[k] > 0:  # otherwise the windows are independent
            total += 2 * (marginal_bits[k] - joint_bits[k]) / marginal_bits[k]
    return total


@kernel
def _zero_lanes() -> np.ndarray:
    return np.zeros(_LANES, np.float32)


@kernel
def _distributions(windows: np.ndarray) -> np.ndarray:
    """Turn (cells, lanes) windows into distributions that start from their least value; flat is uniform."""
    shares = np.zeros((_CELLS, _LANES), np.float32)
    for k in range(_LANES):
        least, total = windows[0, k], 0.0
        for i in range(1, _CELLS):
            least = min(least, windows[i, k])
        for i in range(_CELLS):
            total += windows[i, k] - least
        for i in range(_CELLS):
            shares[i, k] = (windows[i, k] - least) / total if total > 0 else _NINTH
    return shares


@kernel
def _cumulate(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (cells + 1, lanes) cumulative sums from 0, and the variance of the position."""
    sums = np.zeros((_CELLS + 1, _LANES), np.float32)
    mean, variance = _zero_lanes(), _zero_lanes()
    for i in range(_CELLS):
        for k in range(_LANES):
            sums[i + 1, k] = sums[i, k] + shares[i, k]
            mean[k] += np.float32(i) * shares[i, k]
    for i in range(_CELLS):
        for k in range(_LANES):
            offset = np.float32(i) - mean[k]
            variance[k] += offset * offset * shares[i, k]
    return sums, variance


@kernel(inline="always")
def _bits(share: np.float32) -> np.float32:
    """Return ``-share * log2(abs(share))``, 0 at 0. Unlike the C library's logarithm, this vectorises."""
    pattern = np.float32(abs(share)).view(np.int32)
    exponent = np.int32(np.int32(pattern - _ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(pattern - (exponent << 23)).view(np.float32)  # between the roots of 1/2 and 2
    t = (mantissa - _ONE) / (mantissa + _ONE)
    c1, c3, c5, c7 = _LOG_SERIES
    square = t * t
    return -share * (np.float32(exponent) + t * (c1 + square * (c3 + square * (c5 + square * c7))))
