"""MDLatLRR with the whole matrix L.

Planes are held as ``(row, x % stride, x // stride)``, so that the same pixel of neighbouring patches
is contiguous and one patch goes to each lane. A tile of patches is projected, weighed and folded back
while it is in cache.

Down a column of patches a quarter of a patch apart, L is a correlation with four taps, each a band of
pixel rows. Winograd's F(4, 4) gives four such patches for 7 products with a band in place of 16.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rgbtfuse.core.kernels import kernel, subkernel
from rgbtfuse.core.lanes import WIDTH, Lanes, aligned_empty, load, load_one, splat, store
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.fusion.latlrr.grid import patch_axis, reflected
from rgbtfuse.fusion.latlrr.norms import norm_scratch, patch_norms
from rgbtfuse.fusion.methods import Reach

_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])


class _Plan(NamedTuple):
    size: int
    stride: int
    strip_rows: int
    """Rows of patches in a strip: enough that every second strip touches no pixel of the others."""
    group_rows: int
    """Rows of patches projected together."""
    band_mix: np.ndarray
    """``(points, bands)``"""
    products: np.ndarray
    """``(points, pixels / 4, pixels of a band, 4)``"""
    row_mix: np.ndarray
    """``(points, 4)``"""


def _plan(projection: np.ndarray, stride: int) -> _Plan:
    size = math.isqrt(len(projection))
    # With one tap and one point, the same steps are the plain product.
    taps, points = (4, _POINTS) if size % (4 * stride) == 0 else (1, _POINTS[:1])
    powers = np.vander(points, taps, increasing=True)
    products = np.einsum("pt,oqtb->pobq", powers, projection.reshape(-1, 4, taps, size * size // taps))
    band_mix = np.linalg.inv(np.vander(points, increasing=True)).T
    row_mix = np.pad(powers, ((0, 0), (0, 4 - taps)))
    arrays = (np.ascontiguousarray(array, np.float32) for array in (band_mix, products, row_mix))
    return _Plan(size, stride, -(-size // stride), taps, *arrays)


class _Layout:
    """The patch grid of one image size, and its planes split by phase."""

    def __init__(self, shape: tuple[int, ...], plan: _Plan) -> None:
        self.height, self.width = shape
        self.rows, self.columns = (patch_axis(side, plan.size, plan.stride) for side in shape)
        self.strips = -(-self.rows.patches // plan.strip_rows)
        # Room for whole strips and whole lanes; patches that fall there get no weight.
        across = -(-self.columns.patches // WIDTH) * WIDTH + plan.strip_rows
        self.shape = (self.strips * plan.strip_rows * plan.stride + plan.size, plan.stride, across)
        self._row_shares = np.pad(self.rows.shares, (0, self.shape[0] - self.rows.length))[:, None, None]
        self._column_shares = np.zeros((1, *self.shape[1:]), np.float32)
        self._scatter(self.columns.shares[None], self._column_shares)

    def split(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        stack = np.zeros((len(planes), *self.shape), np.float32)
        for plane, phases in zip(planes, stack, strict=True):
            self._scatter(reflected(plane, self.rows, self.columns), phases)
        return stack

    def join(self, phases: np.ndarray) -> np.ndarray:
        plane = np.empty((self.height, self.width), np.float32)
        for phase in range(self.shape[1]):
            part = plane[:, phase :: self.shape[1]]
            part[:] = phases[: self.height, phase, : part.shape[1]]
        return plane

    def average(self, sums: np.ndarray) -> np.ndarray:
        """Turn sums over the patches that cover each pixel into means, in place."""
        sums *= self._row_shares
        sums *= self._column_shares
        return sums

    def _scatter(self, plane: np.ndarray, phases: np.ndarray) -> None:
        for phase in range(self.shape[1]):
            part = plane[:, phase :: self.shape[1]]
            phases[: len(part), phase, : part.shape[1]] = part


class ExactFusion:
    """Decomposes and fuses float32 planes with a projection matrix, at one stride."""

    def __init__(self, projection: np.ndarray, stride: int) -> None:
        self._plan = _plan(projection, stride)

    def reach(self, levels: int) -> Reach:
        """Return the crop that keeps every sum in the same order as in the whole image."""
        size, stride, strip_rows = self._plan[:3]
        return Reach(2 * size * levels, math.lcm(2 * strip_rows, WIDTH) * stride)

    def details(self, plane: np.ndarray, levels: int) -> Iterator[np.ndarray]:
        """Yield the detail image of each level."""
        layout = _Layout(plane.shape, self._plan)
        bases = layout.split([plane])
        for _ in range(levels):
            details = np.zeros_like(bases)
            self._run_level(layout, bases, details, bases[0, :0], np.zeros(1, np.float32), 0, False)
            bases -= layout.average(details)
            yield layout.join(details[0])

    def __call__(
        self, planes: Sequence[np.ndarray], gains: Sequence[int], base_weights: np.ndarray, nuclear: bool
    ) -> np.ndarray:
        """Fuse planes, with one of `gains` for each level and one of `base_weights` for each plane."""
        layout = _Layout(planes[0].shape, self._plan)
        bases = layout.split(planes)
        sums = np.zeros(layout.shape, np.float32)
        for level, gain in enumerate(gains, 1):
            details = np.zeros_like(bases if level < len(gains) else bases[:0])
            self._run_level(layout, bases, details, sums, base_weights, gain, nuclear)
            if len(details):
                bases -= layout.average(details)
        # Each level took its details out of the weighted base, so the sources stand in for the last bases.
        fused = layout.join(layout.average(sums))
        for plane, weight in zip(planes, base_weights, strict=True):
            fused += weight * plane
        return fused

    def _run_level(
        self,
        layout: _Layout,
        bases: np.ndarray,
        details: np.ndarray,
        fused: np.ndarray,
        base_weights: np.ndarray,
        gain: int,
        nuclear: bool,
    ) -> None:
        counts = (layout.rows.patches, layout.columns.patches)
        strip = functools.partial(
            _fuse_strip, self._plan, counts, bases, details, fused, base_weights, gain, nuclear
        )
        # Even strips, then odd ones: no two threads add to one pixel, and the order of its sum is fixed.
        for parity in range(2):
            map_threads(strip, range(parity, layout.strips, 2))


@kernel
def _fuse_strip(
    plan: _Plan,
    counts: tuple[int, int],
    bases: np.ndarray,
    details: np.ndarray,
    fused: np.ndarray,
    base_weights: np.ndarray,
    gain: int,
    nuclear: bool,
    strip: int,
) -> None:
    """Add a strip's detail patches to `details` and their weighted sum to `fused`, unless that is empty.

    `bases` and `details` are ``(sources, rows, stride, across)``; `fused` is one such plane.
    """
    size, stride = plan.size, plan.stride
    sources, height, _, across = bases.shape
    row = stride * across
    points, band_rows = plan.band_mix.shape[0], size // plan.group_rows
    patch = size * size * WIDTH
    groups = plan.strip_rows // plan.group_rows

    bands = np.empty((sources, points, band_rows * row + WIDTH), np.float32)
    patches = aligned_empty((4 * sources + 1) * patch)  # four rows of each source, then their blend
    products = aligned_empty((points + 1) * patch)
    weights = np.empty((sources + 1) * WIDTH, np.float32)
    scratch = norm_scratch(size)

    for first_row in range(strip * plan.strip_rows, min(strip * plan.strip_rows + groups, counts[0])):
        for source in range(sources):
            _mix_bands(
                bases,
                (source * height + first_row * stride) * row,
                band_rows * row,
                plan.band_mix,
                bands[source],
            )
        for column in range(0, counts[1], WIDTH):
            for source in range(sources):
                _project(plan, bands[source], column, across, products, patches, 4 * source * patch)
            for lane in range(WIDTH):
                weights[sources * WIDTH + lane] = column + lane < counts[1]
            inside = load(weights, sources * WIDTH)

            for member in range(plan.group_rows):
                patch_row = first_row + member * groups
                if patch_row >= counts[0]:
                    break
                at = patch_row * stride * row + column
                for source in range(details.shape[0]):
                    start = (4 * source + member) * patch
                    _fold(patches, start, inside, details, source * height * row + at, size, stride, across)
                if fused.size:
                    _blend(patches, member, size, base_weights, gain, nuclear, weights, scratch)
                    _fold(patches, 4 * sources * patch, inside, fused, at, size, stride, across)


@subkernel
def _mix_bands(planes: np.ndarray, start: int, band: int, mix: np.ndarray, bands: np.ndarray) -> None:
    for point in range(mix.shape[0]):
        for offset in range(0, band, WIDTH):
            total = splat(0)
            for index in range(mix.shape[1]):
                total += mix[point, index] * load(planes, start + index * band + offset)
            store(bands, point * bands.shape[1] + offset, total)


@subkernel
def _project(
    plan: _Plan,
    bands: np.ndarray,
    column: int,
    across: int,
    products: np.ndarray,
    patches: np.ndarray,
    start: int,
) -> None:
    """Write the detail patches of a group's rows to `patches`, from `start` on."""
    size, stride = plan.size, plan.stride
    points, quads, inputs, _ = plan.products.shape
    patch = size * size * WIDTH
    panel = points * patch
    for point in range(points):
        for x in range(size):
            at = point * bands.shape[1] + x % stride * across + x // stride + column
            for y in range(size // plan.group_rows):
                store(products, panel + (y * size + x) * WIDTH, load(bands, at + y * stride * across))
        for quad in range(quads):
            factors, target = (point * quads + quad) * inputs * 4, (4 * quad * points + point) * WIDTH
            _four_sums(plan.products, factors, products, panel, inputs, products, target, points * WIDTH)
    for pixel in range(size * size):
        _four_sums(
            plan.row_mix, 0, products, pixel * points * WIDTH, points, patches, start + pixel * WIDTH, patch
        )


@kernel(inline="always")
def _four_sums(
    factors: np.ndarray,
    first: int,
    values: np.ndarray,
    start: int,
    count: int,
    out: np.ndarray,
    at: int,
    step: int,
) -> None:
    """Multiply ``(count, 4)`` factors, transposed, by `count` lane vectors; store the sums `step` apart."""
    s0 = s1 = s2 = s3 = splat(0)
    for index in range(count):
        value = load(values, start + index * WIDTH)
        s0 += value * load_one(factors, first + 4 * index)
        s1 += value * load_one(factors, first + 4 * index + 1)
        s2 += value * load_one(factors, first + 4 * index + 2)
        s3 += value * load_one(factors, first + 4 * index + 3)
    store(out, at, s0)
    store(out, at + step, s1)
    store(out, at + 2 * step, s2)
    store(out, at + 3 * step, s3)


@subkernel
def _blend(
    patches: np.ndarray,
    member: int,
    size: int,
    base_weights: np.ndarray,
    gain: int,
    nuclear: bool,
    weights: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Weigh the sources' patches by their norms, less their share of the base, into the last patch."""
    sources, patch = base_weights.size, size * size * WIDTH
    total = splat(0)
    for source in range(sources):
        # The small term gives equal weights where every source is black.
        norm = patch_norms(patches, (4 * source + member) * patch, size, nuclear, scratch)[0] + 1e-12
        store(weights, source * WIDTH, norm)
        total += norm
    for source in range(sources):
        weight = gain * load(weights, source * WIDTH) / total - base_weights[source]
        for offset in range(0, patch, WIDTH):
            so_far = load(patches, 4 * sources * patch + offset) if source else splat(0)
            store(
                patches,
                4 * sources * patch + offset,
                so_far + weight * load(patches, (4 * source + member) * patch + offset),
            )


@subkernel
def _fold(
    patches: np.ndarray,
    start: int,
    weight: Lanes,
    planes: np.ndarray,
    corner: int,
    size: int,
    stride: int,
    across: int,
) -> None:
    for x in range(size):
        top = corner + x % stride * across + x // stride
        for y in range(size):
            at = top + y * stride * across
            store(planes, at, load(planes, at) + weight * load(patches, start + (y * size + x) * WIDTH))
