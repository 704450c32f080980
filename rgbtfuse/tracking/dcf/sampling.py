"""Cutting patches out of a frame.

A *region* is ``(left, top, width, height)`` in pixels, fractions allowed, and may overrun the frame, whose
border is then repeated. A *patch* is uint8 ``(planes, rows, columns)``, grey or B, G, R.
"""

import math

import cv2
import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.tracking.contract import Box, View
from rgbtfuse.tracking.dcf.lanes import load_four, store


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
            # Kernels are compiled anew for read-only arrays.
            self.pixels = np.require(np.atleast_3d(pixels), requirements="CW")

    def cut(self, region: Box, columns: int, rows: int, *, average: bool = True) -> np.ndarray:
        """Resample a covered region: bilinearly, or with `average` by area where it shrinks."""
        left, top, width, height = region
        across = _taps(float(left), width / columns, columns, average, self._corners[0], self._corners[2])
        down = _taps(float(top), height / rows, rows, average, self._corners[1], self._corners[3])
        return _resample(self.pixels, *across, *down)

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


@kernel
def _taps(
    start: float, step: float, count: int, average: bool, low: int, high: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each output's first pixel in the window ``low..high``, and its weights ``(count, taps)``.

    An output is the mean over an interval of a pixel, or of `step` pixels. The window's first and last
    pixels reach to infinity.
    """
    width = max(step, 1.0) if average else 1.0
    taps = min(math.ceil(width) + 1, high - low)
    firsts, weights = np.empty(count, np.uintp), np.empty((count, taps), np.float32)
    for i in range(count):
        begin = start + (i + 0.5) * step - width / 2
        first = min(max(math.floor(begin), low), high - taps)
        firsts[i] = first - low
        covered = 0.0
        for tap in range(taps):
            reached = 1.0 if tap == taps - 1 else min(max((first + tap + 1 - begin) / width, 0.0), 1.0)
            weights[i, tap], covered = reached - covered, reached
    return firsts, weights


@kernel
def _resample(
    pixels: np.ndarray, lefts: np.ndarray, across: np.ndarray, tops: np.ndarray, down: np.ndarray
) -> np.ndarray:
    planes, rows, columns, taps = pixels.shape[2], len(tops), len(lefts), across.shape[1]
    source = pixels.reshape(pixels.shape[0], -1)
    begin, end = np.intp(lefts[0]) * planes, (np.intp(lefts[-1]) + taps) * planes
    line = np.zeros(source.shape[1] + 4, np.float32)
    used = line[begin:end]
    row = np.empty(columns * planes + 4, np.float32)
    patch = np.empty((planes, rows, columns), np.uint8)
    for y in range(rows):
        for tap in range(0, down.shape[1], 2):
            other = min(tap + 1, down.shape[1] - 1)
            upper, lower = (
                source[np.intp(tops[y]) + tap, begin:end],
                source[np.intp(tops[y]) + other, begin:end],
            )
            a, b = down[y, tap], down[y, other] * np.float32(other - tap)
            kept = np.float32(tap > 0)
            for i in range(len(used)):
                used[i] = kept * used[i] + a * np.float32(upper[i]) + b * np.float32(lower[i])
        # A vector holds a pixel's planes; the next store overwrites its spare lanes.
        for x in range(columns):
            at = np.intp(lefts[x]) * planes
            value = load_four(line, (at,)) * across[x, 0] + 0.5
            for tap in range(1, taps):
                value += load_four(line, (at + tap * planes,)) * across[x, np.uintp(tap)]
            store(row, (x * planes,), value)
        if planes == 1:
            for x in range(columns):
                patch[0, y, x] = np.int32(row[x])
        else:
            for x in range(columns):
                for plane in range(3):
                    patch[plane, y, x] = np.int32(row[3 * x + plane])
    return patch
