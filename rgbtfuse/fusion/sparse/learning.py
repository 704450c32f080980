"""IDLE's dictionary: learned from the informative high-frequency blocks of images, or read from a file."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.matrix_files import load_matrix
from rgbtfuse.fusion.sparse.ksvd import ksvd

_BLOCK_SIZES = range(4, 17)
_MAX_ATOMS = 1024
_LEAST_SPAN = 1 / 1024
_CANDIDATES_PER_BLOCK = 4  # blocks examined for each one wanted, which bounds the work on large images


class DictionarySettings(Settings):
    """How a dictionary is learned."""

    sigma: float = Field(
        3, ge=0.5, le=32, description="IDLE: the Gaussian that splits low from high frequencies."
    )
    block_size: int = Field(8, ge=_BLOCK_SIZES[0], le=_BLOCK_SIZES[-1], description="IDLE: side of a block.")
    block_step: int = Field(2, ge=1, description="IDLE: step between blocks, up to their size.")
    atoms: int = Field(128, ge=16, le=_MAX_ATOMS, description="IDLE: atoms in the dictionary.")
    coding_tolerance: float = Field(
        0.15,
        ge=0,
        le=16,
        description="IDLE: l2 norm that OMP may leave out of a block, with the sources in 0..1. "
        "Lower keeps finer texture.",
    )
    entropy_threshold: float = Field(
        3, ge=0, le=8, description="IDLE: entropy in bits above which a block is learned from."
    )
    training_blocks: int = Field(
        8000, ge=_MAX_ATOMS, le=200_000, description="IDLE: most blocks to learn from."
    )
    iterations: int = Field(10, ge=1, le=1000, description="IDLE: rounds of K-SVD.")
    seed: int = Field(0, ge=0, description="Seed of the random choices in learning.")


def high_frequencies(planes: Sequence[np.ndarray], sigma: float) -> tuple[list[np.ndarray], np.float32]:
    """Return what a Gaussian removes from float32 planes, in units of their widest range, and that range.

    On the scale of the type, all the detail of 12-bit scans in 16-bit files would be within the tolerance.
    """
    span = np.float32(max(_LEAST_SPAN, *map(np.ptp, planes)))
    return map_threads(lambda plane: (plane - cv2.GaussianBlur(plane, (0, 0), sigma)) / span, planes), span


def block_entropies(blocks: np.ndarray) -> np.ndarray:
    """Return the entropy in bits of the 8-bit grey levels in each row of `blocks`, with white at 1."""
    levels = np.sort(np.rint(blocks * 255), axis=1)
    length = blocks.shape[1]
    starts = np.ones(levels.shape, bool)
    starts[:, 1:] = levels[:, 1:] != levels[:, :-1]
    positions = np.flatnonzero(starts)
    shares = np.diff(positions, append=levels.size) / length
    return np.bincount(positions // length, -shares * np.log2(shares), len(blocks))


def informative_blocks(
    highs: Sequence[np.ndarray], settings: DictionarySettings, random: np.random.Generator
) -> np.ndarray:
    """Return, shuffled and as rows, blocks of high-frequency planes whose entropy is over the threshold."""
    size, step = settings.block_size, settings.block_step
    quota = math.ceil(_CANDIDATES_PER_BLOCK * settings.training_blocks / len(highs))
    kept = [np.empty((0, size * size), np.float32)]
    for high in highs:
        if min(high.shape) >= size:
            grid = sliding_window_view(high, (size, size))[::step, ::step]
            count = grid.shape[0] * grid.shape[1]
            drawn = random.choice(count, min(count, quota), replace=False)
            blocks = grid[np.divmod(drawn, grid.shape[1])].reshape(-1, size * size)
            # A block within the tolerance takes no atom, and so teaches nothing.
            blocks = blocks[np.linalg.norm(blocks, axis=1) > settings.coding_tolerance]
            kept.append(blocks[block_entropies(blocks) > settings.entropy_threshold])
    return random.permutation(np.concatenate(kept))[: settings.training_blocks]


def learn_atoms(
    highs: Sequence[np.ndarray], settings: DictionarySettings, progress: Progress = no_progress
) -> np.ndarray | None:
    """Learn atoms, as rows, from high-frequency planes; None if those have fewer informative blocks."""
    blocks = informative_blocks(highs, settings, np.random.default_rng(settings.seed))
    if len(blocks) < settings.atoms:
        return None
    atoms = ksvd(blocks, blocks[: settings.atoms], settings.coding_tolerance, settings.iterations, progress)
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


def cosine_atoms(size: int) -> np.ndarray:
    """Return the DCT basis of blocks as rows. It codes any block, for want of a learned dictionary."""
    waves = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return np.kron(waves, waves)


def load_atoms(path: Path) -> np.ndarray:
    """Return the atoms in a file from ``rgbtfuse train --method idle``, as rows."""
    atoms = load_matrix(path, "dictionary")[0]
    count, length = atoms.shape
    if not 0 < count <= _MAX_ATOMS or length not in (size * size for size in _BLOCK_SIZES):
        raise InputError(
            f"{path} holds a {count} x {length} matrix. A dictionary has up to {_MAX_ATOMS} rows, each "
            f"a square block of side {_BLOCK_SIZES[0]} to {_BLOCK_SIZES[-1]}."
        )
    if (np.linalg.norm(atoms, axis=1) < 1e-6).any():
        raise InputError(f"{path} is damaged: it holds an empty atom. Train it again.")
    return atoms
