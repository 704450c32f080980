"""Orthogonal matching pursuit (OMP), in the batch form that works on correlations alone."""

from typing import NamedTuple

import numpy as np

from rgbtfuse.core.kernels import kernel, subkernel
from rgbtfuse.core.lanes import WIDTH, load, load_one, splat, store

_GROUP = 4 * WIDTH  # atoms handled together, in registers
_DEPENDENT = np.float32(1e-5)  # an atom with less squared length left lies in the span of those chosen
_ROUNDING = np.float32(1e-6)  # the share of a signal's energy that float32 cannot resolve


class Codes(NamedTuple):
    """Signal ``n`` is the sum of ``weights[n, k] * atoms[chosen[n, k]]`` over ``k < counts[n]``."""

    counts: np.ndarray
    chosen: np.ndarray
    weights: np.ndarray


class Dictionary:
    """Atoms of unit length, as the float32 rows of `atoms`."""

    def __init__(self, atoms: np.ndarray) -> None:
        self.atoms = np.ascontiguousarray(atoms / np.linalg.norm(atoms, axis=1, keepdims=True), np.float32)
        self._columns = np.pad(self.atoms, ((0, -len(atoms) % _GROUP), (0, 0))).T.copy()
        self._gram = np.einsum("ij,jk", self.atoms, self._columns, order="C")  # no BLAS threads to wake

    def code(self, signals: np.ndarray, tolerance: float) -> Codes:
        """Give each row of `signals` atoms until its residual's l2 norm is at most `tolerance`."""
        shape = (len(signals), min(self.atoms.shape))
        codes = Codes(
            np.empty(len(signals), np.int32), np.empty(shape, np.int32), np.empty(shape, np.float32)
        )
        signals = np.ascontiguousarray(signals, np.float32)
        _pursue(signals, self._columns, self._gram, np.float32(tolerance**2), *codes)
        return codes

    def decode(self, codes: Codes) -> np.ndarray:
        """Return the signals that `codes` stand for, as rows."""
        signals = np.zeros((len(codes.counts), self.atoms.shape[1]), np.float32)
        _decode(self.atoms, *codes, signals)
        return signals


@subkernel
def _combine(rows: np.ndarray, weights: np.ndarray, first: int, count: int, total: np.ndarray) -> None:
    """Set `total` to the sum of the first `count` rows, times the weights from flat index `first` on."""
    width = rows.shape[1]
    for start in range(0, width, _GROUP):
        a = b = c = d = splat(0)
        for row in range(count):
            weight, at = load_one(weights, first + row), row * width + start
            a += weight * load(rows, at)
            b += weight * load(rows, at + WIDTH)
            c += weight * load(rows, at + 2 * WIDTH)
            d += weight * load(rows, at + 3 * WIDTH)
        store(total, start, a)
        store(total, start + WIDTH, b)
        store(total, start + 2 * WIDTH, c)
        store(total, start + 3 * WIDTH, d)


@subkernel
def _largest(values: np.ndarray) -> np.int32:
    """Return the first index of the largest magnitude. Magnitudes order as their bits, which vectorise."""
    top, first = np.int32(0), np.int32(len(values))
    for i in range(len(values)):
        top = max(top, np.float32(abs(values[i])).view(np.int32))
    for i in range(len(values)):
        is_top = np.float32(abs(values[i])).view(np.int32) == top
        first = min(first, np.int32(i) if is_top else np.int32(len(values)))
    return first


@kernel(fastmath=True)
def _pursue(
    signals: np.ndarray,
    columns: np.ndarray,
    gram: np.ndarray,
    allowed: np.float32,
    counts: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Code (N, length) signals on the (length, atoms) columns until `allowed` energy is left."""
    length, width = columns.shape
    most = chosen.shape[1]
    # Row k holds each atom's product with the k-th chosen atom, orthonormalised against the earlier ones.
    basis = np.empty((most, width), np.float32)
    overlaps = np.empty((most, most), np.float32)  # the Cholesky factor of the chosen atoms' Gram matrix
    correlations, explained = np.empty(width, np.float32), np.empty(width, np.float32)
    for n in range(len(signals)):
        energy = np.float32(0)
        for i in range(length):
            energy += signals[n, i] * signals[n, i]
        goal, count = max(allowed, energy * _ROUNDING), np.int64(0)
        if energy > goal:
            _combine(columns, signals, n * length, length, correlations)
        while energy > goal and count < most:
            atom = _largest(correlations)
            if correlations[atom] == 0:
                break
            for k in range(count):
                overlaps[count, k] = basis[k, atom]
            _combine(basis, overlaps, count * most, count, explained)
            left = gram[atom, atom] - explained[atom]
            if left < _DEPENDENT:
                break
            overlaps[count, count] = scale = np.float32(1) / np.sqrt(left)  # the diagonal is kept inverted
            step = correlations[atom] * scale
            for i in range(width):
                basis[count, i] = product = (gram[atom, i] - explained[i]) * scale
                correlations[i] -= step * product
            chosen[n, count], weights[n, count] = atom, step
            energy -= step * step
            count += 1
        counts[n] = count
        for k in range(count - 1, -1, -1):
            weights[n, k] = weight = weights[n, k] * overlaps[k, k]
            for earlier in range(k):
                weights[n, earlier] -= weight * overlaps[k, earlier]


@kernel
def _decode(
    atoms: np.ndarray, counts: np.ndarray, chosen: np.ndarray, weights: np.ndarray, signals: np.ndarray
) -> None:
    for n in range(len(signals)):
        for k in range(counts[n]):
            atom, weight = np.uint32(chosen[n, k]), weights[n, k]
            for i in range(signals.shape[1]):
                signals[n, i] += weight * atoms[atom, i]
