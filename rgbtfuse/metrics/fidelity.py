"""Visual information fidelity in the wavelet domain (Sheikh and Bovik, 2006)."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.metrics.filters import correlate, separable
from rgbtfuse.metrics.windows import inner, ratio

_BLOCK = 3
_WINDOWS = (17, 9, 5, 3)  # over which the distortion is estimated, from the finest level down
_NOISE = np.array([0.4, 0.4 * 255**2])  # the viewer's, for images in 0..255 and in 0..1
_FLAT = 1e-15
_RESOLUTION = 1e-8  # the least share of the largest variance that float32 sums can tell from none
_STRIP_BLOCKS = 12_000


def _mirrored(quadrant: list[list[float]], sign: int = 1) -> np.ndarray:
    taps = np.pad(np.array(quadrant, np.float32), (0, len(quadrant) - 1), mode="reflect")
    taps[:, len(quadrant) :] *= sign
    return taps


# The top-left quadrants of Simoncelli's sp5 steerable filters, as published with pyrtools (MIT licence).
_FIRST_LOW_PASS = _mirrored(
    [
        [0.00341614, -0.01551246, -0.03848215],
        [-0.01551246, 0.05586982, 0.15925570],
        [-0.03848215, 0.15925570, 0.40304148],
    ]
)
_LOW_PASS = 2 * _mirrored(
    [
        [0.00085404, -0.00244917, -0.00387812, -0.00944432, -0.00962054],
        [-0.00244917, -0.00523281, -0.00661117, 0.00410600, 0.01002988],
        [-0.00387812, -0.00661117, 0.01396746, 0.03277038, 0.03981393],
        [-0.00944432, 0.00410600, 0.03277038, 0.06426333, 0.08169618],
        [-0.00962054, 0.01002988, 0.03981393, 0.08169618, 0.10096540],
    ]
)
_BAND_PASS = _mirrored(
    [
        [0.00277643, -0.00986904, -0.01021852, 0],
        [0.00496194, -0.00893064, -0.03075356, 0],
        [0.01026699, 0.01189859, -0.08226445, 0],
        [0.01455399, 0.02755155, -0.11732297, 0],
    ],
    sign=-1,
)


def _filtered(plane: np.ndarray, taps: np.ndarray, row_step: int = 1) -> np.ndarray:
    margin = len(taps) // 2
    padded = cv2.copyMakeBorder(plane, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    return correlate(padded, taps, row_step)


def _subbands(plane: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Yield each level's two subbands, cut to whole blocks, with the level's window."""
    low = _filtered(plane - plane.min(), _FIRST_LOW_PASS)
    for window in _WINDOWS:
        height, width = (side - side % _BLOCK for side in low.shape)
        if min(height, width) > 2 * _border(window):
            for taps in (_BAND_PASS, _BAND_PASS.T):
                yield np.ascontiguousarray(_filtered(low, taps)[:height, :width]), window
        low = np.ascontiguousarray(_filtered(low, _LOW_PASS, 2)[:, ::2])


def _border(window: int) -> int:
    """Return the pixels, in whole blocks, whose windows leave the subband."""
    return -(-(window // 2) // _BLOCK) * _BLOCK


@kernel(fastmath=True)
def _block_moments(band: np.ndarray, products: np.ndarray, sums: np.ndarray) -> None:
    """Add up the pixels of every block, at any offset, and the lower triangle of their products."""
    count = band.shape[1] - _BLOCK + 1
    for y in range(len(band) - _BLOCK + 1):
        for i in range(_BLOCK**2):
            first, total = band[y + i // _BLOCK, i % _BLOCK :], np.float32(0)
            for x in range(count):
                total += first[x]
            sums[i] += total
            for j in range(i + 1):
                second, total = band[y + j // _BLOCK, j % _BLOCK :], np.float32(0)
                for x in range(count):
                    total += first[x] * second[x]
                products[i, j] += total


def _block_model(band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances of a subband's blocks along their principal axes, and filters that whiten them."""
    products, sums = np.zeros((_BLOCK**2, _BLOCK**2)), np.zeros(_BLOCK**2)
    _block_moments(band, products, sums)
    count = inner(band, _BLOCK).size
    variances, axes = np.linalg.eigh((products - np.outer(sums, sums / count)) / count)
    kept = variances > max(_RESOLUTION * variances[-1], _FLAT)
    return variances[kept], (axes[:, kept] / np.sqrt(variances[kept])).T.reshape(-1, _BLOCK, _BLOCK)


def _information(source: np.ndarray, fused: np.ndarray, window: int) -> np.ndarray:
    """Return a subband's information that survives fusion, and all of it, for each noise level: (2, 2)."""
    variances, whitening = _block_model(source)
    if not len(variances):
        return np.zeros((2, 2))
    polynomial = np.poly(-variances)[
        ::-1
    ]  # the product of 1 + variance * x, for one logarithm in place of nine
    border, ones = _border(window), np.ones(window)
    margin = border + _BLOCK // 2 - window // 2

    def bits(signal_to_noise: np.ndarray) -> float:
        product = np.full(signal_to_noise.shape, polynomial[0])
        for coefficient in polynomial[1:]:
            product *= signal_to_noise
            product += coefficient
        return np.log2(product).sum()

    def sums(plane: np.ndarray) -> np.ndarray:
        return separable(plane, ones, _BLOCK)[:, ::_BLOCK].astype(np.float64)

    def strip_information(top: int) -> list[list[float]]:
        strips = [plane[top : top + rows + 2 * border] for plane in (source, fused)]
        # The source's blocks are modelled as one Gaussian, times a local strength.
        blocks = np.ascontiguousarray(strips[0][border:-border, border:-border])
        energy = sum(np.square(correlate(blocks, taps, _BLOCK)) for taps in whitening)
        strength = np.asarray(energy)[:, ::_BLOCK] / np.float64(_BLOCK**2)
        # The fused subband is modelled as gain * source + noise.
        a, f = (np.ascontiguousarray(strip[margin:-margin, margin:-margin]) for strip in strips)
        a_sum, f_sum = sums(a) / window, sums(f) / window
        scatter, shared = sums(a * a) - a_sum**2, sums(a * f) - a_sum * f_sum
        gain = np.where(scatter < _FLAT, 0, np.maximum(shared, 0) / np.maximum(scatter, _FLAT))
        distortion = np.maximum(sums(f * f) - f_sum**2 - gain * shared, 0) / window**2
        kept = gain**2 * strength
        return [[bits(kept / (distortion + noise)), bits(strength / noise)] for noise in _NOISE]

    rows = _BLOCK * max(_STRIP_BLOCKS * _BLOCK // source.shape[1], border)
    return np.sum(map_threads(strip_information, range(0, len(source) - 2 * border, rows)), axis=0)


def information_fidelity(fused: np.ndarray, sources: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mean VIF of the uint8 fused image against a source, with values in 0..255 and in 0..1."""
    totals = np.zeros((len(sources), 2, 2))
    for (result, window), *bands in zip(*map(_subbands, (fused, *sources)), strict=True):
        totals += [_information(band, result, window) for band, _ in bands]
    return np.mean([[ratio(kept, whole) for kept, whole in total] for total in totals], axis=0)
