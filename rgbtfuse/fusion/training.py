"""Learning the projection matrix L by latent low-rank representation (LatLRR)."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.core.settings import Settings

_PENALTY_START, _PENALTY_STEP, _PENALTY_CAP = 1e-6, 1.1, 1e6
_TOLERANCE = 1e-6
_MAX_STEPS = 1000
_USUAL_STEPS = math.ceil(math.log(_PENALTY_CAP / _PENALTY_START, _PENALTY_STEP))


class TrainingSettings(Settings):
    """How L is learned. The defaults are the paper's."""

    patch_size: int = Field(16, ge=4, le=32, multiple_of=2, description="Side of a patch, in pixels.")
    detail_patches: int = Field(1000, ge=0, le=20_000, description="Detail patches to learn from.")
    smooth_patches: int = Field(1000, ge=0, le=20_000, description="Smooth patches to learn from.")
    detail_threshold: float = Field(
        0.5,
        ge=0,
        description="Root of the summed squared deviations, in 0..1, above which a patch is detail.",
    )
    sparsity: float = Field(0.4, gt=0, description="Weight (lambda) of the sparse noise term.")
    seed: int = Field(0, ge=0, description="Seed of the random choices.")


def classify_patches(
    planes: Sequence[np.ndarray], settings: TrainingSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Cut planes in 0..1 into patches that do not overlap; return the detail and the smooth ones as rows."""
    size = settings.patch_size
    tiles = []
    for plane in planes:
        rows, columns = plane.shape[0] // size, plane.shape[1] // size
        grid = plane[: rows * size, : columns * size].reshape(rows, size, columns, size)
        tiles.append(grid.swapaxes(1, 2).reshape(-1, size * size))
    patches = np.concatenate(tiles)
    patches = patches[patches.any(axis=1)]
    is_detail = patches.std(axis=1, dtype=np.float64) * size > settings.detail_threshold
    return patches[is_detail], patches[~is_detail]


def draw_patches(planes: Sequence[np.ndarray], settings: TrainingSettings) -> np.ndarray:
    """Return the float64 matrix X, whose columns are the patches to learn from."""
    random = np.random.default_rng(settings.seed)
    counts = {"detail": settings.detail_patches, "smooth": settings.smooth_patches}
    if not any(counts.values()):
        raise InputError("There is nothing to learn from: detail_patches and smooth_patches are both 0.")
    drawn = []
    for (kind, count), patches in zip(counts.items(), classify_patches(planes, settings), strict=True):
        if len(patches) < count:
            raise InputError(
                f"The images hold {len(patches)} {kind} patches, and {count} are needed. "
                f"Give more images, or lower {kind}_patches."
            )
        drawn.append(random.choice(patches, count, replace=False))
    return np.concatenate(drawn).T.astype(np.float64, order="C")


def train_projection(
    planes: Sequence[np.ndarray], settings: TrainingSettings, progress: Progress = no_progress
) -> np.ndarray:
    """Learn L from ``(H, W)`` planes in 0..1. It acts on patches flattened row by row."""
    return solve_latlrr(draw_patches(planes, settings), settings.sparsity, progress)


def solve_latlrr(x: np.ndarray, sparsity: float, progress: Progress = no_progress) -> np.ndarray:
    """Return L minimising ``|Z|* + |L|* + sparsity |E|1`` with ``X = XZ + LX + E``, by inexact ALM.

    Z never leaves the row space of X, so it is held in the basis of X's right singular vectors: as large
    as X, not square in the number of patches. Multipliers are held divided by the penalty.
    """
    left, singular, _ = np.linalg.svd(x, full_matrices=False)
    basis = left * singular
    z_damping = 1 / (singular[:, None] ** 2 + 1)
    l_damping = np.linalg.inv(x @ x.T + np.eye(len(x)))
    z, z_multiplier = np.zeros((2, len(singular), x.shape[1]))
    projection, l_multiplier = np.zeros((2, len(x), len(x)))
    salient, noise, x_multiplier = np.zeros((3, *x.shape))

    penalty = _PENALTY_START
    for step in range(1, _MAX_STEPS + 1):
        z_low_rank = _shrink_singular_values(z + z_multiplier, 1 / penalty)
        l_low_rank = _shrink_singular_values(projection + l_multiplier, 1 / penalty)
        target = x - noise + x_multiplier
        z = (basis.T @ (target - salient) + z_low_rank - z_multiplier) * z_damping
        target -= basis @ z
        projection = (target @ x.T + l_low_rank - l_multiplier) @ l_damping
        salient = projection @ x
        target += noise - salient
        # Soft thresholding splits the target into the noise and the next multiplier.
        next_multiplier = target.clip(-sparsity / penalty, sparsity / penalty)
        noise = target - next_multiplier
        z_gap, l_gap = z - z_low_rank, projection - l_low_rank
        if (
            np.abs(l_gap).max() < _TOLERANCE
            and np.abs(next_multiplier - x_multiplier).max() < _TOLERANCE
            and np.linalg.norm(z_gap, axis=0).max() < _TOLERANCE  # bounds every entry of the full Z - J
        ):
            progress(step, step)
            return projection
        progress(step, max(_USUAL_STEPS, step + 1))

        rescale = penalty / (penalty := min(penalty * _PENALTY_STEP, _PENALTY_CAP))
        x_multiplier = next_multiplier * rescale
        z_multiplier = (z_multiplier + z_gap) * rescale
        l_multiplier = (l_multiplier + l_gap) * rescale
    raise InputError(f"LatLRR did not converge in {_MAX_STEPS} steps. Check that the images are in 0..1.")


def _shrink_singular_values(wide: np.ndarray, amount: float) -> np.ndarray:
    if np.linalg.norm(wide) <= amount:
        return np.zeros_like(wide)
    squares, vectors = np.linalg.eigh(wide @ wide.T)
    kept = squares > amount**2
    vectors = vectors[:, kept]
    return np.linalg.multi_dot([vectors * (1 - amount / np.sqrt(squares[kept])), vectors.T, wide])
