"""Two-dimensional Fourier transforms of small feature maps, as products with cosine and sine matrices.

At these sizes that beats an FFT, takes any side, primes included, and applies the window for free.

*Maps* are float32 ``(groups, n, n, WIDTH)``: channel ``c`` is lane ``c % WIDTH`` of group ``c // WIDTH``,
and spare lanes are zero. A *spectrum* is ``(groups, 2h, 2h, WIDTH)`` with ``h = n // 2 + 1``: row ``2u``
holds vertical frequency ``u`` and row ``2u + 1`` frequency ``-u``; columns ``2v`` and ``2v + 1`` hold the
real and imaginary parts at horizontal frequency ``v``. Phases count from the middle of the map, which cancels
in every correlation.
"""

import functools

import numpy as np

from rgbtfuse.core.kernels import kernel, subkernel
from rgbtfuse.core.lanes import WIDTH, Lanes, empty, load, load_one, splat, store, total

_TILE = 3
"""The rows of a matrix that are applied at once; with four, the sums no longer fit the registers of AVX2."""

# Four cells that mirror each other, and four neighbours in a spectrum, from and to the parts that meet
# cosine or sine vertically and horizontally: cos cos, cos sin, sin cos, sin sin.
_FOLD = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]).astype(np.float32)
_COMBINE = np.array([[1, 0, 0, -1], [0, 1, 1, 0], [1, 0, 0, 1], [0, 1, -1, 0]], np.float32)


def from_channels(values: np.ndarray) -> np.ndarray:
    """Return the maps of ``(rows, columns, channels)`` values."""
    rows, columns, channels = values.shape
    maps = empty(-(-channels // WIDTH), rows, columns, WIDTH)
    padded = np.pad(values, ((0, 0), (0, 0), (0, -channels % WIDTH)))
    maps[:] = padded.reshape(rows, columns, -1, WIDTH).transpose(2, 0, 1, 3)
    return maps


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
        cells, frequencies = np.arange((n + 1) // 2), np.arange(n // 2 + 1)
        mirrored = np.stack([cells, n - 1 - cells], axis=1)
        adjacent = np.stack([2 * frequencies, 2 * frequencies + 1], axis=1)
        basis = waves(adjacent.size, (cells - (n - 1) / 2) / n)
        # Folding counts the middle of an odd side twice.
        analysis = (basis * window[cells] / np.where(2 * cells == n - 1, 2, 1)).reshape(-1, 2, len(cells))
        synthesis = (basis * wave_weights(n)[:, None]).reshape(-1, 2, len(cells))
        self._forward = _Plan(mirrored, _FOLD, analysis.transpose(1, 0, 2), _COMBINE, adjacent)
        self._inverse = _Plan(adjacent, _COMBINE.T / 2, synthesis.transpose(1, 2, 0), _FOLD, mirrored)

    def forward(self, maps: np.ndarray) -> np.ndarray:
        """Return the spectrum of the windowed maps."""
        return self._forward(maps)

    def inverse(self, spectrum: np.ndarray) -> np.ndarray:
        """Return the maps that have this spectrum."""
        return self._inverse(spectrum)


class _Plan:
    """Either transform: mix four vectors into four parts, multiply each from both sides, and mix again.

    Cosines see only the even part of a line and sines the odd part, which halves the products. `sources` and
    `targets` list the pairs of rows, and of columns, that are mixed. `matrices` is ``(2, outputs, inputs)``.
    """

    def __init__(
        self,
        sources: np.ndarray,
        before: np.ndarray,
        matrices: np.ndarray,
        after: np.ndarray,
        targets: np.ndarray,
    ) -> None:
        tiled = np.pad(matrices, ((0, 0), (0, -len(targets) % _TILE), (0, 0))).astype(np.float32, order="C")
        self._steps = sources, np.ascontiguousarray(before), tiled, after, targets
        self._side, self._outputs = int(targets.max()) + 1, tiled.shape[1]
        self._pitch = max(tiled.shape[1:]) | 1  # odd, so that rows fall into different cache sets

    def __call__(self, source: np.ndarray) -> np.ndarray:
        out = empty(len(source), self._side, self._side, WIDTH)
        _transform(source, *self._steps, empty(self._outputs + 1, self._pitch, 4, WIDTH), out)
        return out


def correlate(template: np.ndarray, sample: np.ndarray, n: int) -> np.ndarray:
    """Correlate two spectra of ``n x n`` maps, and sum over channels.

    Returns
    -------
    ndarray
        ``(2h, 2h)`` coefficients: the response is ``waves(2h, y).T @ coefficients @ waves(2h, x)`` at a
        displacement of ``(x, y)`` sides.
    """
    out = np.empty(sample.shape[1:3], np.float32)
    _correlate(template, sample, wave_weights(n), out)
    return out


@subkernel
def _multiply(
    matrices: np.ndarray, odd: int, work: np.ndarray, first: int, gap: int, out: int, step: int
) -> None:
    """Multiply two lines of parts in `work`, `gap` apart, by the cosines or, if `odd`, the sines."""
    _, outputs, inputs = matrices.shape
    for row in range(0, outputs, _TILE):
        a0 = a1 = a2 = b0 = b1 = b2 = splat(0)
        for j in range(inputs):
            a, b = load(work, first + j * 4 * WIDTH), load(work, first + j * 4 * WIDTH + gap)
            at = (odd * outputs + row) * inputs + j
            w0, w1 = load_one(matrices, at), load_one(matrices, at + inputs)
            w2 = load_one(matrices, at + 2 * inputs)
            a0, a1, a2 = a0 + a * w0, a1 + a * w1, a2 + a * w2
            b0, b1, b2 = b0 + b * w0, b1 + b * w1, b2 + b * w2
        at = out + row * step
        for a, b in ((a0, b0), (a1, b1), (a2, b2)):
            store(work, at, a)
            store(work, at + gap, b)
            at += step


@kernel
def _transform(
    source: np.ndarray,
    sources: np.ndarray,
    before: np.ndarray,
    matrices: np.ndarray,
    after: np.ndarray,
    targets: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Carry out a `_Plan`. The last row of `work` holds one line, and the others every line halfway."""
    inward, outward, quad = source.shape[1], out.shape[1], 4 * WIDTH
    pitch = work.shape[1] * quad
    line = (len(work) - 1) * pitch
    for group in range(len(source)):
        for y in range(len(sources)):
            upper, lower = (
                (group * inward + sources[y, 0]) * inward,
                (group * inward + sources[y, 1]) * inward,
            )
            for x in range(len(sources)):
                left, right = sources[x, 0], sources[x, 1]
                a, b = load(source, (upper + left) * WIDTH), load(source, (upper + right) * WIDTH)
                c, d = load(source, (lower + left) * WIDTH), load(source, (lower + right) * WIDTH)
                for part in range(4):
                    store(work, line + x * quad + part * WIDTH, _mixed(before, part, a, b, c, d))
            for odd in range(2):
                _multiply(matrices, odd, work, line + odd * WIDTH, 2 * WIDTH, y * quad + odd * WIDTH, pitch)
        for x in range(len(targets)):
            for odd in range(2):
                _multiply(
                    matrices, odd, work, x * pitch + 2 * odd * WIDTH, quad // 4, line + 2 * odd * WIDTH, quad
                )
            for y in range(len(targets)):
                at = line + y * quad
                a, b = load(work, at), load(work, at + WIDTH)
                c, d = load(work, at + 2 * WIDTH), load(work, at + 3 * WIDTH)
                for part in range(4):
                    at = (group * outward + targets[y, part >> 1]) * outward + targets[x, part & 1]
                    store(out, at * WIDTH, _mixed(after, part, a, b, c, d))


@subkernel
def _mixed(mixing: np.ndarray, row: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    at = 4 * row
    return (
        a * load_one(mixing, at)
        + b * load_one(mixing, at + 1)
        + c * load_one(mixing, at + 2)
        + d * load_one(mixing, at + 3)
    )


@kernel
def _correlate(template: np.ndarray, sample: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    groups, side, _, _ = sample.shape
    for u in range(side):
        for v in range(0, side, 2):
            real = imag = splat(0)
            for group in range(groups):
                at = ((group * side + u) * side + v) * WIDTH
                a, b, c, d = (
                    load(template, at),
                    load(template, at + WIDTH),
                    load(sample, at),
                    load(sample, at + WIDTH),
                )
                real += a * c + b * d
                imag += a * d - b * c
            weight = weights[u] * weights[v] * np.float32(0.5)
            re, im = total(real) * weight, total(imag) * weight
            if u & 1:  # with the opposite frequency above it, this gives the four products of waves
                up_re, up_im = out[u - 1, v], out[u - 1, v + 1]
                out[u - 1, v], out[u - 1, v + 1] = re + up_re, im + up_im
                re, im = up_im - im, re - up_re
            out[u, v], out[u, v + 1] = re, im
