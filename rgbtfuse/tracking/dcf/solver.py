"""Learning a filter from one sample by ADMM, and the rules that select its cells and channels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.lanes import WIDTH, empty, load, load_one, splat, store, total
from rgbtfuse.tracking.dcf.fourier import Fourier, signed_indices, waves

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
            template = empty(*sample.shape)
            _fit(
                sample,
                self._label,
                anchor,
                sparse,
                multiplier,
                weights / stiffness,
                self._cells * stiffness,
                template,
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
    return lambda maps: _weigh(maps, cells, np.ones((len(maps), WIDTH), np.float32))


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


def mix(spectrum: np.ndarray, weight: float, other: np.ndarray, other_weight: float) -> np.ndarray:
    """Replace `spectrum` by its weighted sum with `other`, and return it."""
    _mix(spectrum, float(weight), other, float(other_weight))
    return spectrum


def _energies(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared norm of each cell ``(n, n)`` and of each channel ``(groups, WIDTH)``."""
    cells, channels = np.zeros(maps.shape[1:3], np.float32), np.empty((len(maps), WIDTH), np.float32)
    _add_squares(maps, cells.ravel(), channels)
    return cells, channels


@kernel
def _mix(spectrum: np.ndarray, weight: float, other: np.ndarray, other_weight: float) -> None:
    for at in range(0, spectrum.size, WIDTH):
        store(spectrum, at, load(spectrum, at) * weight + load(other, at) * other_weight)


@kernel
def _add_squares(maps: np.ndarray, cells: np.ndarray, channels: np.ndarray) -> None:
    for group in range(len(maps)):
        summed = splat(0)
        for cell in range(len(cells)):
            value = load(maps, (group * len(cells) + cell) * WIDTH)
            summed += value * value
            cells[cell] += total(value * value)
        store(channels, group * WIDTH, summed)


@kernel
def _weigh(maps: np.ndarray, cells: np.ndarray, channels: np.ndarray) -> None:
    for group in range(len(maps)):
        for cell in range(cells.size):
            at = (group * cells.size + cell) * WIDTH
            store(maps, at, load(maps, at) * load(channels, group * WIDTH) * load_one(cells, cell))


@kernel
def _fit(
    sample: np.ndarray,
    label: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
    weights: np.ndarray,
    ridge: float,
    out: np.ndarray,
) -> None:
    """Solve each frequency's least squares, near the weighted sum of three spectra, by Sherman-Morrison."""
    groups, side, _, _ = sample.shape
    one, two, three = load_one(weights, 0), load_one(weights, 1), load_one(weights, 2)
    for u in range(side):
        for v in range(0, side, 2):
            power = along_real = along_imag = splat(0)
            for group in range(groups):
                real = ((group * side + u) * side + v) * WIDTH
                imag = real + WIDTH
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
            e, f = (label[u >> 1, v >> 1] - total(along_real)) * gain, -total(along_imag) * gain
            for group in range(groups):
                real = ((group * side + u) * side + v) * WIDTH
                imag = real + WIDTH
                a, b = load(sample, real), load(sample, imag)
                store(out, real, load(out, real) + a * e - b * f)
                store(out, imag, load(out, imag) + a * f + b * e)
