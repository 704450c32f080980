"""A block: one kind of features on one grid, with its own filter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rgbtfuse.core.lanes import empty
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.tracking.contract import Box
from rgbtfuse.tracking.dcf.fourier import Fourier, correlate
from rgbtfuse.tracking.dcf.sampling import Sampler, round_half_up
from rgbtfuse.tracking.dcf.solver import Lesson, Solver, mix

Point = tuple[float, float]


@dataclass(frozen=True)
class Template:
    """The square around a target, brought to a standard area. Lengths are in template pixels."""

    scale: float
    """Image pixels to a template pixel, on the first frame."""
    width: float
    height: float
    side: float

    @classmethod
    def around(cls, box: Box, search: float, shortest: int, longest: int) -> "Template":
        """Fit a square of `search` times the box's mean side between two lengths."""
        span = search * (box[2] * box[3]) ** 0.5
        side = min(max(span, shortest), longest)
        scale = span / side
        return cls(scale, box[2] / scale, box[3] / scale, side)

    def sigma(self, factor: float, n: int, support: int) -> float:
        """Return the label's width in cells, where `n` cells span `support` template pixels."""
        return factor * (max(int(self.width), 1) * max(int(self.height), 1)) ** 0.5 * n / support

    def mask(self, inside: float, n: int, support: int) -> np.ndarray:
        """Return ``(n, n)`` weights: `inside` on the target, and almost nothing around it."""
        length = max(round_half_up(self.scale * support), 1)
        profiles = (centred(length, round_half_up(self.scale * side)) for side in (self.height, self.width))
        down, across = (
            cv2.resize(profile[:, None], (1, n), interpolation=cv2.INTER_AREA) for profile in profiles
        )
        return 1e-3 + (inside - 1e-3) * np.outer(down, across)


def centred(length: int, count: int) -> np.ndarray:
    """Return `length` zeros with `count` ones in the middle: at least one, and no more than fit."""
    count = min(max(count, 1), length)
    before = length // 2 - count // 2
    return np.pad(np.ones(count), (before, length - before - count))


def inner_hann(n: int) -> np.ndarray:
    """Return a Hann window without its zero ends."""
    return np.hanning(n + 2)[1:-1]


@dataclass(kw_only=True)
class Block:
    """Samples the target, learns a filter from it and applies that to later frames."""

    features: Callable[[np.ndarray], np.ndarray]
    n: int
    """Cells along a side of the grid."""
    side: int
    """Pixels along a side of the patch."""
    scale: float
    """Image pixels to a patch pixel, on the first frame."""
    sigma: float
    first: Lesson
    later: Lesson
    rate: float
    """The share of each new filter in the model."""
    follows_model: bool
    """Whether a new filter is held to the model, or else to the filter before it."""

    averages = False
    """Whether a patch shrinks by area, or else bilinearly."""

    def __post_init__(self) -> None:
        self._solver = Solver(self.n, self.sigma)
        self._training, self._detection = (Fourier(window) for window in self.windows())
        self._reference: np.ndarray | None = None

    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the windows for training and for detection."""
        return inner_hann(self.n), inner_hann(self.n)

    def region(self, centre: Point, zoom: float) -> Box:
        """Return the square to sample for a target `zoom` times its first size, to a fraction of a pixel."""
        length = self.side * self.scale * zoom
        return centre[0] - (length - 1) / 2, centre[1] - (length - 1) / 2, length, length

    def patch(self, sampler: Sampler, centre: Point, zoom: float) -> np.ndarray:
        """Cut the patch around `centre`."""
        return sampler.cut(self.region(centre, zoom), self.side, self.side, average=self.averages)

    def respond(self, maps: np.ndarray) -> np.ndarray:
        """Return the model's response to a patch's features."""
        return correlate(self._model, self._detection.forward(maps), self.n)

    def search(self, sampler: Sampler, centre: Point, zooms: Sequence[float]) -> list[np.ndarray]:
        """Return the model's response at each zoom."""
        return map_threads(lambda zoom: self.respond(self.features(self.patch(sampler, centre, zoom))), zooms)

    def training_maps(self, patch: np.ndarray) -> np.ndarray:
        """Return the features to learn from."""
        return self.features(patch)

    def learn(self, sampler: Sampler, centre: Point, zoom: float) -> None:
        """Update the model from the target at `centre`."""
        sample = self._training.forward(self.training_maps(self.patch(sampler, centre, zoom)))
        if self._reference is None:
            learned = self._solver.solve(sample, None, self.first)
            self._model = empty(*learned.shape)
            self._model[:] = learned
        else:
            learned = self._solver.solve(sample, self._reference, self.later)
            mix(self._model, 1 - self.rate, learned, self.rate)
        self._reference = self._model if self.follows_model else learned
