"""MDLatLRR and LatLRR as the papers state them, in plain float64 NumPy: test oracle and speed baseline."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def fold(patches, shape, stride):
    rows, columns, size, _ = patches.shape
    image = np.zeros(shape)
    for y in range(size):
        for x in range(size):
            image[y : y + rows * stride : stride, x : x + columns * stride : stride] += patches[..., y, x]
    return image


def plain_fuse(planes, projection, levels=2, stride=1, norm="nuclear", gains="published", base_weights=None):
    size = math.isqrt(len(projection))
    height, width = planes[0].shape
    padding = [(0, size - side if side < size else (size - side) % stride) for side in (height, width)]
    bases = [np.pad(plane.astype(np.float64), padding, "reflect") for plane in planes]
    shape = bases[0].shape
    grid = sliding_window_view(bases[0], (size, size))[::stride, ::stride].shape
    counts = fold(np.broadcast_to(1.0, grid), shape, stride)
    fused = np.zeros(shape)
    for level in range(levels):
        patches = [sliding_window_view(base, (size, size))[::stride, ::stride] for base in bases]
        details = [(patch.reshape(-1, size * size) @ projection.T).reshape(grid) for patch in patches]
        if norm == "nuclear":
            norms = np.array([np.linalg.svd(detail, compute_uv=False).sum(-1) for detail in details])
        else:
            norms = np.array([np.abs(detail).sum((-2, -1)) for detail in details])
        norms[:, norms.sum(0) == 0] = 1
        weights = norms / norms.sum(0)
        blend = sum(weight[..., None, None] * detail for weight, detail in zip(weights, details, strict=True))
        fused += (levels - level if gains == "published" else 1) * fold(blend, shape, stride) / counts
        bases = [
            base - fold(detail, shape, stride) / counts for base, detail in zip(bases, details, strict=True)
        ]
    return (fused + np.average(bases, axis=0, weights=base_weights))[:height, :width]


def shrink(matrix, amount):
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    return left * np.maximum(singular - amount, 0) @ right


def plain_latlrr_steps(x, sparsity, penalty=1e-6):
    """Yield L after each step of inexact ALM with the full square Z, until it converges."""
    rows, columns = x.shape
    z_damping = np.linalg.inv(x.T @ x + np.eye(columns))
    l_damping = np.linalg.inv(x @ x.T + np.eye(rows))
    z, y2 = np.zeros((2, columns, columns))
    projection, y3 = np.zeros((2, rows, rows))
    noise, y1 = np.zeros((2, rows, columns))
    while True:
        j, s = shrink(z + y2 / penalty, 1 / penalty), shrink(projection + y3 / penalty, 1 / penalty)
        z = z_damping @ (x.T @ (x - projection @ x - noise + y1 / penalty) + j - y2 / penalty)
        projection = ((x - x @ z - noise + y1 / penalty) @ x.T + s - y3 / penalty) @ l_damping
        rest = x - x @ z - projection @ x
        noise = np.sign(rest + y1 / penalty) * np.maximum(np.abs(rest + y1 / penalty) - sparsity / penalty, 0)
        gaps = (rest - noise, z - j, projection - s)
        yield projection
        if max(np.abs(gap).max() for gap in gaps) < 1e-6:
            return
        y1, y2, y3 = (y + penalty * gap for y, gap in zip((y1, y2, y3), gaps, strict=True))
        penalty = min(penalty * 1.1, 1e6)
