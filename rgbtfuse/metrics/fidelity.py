"""Visual information fidelity in the wavelet domain (Sheikh and Bovik, 2006)."""

from collections.abc import Sequence

import cv2
import numpy as np

from rgbtfuse.core.parallel import map_threads
from rgbtfuse.metrics.windows import box_sum, covariance, ratio

_BLOCK = 3
_WINDOWS = (17, 9, 5, 3)  # over which the distortion is estimated, from the finest level down
_NOISE = np.array([0.4, 0.4 * 255**2])  # the viewer's, for images in 0..255 and in 0..1
_FLAT = 1e-15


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


def _subbands(plane: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Return each level's two subbands, cut to whole blocks, with the level's window."""
    low = cv2.filter2D((plane - plane.min()).astype(np.float32), -1, _FIRST_LOW_PASS)
    bands = []
    for window in _WINDOWS:
        height, width = (side - side % _BLOCK for side in low.shape)
        if min(height, width) > 2 * _BLOCK * _border_blocks(window):
            bands += [
                (cv2.filter2D(low, -1, taps)[:height, :width], window) for taps in (_BAND_PASS, _BAND_PASS.T)
            ]
        low = cv2.filter2D(low, -1, _LOW_PASS)[::2, ::2]
    return bands


def _border_blocks(window: int) -> int:
    return -(-(window // 2) // _BLOCK)


def _neighbours(band: np.ndarray, step: int = 1) -> list[np.ndarray]:
    height, width = (side - _BLOCK + 1 for side in band.shape)
    return [band[y : y + height : step, x : x + width : step] for y, x in np.ndindex(_BLOCK, _BLOCK)]


def _information(source: np.ndarray, fused: np.ndarray, window: int) -> np.ndarray:
    """Return a subband's information that survives fusion, and all of it, for each noise level: (2, 2)."""
    border = _BLOCK * _border_blocks(window)
    centres = (slice(border + _BLOCK // 2, -border, _BLOCK),) * 2

    def sums(plane: np.ndarray) -> np.ndarray:
        return box_sum(plane, window)[centres].ravel()

    def scatter(first: np.ndarray, second: np.ndarray, product_of_sums: np.ndarray) -> np.ndarray:
        return sums(np.multiply(first, second, dtype=np.float64)) - product_of_sums / window**2

    # The fused subband is modelled as gain * source + noise.
    source_sum, fused_sum = sums(source), sums(fused)
    source_scatter = scatter(source, source, source_sum**2)
    shared = scatter(source, fused, source_sum * fused_sum)
    gain = np.where(source_scatter < _FLAT, 0, np.maximum(shared, 0) / np.maximum(source_scatter, _FLAT))
    distortion = np.maximum(scatter(fused, fused, fused_sum**2) - gain * shared, 0) / window**2

    # The source's blocks are modelled as one Gaussian, times a local strength.
    matrix = covariance([source], _BLOCK, _neighbours)
    blocks = np.reshape(_neighbours(source[border:-border, border:-border], _BLOCK), (_BLOCK**2, -1))
    strength = np.mean(np.linalg.pinv(matrix, 1e-12, hermitian=True) @ blocks * blocks, axis=0)
    variances = np.maximum(np.linalg.eigvalsh(matrix), 0)

    def bits(signal_to_noise: np.ndarray) -> float:
        # The sum of log(1 + variance * x) is the log of one polynomial in x.
        return np.log2(np.polyval(np.poly(-variances)[::-1], np.maximum(signal_to_noise, 0))).sum()

    return np.array(
        [[bits(gain**2 * strength / (distortion + noise)), bits(strength / noise)] for noise in _NOISE]
    )


def information_fidelity(fused: np.ndarray, sources: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mean VIF of the uint8 fused image against a source, with values in 0..255 and in 0..1."""
    fused_bands = _subbands(fused)

    def fidelity(source: np.ndarray) -> list[float]:
        pairs = zip(_subbands(source), fused_bands, strict=True)
        totals = np.sum([_information(band, result, window) for (band, window), (result, _) in pairs], axis=0)
        return [ratio(kept, whole) for kept, whole in totals]

    return np.mean(map_threads(fidelity, sources), axis=0)
