"""Cutting patches out of a frame.

A *region* is ``(left, top, width, height)`` in pixels, fractions allowed, and may overrun the frame, whose
border is then repeated. A *patch* is uint8 ``(planes, rows, columns)``, grey or B, G, R.
"""

import math

import cv2
import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.lanes import WIDTH, empty, load, load_bytes, load_one, splat, store, store_whole, transpose
from rgbtfuse.tracking.contract import Box, View

_TAPS = 3
"""Pixels are weighed in runs of this many: one run serves every shrinkage up to two."""


def round_half_up(value: float) -> int:
    """Round a positive number as MATLAB does."""
    return math.floor(value + 0.5)


class Sampler:
    """Cuts patches from one frame, asking the view for as few pixels as it can.

    With `grey`, patches have one plane; otherwise as many as the frame.
    """

    def __init__(self, view: View, *, grey: bool = False) -> None:
        self._view, self._grey = view, grey
        self._corners = (0, 0, 0, 0)
        self.pixels = np.empty((0, 0, 1), np.uint8)
        """The window last fetched, ``(rows, columns, planes)``."""

    def cover(self, region: Box, spare: float = 0.0) -> None:
        """Fetch `region` with `spare` pixels around it, unless it is at hand. Call it before `cut`."""
        x0, y0, x1, y1 = self._inside(region, 1)
        left, top, right, bottom = self._corners
        if x0 < left or y0 < top or x1 > right or y1 > bottom:
            self._corners = self._inside(region, 1 + spare)
            pixels = self._view.window(*self._corners)
            if self._grey and pixels.ndim == 3:
                pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
            # The kernel reads whole vectors, and so past the last pixel.
            self.pixels = np.empty(pixels.size + WIDTH, np.uint8)[:-WIDTH].reshape(*pixels.shape[:2], -1)
            self.pixels[:] = np.atleast_3d(pixels)

    def cut(self, region: Box, columns: int, rows: int, *, average: bool = True) -> np.ndarray:
        """Resample a covered region: bilinearly, or with `average` by area where it shrinks."""
        left, top, width, height = region
        x0, y0, x1, y1 = self._corners
        planes = self.pixels.shape[2]
        lefts, across = _taps(left - x0, width / columns, columns, average, x1 - x0, planes)
        tops, down = _taps(top - y0, height / rows, rows, average, y1 - y0, (x1 - x0) * planes)
        work = empty(2, (x1 - x0) * planes // WIDTH + 2, WIDTH, WIDTH)
        patch = np.empty((planes, tops.shape[1], lefts.shape[1]), np.uint8)
        _resample(
            self.pixels, lefts, across, tops, down, work[0], work[1], empty(lefts.shape[1], WIDTH), patch
        )
        return patch[:, :rows, :columns]

    def is_blank(self) -> bool:
        """Return whether the window is of one colour throughout."""
        first = self.pixels[0, 0]
        return all((part == first).all() for part in (self.pixels[::16, ::16], self.pixels))  # a glance first

    def _inside(self, region: Box, margin: float) -> tuple[int, int, int, int]:
        left, top, width, height = region
        rows, columns = self._view.shape
        x0 = min(max(math.floor(left - margin), 0), columns - 1)
        y0 = min(max(math.floor(top - margin), 0), rows - 1)
        x1 = min(max(math.ceil(left + width + margin), x0 + 1), columns)
        y1 = min(max(math.ceil(top + height + margin), y0 + 1), rows)
        return x0, y0, x1, y1


def _taps(
    start: float, step: float, count: int, average: bool, length: int, pitch: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat offsets and weights of each output's pixels, both ``(runs, outputs, _TAPS)``.

    An output is the mean over an interval of a pixel, or of `step` pixels. They come in whole vectors.
    """
    width = step if average and step > 1 else 1.0
    shape = math.ceil((width + 1) / _TAPS), -(-count // WIDTH) * WIDTH, _TAPS
    offsets, weights = np.empty(shape, np.intp), np.empty(shape, np.float32)
    _fill_taps(start + (step - width) / 2, step, width, length - 1, pitch, offsets, weights)
    return offsets, weights


@kernel(nogil=False)  # too brief to be worth handing the GIL over
def _fill_taps(
    start: float, step: float, width: float, last: int, pitch: int, offsets: np.ndarray, weights: np.ndarray
) -> None:
    for output in range(offsets.shape[1]):
        begin = start + output * step
        pixel, covered = math.floor(begin), 0.0
        for run in range(len(offsets)):
            for tap in range(_TAPS):
                reached = (pixel + 1 - begin) / width if pixel + 1 < begin + width else 1.0
                offsets[run, output, tap] = pitch * (0 if pixel < 0 else last if pixel > last else pixel)
                weights[run, output, tap] = reached - covered
                pixel, covered = pixel + 1, reached


@kernel
def _resample(
    pixels: np.ndarray,
    lefts: np.ndarray,
    across: np.ndarray,
    tops: np.ndarray,
    down: np.ndarray,
    band: np.ndarray,
    turned: np.ndarray,
    strip: np.ndarray,
    patch: np.ndarray,
) -> None:
    """Fill `patch` a vector of rows at a time: weigh rows, turn them into lanes, weigh columns, turn back."""
    planes, rows, columns = patch.shape
    begin, end, pitch = lefts[0, 0, 0], lefts[-1, -1, -1] + planes, len(band) * WIDTH
    for top in range(0, rows, WIDTH):
        for run in range(len(tops)):
            for y in range(WIDTH):
                first, second, third = tops[run, top + y, 0], tops[run, top + y, 1], tops[run, top + y, 2]
                a, b, c = down[run, top + y, 0], down[run, top + y, 1], down[run, top + y, 2]
                for x in range(begin, end, WIDTH):
                    at = y * pitch + x - begin
                    value = load(band, at) if run else splat(0)
                    value += load_bytes(pixels, first + x) * a + load_bytes(pixels, second + x) * b
                    store(band, at, value + load_bytes(pixels, third + x) * c)
        for x in range(0, end - begin, WIDTH):
            transpose(band, x, pitch, turned, x * WIDTH)
        for plane in range(planes):
            for run in range(len(lefts)):
                for x in range(columns):
                    value = load(strip, x * WIDTH) if run else splat(0.5)
                    for tap in range(_TAPS):
                        weight = load_one(across, (run * columns + x) * _TAPS + tap)
                        value += load(turned, (lefts[run, x, tap] + plane - begin) * WIDTH) * weight
                    store(strip, x * WIDTH, value)
            for x in range(0, columns, WIDTH):
                transpose(strip, x * WIDTH, WIDTH, band, 0)
                for y in range(WIDTH):
                    store_whole(patch, (plane * rows + top + y) * columns + x, load(band, y * WIDTH))
