"""What one camera knows of the target's looks."""

from typing import NamedTuple

import cv2
import numpy as np

from rgbtfuse.tracking.contract import View
from rgbtfuse.tracking.dcf.block import inner_hann
from rgbtfuse.tracking.dcf.features import Features, intensity_channels, soft_colour_bins
from rgbtfuse.tracking.dcf.fourier import Fourier, correlate
from rgbtfuse.tracking.dcf.response import on_grid
from rgbtfuse.tracking.dcf.sampling import Sampler
from rgbtfuse.tracking.dcf.solver import Lesson, Solver, masking
from rgbtfuse.tracking.duet.camera import Camera, Shift
from rgbtfuse.tracking.duet.colours import Colours, middle
from rgbtfuse.tracking.duet.size import AREA, ASPECT, Ladder

CELL = 4
CELLS = 36
SEARCH = 4.3
"""The window's side, in target sides."""
SIGMA = 0.08
SUPPORT = 0.9
"""The part of the box's sides that the filter covers: the rim is mostly background."""
RIDGE = 0.03
RATE = 0.025
FIRST_STEPS = 4
TEMPLATE_RATE = 0.06
USUAL_RATE = 0.05
USUAL_DRIFT = 0.005
CONTRAST = 40
LEAST_CONTRAST = 4
DETECTION_WINDOW = 0.35
"""A power of the Hann window: a flatter one keeps targets that have moved far."""


class Sample(NamedTuple):
    """A window around a place."""

    pixels: np.ndarray
    maps: np.ndarray

    @property
    def coarse(self) -> np.ndarray:
        """The pixels on the grid of a response."""
        return self.pixels[:, ::2, ::2]


class Eye:
    """A correlation filter and colours that find the target, and a template that checks what they found.

    Attributes
    ----------
    span : ndarray
        The window's width and height, in the target's widths and heights.
    strength : float
        The usual height of the response at the target. It is low for a camera that sees nothing.
    """

    def __init__(self, frame: np.ndarray, centre: np.ndarray, size: np.ndarray, *, grey: bool) -> None:
        self._grey = grey or frame.ndim == 2
        self._features = Features(
            CELL, True, intensity_channels() if self._grey else soft_colour_bins(), True
        )
        self.span = np.clip(SEARCH * (size[::-1] / size) ** 0.5, 2, 3 * SEARCH)
        self._extent = CELLS / self.span
        self._solver = Solver(CELLS, SIGMA * self._extent.prod() ** 0.5)
        self._training, self._detection, self._plain = (
            Fourier(inner_hann(CELLS) ** power) for power in (1, DETECTION_WINDOW, 0)
        )
        distance = np.abs(np.arange(CELLS) - (CELLS - 1) / 2)
        across, down = np.clip(SUPPORT * self._extent[:, None] / 2 - distance + 0.5, 0, 1)
        self._confine = masking(np.outer(down, across))
        self._colours = Colours(2 * self._extent, 1 if self._grey else 3)
        self.ladders = [Ladder(CELL * CELLS, CELL * self._extent, axis) for axis in (AREA, ASPECT)]
        self.camera = Camera(frame)
        self.strength = self._usual_likeness = self._frames = 0.0
        self._steps = 0
        self._filter: np.ndarray | None = None
        self._sampler = Sampler(View.of(frame), grey=self._grey)
        self._sample = self._cut(centre, size)
        self._template = self._target(self._sample)
        self.compare(centre, size)
        for _ in range(FIRST_STEPS):
            self.learn(1.0)
        self.measure()

    def look(self, frame: np.ndarray) -> Shift | None:
        """Turn to the next frame, and return how the scene has moved, if that can be told."""
        self._sampler = Sampler(View.of(frame), grey=self._grey)
        return self.camera.watch(frame)

    def respond(self, centre: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the filter's response and the colours', at each half cell of the window around `centre`."""
        assert self._filter is not None
        sample = self._cut(centre, size)
        spectrum = correlate(self._filter, self._detection.forward(sample.maps), CELLS)
        return np.fft.fftshift(on_grid(spectrum, 2 * CELLS)), self._colours.respond(sample.coarse)

    def compare(self, centre: np.ndarray, size: np.ndarray) -> float:
        """Return how much the place looks like the target, where 1 is as much as usual."""
        self._sample = self._cut(centre, size)
        self._seen = self._target(self._sample)
        self._likeness = max(
            float(self._seen @ self._template / (np.linalg.norm(self._template) + 1e-6)), 1e-3
        )
        return self._likeness / (self._usual_likeness or max(self._likeness, 0.1))

    def measure(self) -> np.ndarray:
        """Return each ladder's matches at the place last compared."""
        return np.array([ladder.compare(self._sample.pixels) for ladder in self.ladders])

    def learn(self, trust: float) -> None:
        """Take the place last compared to be the target, as far as `trust` (above 0, up to 1) goes."""
        self._colours.learn(self._sample.coarse, trust, self._steps)
        self._template += trust * max(TEMPLATE_RATE, 1 / (self._frames + 2)) * (self._seen - self._template)
        self._steps += 1
        rate = trust * max(RATE, 1 / self._steps)
        lesson = Lesson(RIDGE * (1 / rate - 1), self._confine, (RIDGE,))
        spectrum = self._training.forward(self._sample.maps)
        maps = self._plain.inverse(self._solver.solve(spectrum, self._filter, lesson))
        self._confine(maps)
        self._filter = self._plain.forward(maps)

    def expect(self, height: float, trust: float) -> None:
        """Get used to the response's `height` and the last likeness: slowly, even without `trust`."""
        self._frames += trust
        rate = max(trust * max(USUAL_RATE, 1 / max(self._frames, 1)), USUAL_DRIFT)
        self.strength += rate * (height - self.strength)
        self._usual_likeness += rate * (self._likeness - self._usual_likeness)

    def forget(self) -> None:
        """Learn the next frames as if they were the first."""
        self._steps, self._frames = min(self._steps, 2), min(self._frames, 1)
        self._colours.learn(self._sample.coarse, 1, 0)
        for ladder in self.ladders:
            ladder.forget()

    def _cut(self, centre: np.ndarray, size: np.ndarray) -> Sample:
        width, height = (self.span * size).tolist()
        x, y = centre.tolist()
        region = x - width / 2, y - height / 2, width, height
        self._sampler.cover(region, 0.1 * width)
        patch = self._sampler.cut(region, CELL * CELLS, CELL * CELLS)
        if self._grey:  # a thermal camera's gain changes with whatever enters the scene
            mean, deviation = (value.item() for value in cv2.meanStdDev(patch[0, CELLS:-CELLS, CELLS:-CELLS]))
            gain = CONTRAST / max(deviation, LEAST_CONTRAST)
            patch = cv2.addWeighted(patch[0], gain, patch[0], 0, 128 - gain * mean)[None]
        return Sample(patch, self._features(patch))

    def _target(self, sample: Sample) -> np.ndarray:
        """Return what sets the middle of a sample apart from all of it, as a unit vector."""
        rows, columns = middle(CELLS, SUPPORT * self._extent)
        target = (
            sample.maps[:, rows, columns] - sample.maps[:, ::2, ::2].mean(axis=(1, 2), keepdims=True)
        ).ravel()
        return target / (np.linalg.norm(target) + np.float32(1e-3))
