"""Fusing overlapping blocks by the Max-L1 rule on their sparse codes."""

import math
from collections.abc import Sequence

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.fusion.latlrr.grid import patch_axis, reflected
from rgbtfuse.fusion.sparse.pursuit import Codes, Dictionary

_JOB_ROWS = 16  # of blocks; a job's result overlaps the next one's by less than a block


def fuse_blocks(
    planes: Sequence[np.ndarray], dictionary: Dictionary, step: int, tolerance: float
) -> np.ndarray:
    """Rebuild each block from the plane whose code has the largest l1 norm, and average the overlaps."""
    size = math.isqrt(dictionary.atoms.shape[1])
    height, width = planes[0].shape
    rows, columns = patch_axis(height, size, step), patch_axis(width, size, step)
    padded = [reflected(plane, rows, columns) for plane in planes]

    def fuse_rows(first: int) -> np.ndarray:
        count = min(_JOB_ROWS, rows.patches - first)
        strip = np.zeros(((count - 1) * step + size, columns.length), np.float32)
        batch = max(1, 1024 // columns.patches)  # rows whose blocks and codes stay in the cache
        for row in range(0, count, batch):
            blocks = np.empty((min(batch, count - row) * columns.patches, size * size), np.float32)
            best: Codes | None = None
            for plane in padded:
                _gather(plane[(first + row) * step :], size, step, blocks)
                codes = dictionary.code(blocks, tolerance)
                if best is None:
                    best = codes
                else:
                    _keep_stronger(*best, *codes)
            assert best is not None
            _scatter(dictionary.decode(best), size, step, strip[row * step :])
        return strip

    fused = np.zeros((rows.length, columns.length), np.float32)
    firsts = range(0, rows.patches, _JOB_ROWS)
    for first, strip in zip(firsts, map_threads(fuse_rows, firsts), strict=True):
        fused[first * step : first * step + len(strip)] += strip
    fused *= columns.shares
    return fused[:height, :width] * rows.shares[:height, None]


@kernel
def _gather(plane: np.ndarray, size: int, step: int, blocks: np.ndarray) -> None:
    """Fill the rows of `blocks` with the plane's first blocks, in reading order."""
    across = (plane.shape[1] - size) // step + 1
    for n in range(len(blocks)):
        top, left = np.uint64(n // across * step), np.uint64(n % across * step)
        for y in range(np.uint64(size)):
            for x in range(np.uint64(size)):
                blocks[n, y * np.uint64(size) + x] = plane[top + y, left + x]


@kernel
def _scatter(blocks: np.ndarray, size: int, step: int, plane: np.ndarray) -> None:
    """Add `blocks` to the plane, where `_gather` would read them."""
    across = (plane.shape[1] - size) // step + 1
    for n in range(len(blocks)):
        top, left = np.uint64(n // across * step), np.uint64(n % across * step)
        for y in range(np.uint64(size)):
            for x in range(np.uint64(size)):
                plane[top + y, left + x] += blocks[n, y * np.uint64(size) + x]


@kernel
def _keep_stronger(
    counts: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    rival_counts: np.ndarray,
    rival_chosen: np.ndarray,
    rival_weights: np.ndarray,
) -> None:
    """Replace each code whose rival has a larger l1 norm."""
    for n in range(len(counts)):
        own = rival = np.float32(0)
        for k in range(counts[n]):
            own += abs(weights[n, k])
        for k in range(rival_counts[n]):
            rival += abs(rival_weights[n, k])
        if rival > own:
            counts[n] = rival_counts[n]
            for k in range(counts[n]):
                chosen[n, k], weights[n, k] = rival_chosen[n, k], rival_weights[n, k]
