"""Norms of square patches, one patch to a lane.

The nuclear norm needs no SVD. It is the trace of the square root of the patch's Gram matrix. Reduced
to a tridiagonal T of trace 1, that is a weighted sum of ``trace((T + pole)^-1)`` over a few fixed
poles, and each term is a short recurrence.
"""

import numpy as np

from rgbtfuse.core.kernels import subkernel
from rgbtfuse.core.lanes import WIDTH, Lanes, aligned_empty, copysign, load, maximum, splat, sqrt, store


def _square_root_weights(poles: np.ndarray) -> np.ndarray:
    """Fit ``sqrt(x) = sum(weight * x / (x + pole))`` on 0..1."""
    x = np.geomspace(1e-7, 1, 200)[:, None]
    return np.linalg.lstsq(x / (x + poles), np.sqrt(x[:, 0]))[0]


# The least pole stays above the negative eigenvalues that float32 rounding can leave.
_POLES = np.geomspace(1e-6, 5, 10).astype(np.float32)
_WEIGHTS = _square_root_weights(_POLES).astype(np.float32)
_TINY = 1e-10


@subkernel
def norm_scratch(size: int) -> np.ndarray:
    """Return the working space that `patch_norms` needs."""
    return aligned_empty((size * size + 2 * max(size, _POLES.size)) * WIDTH)


@subkernel
def patch_norms(
    patches: np.ndarray, start: int, size: int, nuclear: bool, scratch: np.ndarray
) -> tuple[Lanes, Lanes]:
    """Return the nuclear or l1 norms, and the sums of squares, of ``(size, size, WIDTH)`` from `start` on."""
    if nuclear:
        trace = _gram(patches, start, size, scratch)
        _tridiagonalise(scratch, size)
        return sqrt(trace) * _trace_of_root(scratch, size), trace
    total = square = splat(0)
    for index in range(size * size):
        value = load(patches, start + index * WIDTH)
        total += copysign(value, 1)
        square += value * value
    return total, square


@subkernel
def _gram(patches: np.ndarray, start: int, size: int, gram: np.ndarray) -> Lanes:
    """Fill the lower triangle of `gram`, scaled to trace 1, and return the trace."""
    row = size * WIDTH
    trace = splat(0)
    for i in range(0, size, 2):
        for j in range(0, i + 1, 2):
            s00 = s01 = s10 = s11 = splat(0)
            for column in range(size):
                at_i, at_j = start + i * row + column * WIDTH, start + j * row + column * WIDTH
                i0, i1 = load(patches, at_i), load(patches, at_i + row)
                j0, j1 = load(patches, at_j), load(patches, at_j + row)
                s00, s01, s10, s11 = s00 + i0 * j0, s01 + i0 * j1, s10 + i1 * j0, s11 + i1 * j1
            at = i * row + j * WIDTH
            store(gram, at, s00)
            store(gram, at + WIDTH, s01)
            store(gram, at + row, s10)
            store(gram, at + row + WIDTH, s11)
        trace += s00 + s11
    scale = 1 / (trace + _TINY**2)
    for i in range(size):
        for j in range(i + 1):
            store(gram, i * row + j * WIDTH, load(gram, i * row + j * WIDTH) * scale)
    return trace


@subkernel
def _tridiagonalise(matrix: np.ndarray, size: int) -> None:
    """Apply Householder steps from the last row up; leave the squared subdiagonal beside the diagonal."""
    row = size * WIDTH
    w = size * row
    for last in range(size - 1, 0, -1):
        v = last * row
        end = v + (last - 1) * WIDTH
        pivot = load(matrix, end)
        pivot += copysign(_TINY, pivot)  # keeps the reflection defined where the row is already zero
        square = pivot * pivot
        for j in range(last - 1):
            square += load(matrix, v + j * WIDTH) * load(matrix, v + j * WIDTH)
        length = copysign(sqrt(square), pivot)
        store(matrix, end, pivot + length)
        scale = 1 / (square + pivot * length)

        for i in range(last):
            v_i = load(matrix, v + i * WIDTH)
            total = load(matrix, i * row + i * WIDTH) * v_i
            for j in range(i):
                entry = load(matrix, i * row + j * WIDTH)
                total += entry * load(matrix, v + j * WIDTH)
                store(matrix, w + j * WIDTH, load(matrix, w + j * WIDTH) + entry * v_i)
            store(matrix, w + i * WIDTH, total)
        shift = splat(0)
        for i in range(last):
            shift += load(matrix, v + i * WIDTH) * load(matrix, w + i * WIDTH)
        shift *= scale * 0.5
        for i in range(last):
            v_i = load(matrix, v + i * WIDTH)
            w_i = (load(matrix, w + i * WIDTH) - shift * v_i) * scale
            store(matrix, w + i * WIDTH, w_i)
            for j in range(i + 1):
                at = i * row + j * WIDTH
                store(
                    matrix,
                    at,
                    load(matrix, at) - v_i * load(matrix, w + j * WIDTH) - w_i * load(matrix, v + j * WIDTH),
                )
        store(matrix, end, square)


@subkernel
def _trace_of_root(matrix: np.ndarray, size: int) -> Lanes:
    # With d the pivots of T + pole, trace((T + pole)^-1) is the sum of d' / d. The poles advance
    # together so that their divisions overlap; each keeps 1 / d and d' / d.
    state = size * size * WIDTH
    for index in range(2 * _POLES.size):
        store(matrix, state + index * WIDTH, splat(0))
    total = splat(0)
    for i in range(size):
        diagonal = load(matrix, i * (size + 1) * WIDTH)
        beside = load(matrix, i * (size + 1) * WIDTH - WIDTH) if i else splat(0)
        row_total = splat(0)
        for index in range(_POLES.size):
            pole, at = _POLES[index], state + 2 * index * WIDTH
            carried = beside * load(matrix, at)
            inverse = 1 / maximum(diagonal + pole - carried, pole / 2)
            term = (1 + carried * load(matrix, at + WIDTH)) * inverse
            store(matrix, at, inverse)
            store(matrix, at + WIDTH, term)
            row_total += _WEIGHTS[index] * (1 - pole * term)
        total += row_total
    return maximum(total, 1)
