"""MDLatLRR with L replaced by its `Model`.

Every stage is then a blend whose coefficients are constant on the blocks that patches are made of. The
levels run on maps with one value for each block, and the pixels are touched only at the start and end.

A patch's Frobenius norm follows from those maps. Its ratio to the wanted norm varies slowly, so that is
computed once, on a lattice of patches half a patch apart, and interpolated.

Indices are cast to unsigned where Numba would otherwise test each for being negative.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbtfuse.core.kernels import kernel, subkernel
from rgbtfuse.core.lanes import WIDTH, aligned_empty, load, maximum, splat, sqrt, store
from rgbtfuse.fusion.latlrr.grid import patch_axis, reflected
from rgbtfuse.fusion.latlrr.model import Model
from rgbtfuse.fusion.latlrr.norms import norm_scratch, patch_norms
from rgbtfuse.fusion.methods import Reach

# The maps of each source, and those that the sources share.
_FIRST_MEAN, _VARIANCE, _RATIO, _SLOPE, _MEAN, _PATCH_MEAN, _NORM, _MAPS = range(8)
_OFFSET, _TOTAL, _WEIGHTED_MEAN, _WORK, _COLUMN_SUMS, _SHARED_MAPS = range(6)


class _Grid(NamedTuple):
    """Maps are flat, row after row, between two runs of zeros that box sums may read."""

    block: int
    side: int
    """Of a patch, in blocks."""
    across: int
    start: int
    stop: int
    patch_shares: np.ndarray
    """One over the blocks in a patch at each patch's top-left block, and zero elsewhere."""
    block_shares: np.ndarray
    """One over the number of patches that cover each block."""


@functools.lru_cache(maxsize=32)
def _grid(height: int, width: int, size: int, stride: int) -> _Grid:
    block = math.gcd(size, stride)
    side, step = size // block, stride // block
    rows, columns = (patch_axis(length, size, stride) for length in (height, width))
    down, across = rows.length // block, columns.length // block
    start = -(-side * (across + 1) // WIDTH) * WIDTH
    shares = np.zeros((2, 2 * start + -(-down * across // WIDTH) * WIDTH), np.float32)
    patches, blocks = shares[:, start : start + down * across].reshape(2, down, across)
    patches[: rows.patches * step : step, : columns.patches * step : step] = 1 / side**2
    np.outer(rows.shares[::block], columns.shares[::block], out=blocks)
    return _Grid(block, side, across, start, shares.shape[1] - start, *shares)


class FastFusion:
    """Fuses float32 planes on one thread, with a model fitted for blocks of ``gcd(size, stride)``."""

    def __init__(self, model: Model, size: int, stride: int) -> None:
        self._model, self._size, self._stride = model, size, stride
        self._lattice = stride * max(1, size // 2 // stride)
        self._mean_removed = 1 - model.mean / max(model.fine, model.coarse, key=abs)

    def reach(self, levels: int) -> Reach:
        """Return the crop that gives the same pixels as the whole image."""
        block = math.gcd(self._size, self._stride)
        margin = (self._size - block) * levels + self._lattice - block + self._stride - 1
        return Reach(margin, self._lattice, in_bands=True)

    def __call__(
        self, planes: Sequence[np.ndarray], gains: Sequence[int], base_weights: np.ndarray, nuclear: bool
    ) -> np.ndarray:
        """Fuse planes, with one of `gains` for each level and one of `base_weights` for each plane."""
        height, width = planes[0].shape
        axes = [patch_axis(length, self._size, self._stride) for length in (height, width)]
        planes = [reflected(plane, *axes) for plane in planes]
        grid = _grid(height, width, self._size, self._stride)
        maps = np.zeros((len(planes), _MAPS, grid.start + grid.stop), np.float32)
        shared = np.zeros((_SHARED_MAPS, maps.shape[2]), np.float32)
        for plane, own in zip(planes, maps, strict=True):
            _measure(plane, grid, self._lattice, self._mean_removed, nuclear, own)
        _run_levels(grid, self._model, np.array(gains), base_weights, maps, shared)
        fused = np.empty_like(planes[0])
        for source, plane in enumerate(planes):
            _add_source(plane, grid, maps[source, _SLOPE], shared[_OFFSET], source == 0, fused)
        return fused[:height, :width]


@kernel
def _measure(
    plane: np.ndarray, grid: _Grid, lattice: int, mean_removed: float, nuclear: bool, maps: np.ndarray
) -> None:
    _block_moments(plane, grid, maps[_FIRST_MEAN], maps[_VARIANCE])
    ratios = _lattice_ratios(plane, grid.side * grid.block, lattice, mean_removed, nuclear)
    columns = (plane.shape[1] - grid.side * grid.block) // lattice + 1
    _interpolate(ratios, columns, lattice // grid.block, grid, maps[_RATIO])


@subkernel
def _block_moments(plane: np.ndarray, grid: _Grid, means: np.ndarray, variances: np.ndarray) -> None:
    block, width = grid.block, plane.shape[1]
    sums, squares = np.empty(width, np.float32), np.empty(width, np.float32)
    share = np.float32(1 / block**2)
    for row in range(plane.shape[0] // block):
        for x in range(width):
            sums[x] = squares[x] = 0
        for y in range(row * block, (row + 1) * block):
            for x in range(width):
                sums[x] += plane[y, x]
                squares[x] += plane[y, x] * plane[y, x]
        for column in range(grid.across):
            total = square = np.float32(0)
            for x in range(column * block, (column + 1) * block):
                total += sums[np.uintp(x)]
                square += squares[np.uintp(x)]
            at = np.uintp(grid.start + row * grid.across + column)
            means[at] = total * share
            variances[at] = (square - total * total * share) * share


@subkernel
def _lattice_ratios(
    plane: np.ndarray, size: int, step: int, mean_removed: float, nuclear: bool
) -> np.ndarray:
    """Return the norm of each lattice patch's details over their Frobenius norm, in rows of whole lanes."""
    height, width = plane.shape
    rows, columns = (height - size) // step + 1, ((width - size) // step // WIDTH + 1) * WIDTH
    ratios = np.empty((rows, columns), np.float32)
    # The last `size` pixel rows, as (row, x % step, x // step): one pixel of each patch is contiguous.
    across = columns + size
    phases = np.zeros(size * step * across, np.float32)
    patches = aligned_empty(size * size * WIDTH)
    scratch = norm_scratch(size)
    for row in range(rows):
        for y in range(row * step + size - step if row else 0, row * step + size):
            for phase in range(step):
                at = (y % size * step + phase) * across
                for x in range((width - phase + step - 1) // step):
                    phases[np.uintp(at + x)] = plane[np.uintp(y), np.uintp(x * step + phase)]
        for column in range(0, columns, WIDTH):
            total = splat(0)
            for x in range(size):
                at, y = x % step * across + x // step + column, row * step % size
                column_total = splat(0)
                for index in range(x, size * size, size):
                    value = load(phases, at + y * step * across)
                    store(patches, index * WIDTH, value)
                    column_total += value
                    y = y + 1 if y + 1 < size else 0
                total += column_total
            level = total * (mean_removed / size**2)
            for at in range(0, patches.size, WIDTH):
                store(patches, at, load(patches, at) - level)
            norm, square = patch_norms(patches, 0, size, nuclear, scratch)
            store(ratios, row * columns + column, maximum(norm / sqrt(square + 1e-20), 1))
    return ratios


@subkernel
def _interpolate(ratios: np.ndarray, columns: int, step: int, grid: _Grid, out: np.ndarray) -> None:
    """Fill `out` bilinearly from a lattice `step` blocks apart, holding its last row and column."""
    wide = np.empty((len(ratios), columns * step), np.float32)
    for row in range(len(ratios)):
        for phase in range(step):
            share = np.float32(phase / step)
            for column in range(columns):
                left, right = ratios[row, column], ratios[row, np.uintp(min(column + 1, columns - 1))]
                wide[row, np.uintp(column * step + phase)] = left + share * (right - left)
    for y in range(min(len(ratios) * step, (grid.stop - grid.start) // grid.across)):
        above, below = y // step, min(y // step + 1, len(ratios) - 1)
        share = np.float32(y % step / step)
        for x in range(min(columns * step, grid.across)):
            value = wide[above, x] + share * (wide[below, x] - wide[above, x])
            out[np.uintp(grid.start + y * grid.across + x)] = value


@subkernel
def _box(grid: _Grid, values: np.ndarray, spread: bool, column_sums: np.ndarray, out: np.ndarray) -> None:
    """Average blocks into the patch that starts at each, or `spread` patches over the blocks they cover."""
    shares, back = (grid.block_shares, grid.side - 1) if spread else (grid.patch_shares, 0)
    for at in range(grid.start, grid.stop, WIDTH):
        total = load(values, at - back * grid.across)
        for row in range(1, grid.side):
            total += load(values, at + (row - back) * grid.across)
        store(column_sums, at, total)
    for at in range(grid.start, grid.stop, WIDTH):
        total = load(column_sums, at - back)
        for column in range(1, grid.side):
            total += load(column_sums, at + column - back)
        store(out, at, total * load(shares, at))


@kernel
def _run_levels(
    grid: _Grid, model: Model, gains: np.ndarray, weights: np.ndarray, maps: np.ndarray, shared: np.ndarray
) -> None:
    """Find each block's slopes and offset, so that the result is ``offset + sum(slope * source)``."""
    blocks = range(grid.start, grid.stop, WIDTH)
    offset, total, weighted = shared[_OFFSET], shared[_TOTAL], shared[_WEIGHTED_MEAN]
    work, sums = shared[_WORK], shared[_COLUMN_SUMS]
    coarse, removed = model.coarse, model.coarse - model.mean
    for source in range(len(maps)):
        first_mean, mean, slope = maps[source, _FIRST_MEAN], maps[source, _MEAN], maps[source, _SLOPE]
        for at in blocks:
            store(mean, at, load(first_mean, at))
            store(slope, at, splat(weights[source]))

    fine = model.fine  # of the source's fine part, the share that is in this level's details
    for level in range(len(gains)):
        for source in range(len(maps)):
            mean, patch_mean, norm = maps[source, _MEAN], maps[source, _PATCH_MEAN], maps[source, _NORM]
            variance, ratio = maps[source, _VARIANCE], maps[source, _RATIO]
            for at in blocks:
                store(work, at, fine**2 * load(variance, at) + coarse**2 * load(mean, at) * load(mean, at))
            _box(grid, work, np.bool_(False), sums, work)
            _box(grid, mean, np.bool_(False), sums, patch_mean)
            for at in blocks:
                flat = (coarse**2 - model.mean**2) * load(patch_mean, at) * load(patch_mean, at)
                # The small term gives equal weights where every source is black.
                value = load(ratio, at) * sqrt(maximum(load(work, at) - flat, 0)) + 1e-12
                store(norm, at, value)
                store(total, at, load(total, at) + value if source else value)

        for source in range(len(maps)):
            mean, patch_mean, norm = maps[source, _MEAN], maps[source, _PATCH_MEAN], maps[source, _NORM]
            first_mean, slope = maps[source, _FIRST_MEAN], maps[source, _SLOPE]
            for at in blocks:
                # A level's details leave the weighted base as they join the result.
                weight = gains[level] * load(norm, at) / load(total, at) - weights[source]
                store(work, at, weight * load(grid.patch_shares, at) * grid.side**2)
                so_far = load(weighted, at) if source else splat(0)
                store(weighted, at, so_far + weight * load(patch_mean, at))
            _box(grid, work, np.bool_(True), sums, work)
            for at in blocks:
                weight = load(work, at)
                store(slope, at, load(slope, at) + fine * weight)
                rest = coarse * load(mean, at) - fine * load(first_mean, at)
                store(offset, at, load(offset, at) + weight * rest)
            if level + 1 < len(gains):
                _box(grid, patch_mean, np.bool_(True), sums, work)
                for at in blocks:
                    store(mean, at, (1 - coarse) * load(mean, at) + removed * load(work, at))
        _box(grid, weighted, np.bool_(True), sums, work)
        for at in blocks:
            store(offset, at, load(offset, at) - removed * load(work, at))
        fine *= 1 - model.fine


@kernel
def _add_source(
    plane: np.ndarray, grid: _Grid, slopes: np.ndarray, offsets: np.ndarray, first: bool, fused: np.ndarray
) -> None:
    """Add ``slopes * plane`` to `fused`, which the `first` source starts from `offsets`."""
    block, width = grid.block, plane.shape[1]
    slope, offset = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(plane.shape[0] // block):
        for phase in range(block):
            for column in range(grid.across):
                at, to = np.uintp(grid.start + row * grid.across + column), np.uintp(column * block + phase)
                slope[to], offset[to] = slopes[at], offsets[at]
        for y in range(row * block, (row + 1) * block):
            so_far = offset if first else fused[y]
            for x in range(width):
                fused[y, x] = so_far[x] + slope[x] * plane[y, x]
