"""Learning a filter from one sample by ADMM, and the rules that select its cells and channels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.tracking.dcf.fourier import Fourier, signed_indices, waves
from rgbtfuse.tracking.dcf.lanes import LANES, load, store, total, zeros

Selection = Callable[[np.ndarray], None]
"""Makes the maps of a filter sparse, in place."""


@dataclass(frozen=True)
class Lesson:
    """How to learn from a sample."""

    inertia: float
    """The weight that holds the filter to its reference (lambda)."""
    select: Selection
    penalties: Sequence[float] = (1.0, 0.1)
    """ADMM's penalty (mu) in each iteration."""


class Solver:
    """Learns filters on an ``n x n`` grid whose response should be a Gaussian of `sigma` cells."""

    def __init__(self, n: int, sigma: float) -> None:
        self._cells = np.float32(n * n)
        self._fourier = Fourier(np.ones(n))
        steps = signed_indices(n)
        profile = waves(2 * (n // 2 + 1), steps / n)[0::2] @ np.exp(-(steps**2) / (2 * sigma**2))
        self._label = np.outer(profile, profile).astype(np.float32)

    def solve(self, sample: np.ndarray, reference: np.ndarray | None, lesson: Lesson) -> np.ndarray:
        """Return the spectrum of the filter for the spectrum `sample`, held close to `reference`."""
        anchor = np.zeros_like(sample) if reference is None else reference
        multiplier = sparse = anchor  # stand-ins for zero: the first iteration gives them no weight
        for iteration, penalty in enumerate(lesson.penalties):
            started = float(iteration > 0)
            weights = np.array([lesson.inertia, penalty * started, -started], np.float32)
            stiffness = np.float32(penalty + lesson.inertia)
            template = _fit(
                sample,
                self._label,
                (anchor, sparse, multiplier),
                weights / stiffness,
                self._cells * stiffness,
            )
            if iteration < len(lesson.penalties) - 1:
                multiplier = mix(template, penalty, multiplier, started)
                maps = self._fourier.inverse(multiplier)
                lesson.select(maps)
                sparse = self._fourier.forward(maps)
                mix(multiplier, 1.0, sparse, -penalty)
        return template


def masking(mask: np.ndarray) -> Selection:
    """Return the selection that weights each cell by the ``(n, n)`` `mask`."""
    cells = mask.astype(np.float32)
    return lambda maps: _weigh(maps, cells, np.ones((len(maps), LANES), np.float32))


def keeping_cells(count: int, threshold: float) -> Selection:
    """Return the selection of the `count` strongest cells, their norms shrunk by `threshold`."""
    return lambda maps: masking(_shrinkage(_energies(maps)[0], count, threshold))(maps)


def keeping_channels(count: int, threshold: float) -> Selection:
    """Return the selection of the `count` strongest channels, their norms shrunk by `threshold`."""

    def select(maps: np.ndarray) -> None:
        cells, channels = _energies(maps)
        _weigh(maps, np.ones_like(cells), _shrinkage(channels, count, threshold))

    return select


def in_turn(*selections: Selection) -> Selection:
    """Return the selection that applies each of `selections` to the result of the one before."""

    def select(maps: np.ndarray) -> None:
        for selection in selections:
            selection(maps)

    return select


def fewer_than(limit: float) -> int:
    """Return the largest whole number below `limit`."""
    return math.ceil(limit) - 1


def _shrinkage(energies: np.ndarray, count: int, threshold: float) -> np.ndarray:
    weights = 1 - threshold / np.maximum(np.sqrt(energies), np.float32(threshold))
    weights[energies < np.partition(energies, -count, axis=None)[-count]] = 0
    return weights


@kernel
def mix(spectrum: np.ndarray, weight: float, other: np.ndarray, other_weight: float) -> np.ndarray:
    """Replace `spectrum` by its weighted sum with `other`, and return it."""
    for at in range(0, spectrum.size, LANES):
        index = (0, 0, 0, at)
        store(spectrum, index, load(spectrum, index) * weight + load(other, index) * other_weight)
    return spectrum


@kernel
def _energies(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared norm of each cell ``(n, n)`` and of each channel ``(groups, LANES)``."""
    groups, n = maps.shape[:2]
    cells, channels = np.zeros((n, n), np.float32), np.empty((groups, LANES), np.float32)
    for group in range(groups):
        summed = zeros()
        for y in range(n):
            for x in range(n):
                value = load(maps, (group, y, x, 0))
                summed += value * value
                cells[y, x] += total(value * value)
        store(channels, (group, 0), summed)
    return cells, channels


@kernel
def _weigh(maps: np.ndarray, cells: np.ndarray, channels: np.ndarray) -> None:
    for group in range(len(maps)):
        for y in range(len(cells)):
            for x in range(len(cells)):
                store(
                    maps,
                    (group, y, x, 0),
                    load(maps, (group, y, x, 0)) * load(channels, (group, 0)) * cells[y, x],
                )


@kernel
def _fit(
    sample: np.ndarray, label: np.ndarray, priors: tuple[np.ndarray, ...], weights: np.ndarray, ridge: float
) -> np.ndarray:
    """Solve each frequency's least squares, near the weighted sum of three `priors`, by Sherman-Morrison."""
    groups, side = sample.shape[:2]
    out = np.empty_like(sample)
    (first, second, third), (one, two, three) = priors, weights
    for u in range(side):
        for v in range(0, side, 2):
            power = along_real = along_imag = zeros()
            for group in range(groups):
                real, imag = (group, u, v, 0), (group, u, v + 1, 0)
                a, b = load(sample, real), load(sample, imag)
                c = load(first, real) * one + load(second, real) * two + load(third, real) * three
                d = load(first, imag) * one + load(second, imag) * two + load(third, imag) * three
                store(out, real, c)
                store(out, imag, d)
                power += a * a + b * b
                along_real += a * c + b * d
                along_imag += a * d - b * c
            # The prior moves along the sample by the response that it still lacks.
            gain = np.float32(1) / (total(power) + ridge)
            e, f = (label[u // 2, v // 2] - total(along_real)) * gain, -total(along_imag) * gain
            for group in range(groups):
                real, imag = (group, u, v, 0), (group, u, v + 1, 0)
                a, b = load(sample, real), load(sample, imag)
                store(out, real, load(out, real) + a * e - b * f)
                store(out, imag, load(out, imag) + a * f + b * e)
    return out
