"""K-SVD dictionary learning (Aharon, Elad and Bruckstein, 2006)."""

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.fusion.sparse.pursuit import Codes, Dictionary

_SIGNALS_PER_JOB = 1000
_POWER_STEPS = 3  # from the old atom, which is already near the leading singular vector
_ALIKE = 0.99  # the correlation past which an atom repeats another


def ksvd(
    signals: np.ndarray,
    atoms: np.ndarray,
    tolerance: float,
    iterations: int,
    progress: Progress = no_progress,
) -> np.ndarray:
    """Return `atoms`, refined so that fewer code the float32 rows of `signals` to within `tolerance`."""
    for done in range(1, iterations + 1):
        atoms = _iterate(signals, Dictionary(atoms), tolerance)
        progress(done, iterations)
    return atoms


def _iterate(signals: np.ndarray, dictionary: Dictionary, tolerance: float) -> np.ndarray:
    jobs = np.split(signals, range(_SIGNALS_PER_JOB, len(signals), _SIGNALS_PER_JOB))
    parts = map_threads(lambda job: dictionary.code(job, tolerance), jobs)
    codes = Codes(*map(np.concatenate, zip(*parts, strict=True)))
    residuals = signals - dictionary.decode(codes)

    atoms = dictionary.atoms.copy()
    users, slots = np.nonzero(np.arange(codes.chosen.shape[1]) < codes.counts[:, None])
    used = codes.chosen[users, slots].astype(np.int16)
    order, uses = np.argsort(used, kind="stable"), np.bincount(used, minlength=len(atoms))
    _update_atoms(atoms, residuals, np.cumsum(uses), users[order], codes.weights[users, slots][order])

    # An atom that is idle or repeats another gives way to the signal that took most atoms to code.
    repeats = np.triu(np.abs(np.einsum("ik,jk", atoms, atoms)) > _ALIKE, 1).any(axis=0)
    wasted = np.flatnonzero((uses == 0) | repeats)
    hardest = np.argsort(-codes.counts, kind="stable")[: len(wasted)]
    hardest = hardest[codes.counts[hardest] > 1]
    atoms[wasted[: len(hardest)]] = signals[hardest]
    return atoms


@kernel(fastmath=True)
def _update_atoms(
    atoms: np.ndarray, residuals: np.ndarray, ends: np.ndarray, users: np.ndarray, weights: np.ndarray
) -> None:
    """Replace each atom, and its weights, by the best rank-one fit to what its users lack without it.

    `users` and `weights` list the signals that use atom 0, up to ``ends[0]``, then atom 1, and so on.
    """
    length = atoms.shape[1]
    direction = np.empty(length, np.float32)
    for atom in range(len(atoms)):
        uses = range(ends[atom - 1] if atom else 0, ends[atom])
        for use in uses:
            user, weight = np.uint64(users[use]), weights[use]
            for i in range(length):
                residuals[user, i] += weight * atoms[atom, i]
        for _ in range(_POWER_STEPS):
            for i in range(length):
                direction[i] = 0
            for use in uses:
                user, weight = np.uint64(users[use]), weights[use]
                for i in range(length):
                    direction[i] += weight * residuals[user, i]
            energy = np.float32(0)
            for i in range(length):
                energy += direction[i] * direction[i]
            if energy < 1e-30:
                break
            for i in range(length):
                atoms[atom, i] = direction[i] / np.sqrt(energy)
            for use in uses:
                user, weight = np.uint64(users[use]), np.float32(0)
                for i in range(length):
                    weight += residuals[user, i] * atoms[atom, i]
                weights[use] = weight
        for use in uses:
            user, weight = np.uint64(users[use]), weights[use]
            for i in range(length):
                residuals[user, i] -= weight * atoms[atom, i]
