"""Two-dimensional Fourier transforms of small feature maps, as products with cosine and sine matrices.

At these sizes that beats an FFT, takes any side, primes included, and applies the window for free.

*Maps* are float32 ``(groups, n, n, LANES)``: channel ``c`` is lane ``c % LANES`` of group ``c // LANES``,
and spare lanes are zero. A *spectrum* is ``(groups, 2h, 2h, LANES)`` with ``h = n // 2 + 1``: row ``2u``
holds vertical frequency ``u`` and row ``2u + 1`` frequency ``-u``; columns ``2v`` and ``2v + 1`` hold the real
and imaginary parts at horizontal frequency ``v``. Phases count from the middle of the map, which cancels in
every correlation.
"""

import functools

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.tracking.dcf.lanes import LANES, load, store, total, zeros


def waves(count: int, turns: np.ndarray) -> np.ndarray:
    """Return ``(count, len(turns))``: rows ``2k`` and ``2k + 1`` are cos and sin of ``2 pi k turns``."""
    angles = 2 * np.pi * np.outer(np.arange(count // 2), turns)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(count, -1).astype(np.float32)


@functools.cache
def wave_weights(n: int) -> np.ndarray:
    """Return the weight of each row of `waves` in the inverse transform of `n` points."""
    frequencies = np.arange(n // 2 + 1).repeat(2)
    return (np.where(2 * frequencies % n == 0, 1, 2) / n).astype(np.float32)


def signed_indices(n: int) -> np.ndarray:
    """Return the displacement that each index of a circular grid stands for: 0, 1, 2, ..., -2, -1."""
    return (np.arange(n) + (n - 1) // 2) % n - (n - 1) // 2


class Fourier:
    """The transform of ``n x n`` maps, after multiplying rows and columns by a symmetric `window`."""

    def __init__(self, window: np.ndarray) -> None:
        n = len(window)
        basis = waves(2 * (n // 2 + 1), (np.arange(n) - (n - 1) / 2) / n)
        self._synthesis = np.ascontiguousarray(basis.T * wave_weights(n))
        folded = (basis * window)[:, : (n + 1) // 2].astype(np.float32)
        folded[:, n // 2 :] /= 2  # folding counts the middle of an odd side twice
        self._cosines, self._sines = folded[0::2].copy(), folded[1::2].copy()

    def forward(self, maps: np.ndarray) -> np.ndarray:
        """Return the spectrum of the windowed maps."""
        return _forward(maps, self._cosines, self._sines)

    def inverse(self, spectrum: np.ndarray) -> np.ndarray:
        """Return the maps that have this spectrum."""
        return _inverse(spectrum, self._synthesis)


def correlate(template: np.ndarray, sample: np.ndarray, n: int) -> np.ndarray:
    """Correlate two spectra of ``n x n`` maps, and sum over channels.

    Returns
    -------
    ndarray
        ``(2h, 2h)`` coefficients: the response is ``waves(2h, y).T @ coefficients @ waves(2h, x)`` at a
        displacement of ``(x, y)`` sides.
    """
    return _correlate(template, sample, wave_weights(n))


@kernel(inline="always")
def _multiply(
    matrix: np.ndarray, source: np.ndarray, first: int, out: np.ndarray, start: int, step: int
) -> None:
    """Set ``out[start + step * i]`` to row ``i`` of ``matrix @ source[first:]``; both hold vectors."""
    last = matrix.shape[0] - 1
    for i0 in range(0, last + 1, 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        sum0 = sum1 = sum2 = sum3 = zeros()
        for j in range(matrix.shape[1]):
            value = load(source, (first + j, 0))
            sum0 += value * matrix[np.uintp(i0), j]
            sum1 += value * matrix[np.uintp(i1), j]
            sum2 += value * matrix[np.uintp(i2), j]
            sum3 += value * matrix[np.uintp(i3), j]
        store(out, (start + step * i0, 0), sum0)
        store(out, (start + step * i1, 0), sum1)
        store(out, (start + step * i2, 0), sum2)
        store(out, (start + step * i3, 0), sum3)


@kernel
def _analyse_lines(lines: np.ndarray, cosines: np.ndarray, sines: np.ndarray, out: np.ndarray) -> None:
    """Transform each of `lines` ``(count, n, LANES)`` into a column of `out` ``(2h * count, LANES)``."""
    count, n = lines.shape[:2]
    half = cosines.shape[1]
    folded = np.empty((2 * half, LANES), np.float32)
    for line in range(count):
        # Cosines see only the even part and sines the odd part, which halves the products.
        for j in range(half):
            near, far = load(lines, (line, j, 0)), load(lines, (line, n - 1 - j, 0))
            store(folded, (j, 0), near + far)
            store(folded, (half + j, 0), near - far)
        for odd in range(2):
            _multiply(sines if odd else cosines, folded, odd * half, out, odd * count + line, 2 * count)


@kernel
def _forward(maps: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> np.ndarray:
    groups, n = maps.shape[:2]
    side = 2 * cosines.shape[0]
    spectrum = np.empty((groups, side, side, LANES), np.float32)
    halfway = np.empty((side, n, LANES), np.float32)
    for group in range(groups):
        out = spectrum[group]
        _analyse_lines(maps[group], cosines, sines, halfway.reshape(-1, LANES))
        _analyse_lines(halfway, cosines, sines, out.reshape(-1, LANES))
        for u in range(0, side, 2):
            for v in range(0, side, 2):
                cos_cos, cos_sin = load(out, (u, v, 0)), load(out, (u, v + 1, 0))
                sin_cos, sin_sin = load(out, (u + 1, v, 0)), load(out, (u + 1, v + 1, 0))
                store(out, (u, v, 0), cos_cos - sin_sin)
                store(out, (u, v + 1, 0), cos_sin + sin_cos)
                store(out, (u + 1, v, 0), cos_cos + sin_sin)
                store(out, (u + 1, v + 1, 0), cos_sin - sin_cos)
    return spectrum


@kernel
def _inverse(spectrum: np.ndarray, synthesis: np.ndarray) -> np.ndarray:
    groups = spectrum.shape[0]
    n, side = synthesis.shape
    maps = np.empty((groups, n, n, LANES), np.float32)
    pair = np.empty((2 * side, LANES), np.float32)
    halfway = np.empty((n * side, LANES), np.float32)
    for group in range(groups):
        for u in range(0, side, 2):
            for v in range(0, side, 2):
                up_real, up_imag = load(spectrum, (group, u, v, 0)), load(spectrum, (group, u, v + 1, 0))
                real, imag = load(spectrum, (group, u + 1, v, 0)), load(spectrum, (group, u + 1, v + 1, 0))
                store(pair, (v, 0), (real + up_real) * 0.5)
                store(pair, (v + 1, 0), (imag + up_imag) * 0.5)
                store(pair, (side + v, 0), (up_imag - imag) * 0.5)
                store(pair, (side + v + 1, 0), (real - up_real) * 0.5)
            for odd in range(2):
                _multiply(synthesis, pair, odd * side, halfway, u + odd, side)
        out = maps[group].reshape(-1, LANES)
        for column in range(n):
            _multiply(synthesis, halfway, column * side, out, column, n)
    return maps


@kernel
def _correlate(template: np.ndarray, sample: np.ndarray, weights: np.ndarray) -> np.ndarray:
    groups, side = sample.shape[:2]
    out = np.empty((side, side), np.float32)
    for u in range(side):
        for v in range(0, side, 2):
            real = imag = zeros()
            for group in range(groups):
                a, b = load(template, (group, u, v, 0)), load(template, (group, u, v + 1, 0))
                c, d = load(sample, (group, u, v, 0)), load(sample, (group, u, v + 1, 0))
                real += a * c + b * d
                imag += a * d - b * c
            weight = weights[u] * weights[v] / 2
            out[u, v], out[u, v + 1] = total(real) * weight, total(imag) * weight
    for u in range(0, side, 2):
        for v in range(0, side, 2):
            up_real, up_imag, down_real, down_imag = (
                out[u, v],
                out[u, v + 1],
                out[u + 1, v],
                out[u + 1, v + 1],
            )
            out[u, v], out[u, v + 1] = down_real + up_real, down_imag + up_imag
            out[u + 1, v], out[u + 1, v + 1] = up_imag - down_imag, down_real - up_real
    return out
