"""Drawing things that have both a colour and a temperature.

A picture here has four uint8 channels: blue, green, red, and heat as a thermal camera shows it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

Point = tuple[float, float]

_FINE = 3  # shapes are drawn this much larger, then averaged down


class Paint(NamedTuple):
    """A surface. All values run from 0 to 255."""

    colour: Sequence[float]
    heat: float
    glow: float = 0
    """How brightly it shines after dark."""
    opacity: float = 255
    """To visible light. Every surface, even glass, blocks heat."""

    def shaded(self, factor: float, warmer: float = 0) -> "Paint":
        """Return the same surface, lighter or darker."""
        return self._replace(colour=[value * factor for value in self.colour], heat=self.heat + warmer)


class Cutout(NamedTuple):
    """A picture, and the share of what lies behind it that shows through, out of 255."""

    pixels: np.ndarray
    clear: np.ndarray

    def lay_on(self, picture: np.ndarray, left: int, top: int) -> None:
        """Paste onto `picture`, in place, with the upper left corner at ``(left, top)``."""
        height, width = self.pixels.shape[:2]
        under = picture[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        if under.size:
            y, x = max(-top, 0), max(-left, 0)
            part = np.s_[y : y + under.shape[0], x : x + under.shape[1]]
            under[:] = cv2.add(cv2.multiply(under, self.clear[part], scale=1 / 255), self.pixels[part])


class Canvas:
    """A transparent sheet to draw shapes on."""

    def __init__(self, width: int, height: int) -> None:
        self._size = width, height
        self._surface, self._traits = np.zeros((2, height * _FINE, width * _FINE, 4), np.uint8)

    def _inks(self, paint: Paint) -> list[tuple[np.ndarray, tuple[float, ...]]]:
        colour = [float(value) * paint.opacity / 255 for value in paint.colour]
        traits = float(paint.opacity), 255.0, float(paint.glow), 0.0
        return [(self._surface, (*colour, float(paint.heat))), (self._traits, traits)]

    def polygon(self, points: Sequence[Point], paint: Paint) -> None:
        """Fill a polygon."""
        for sheet, ink in self._inks(paint):
            cv2.fillPoly(sheet, [_fine(points)], ink)

    def box(self, x: float, y: float, width: float, height: float, paint: Paint) -> None:
        """Fill a rectangle."""
        self.polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], paint)

    def stroke(self, points: Sequence[Point], thickness: float, paint: Paint) -> None:
        """Draw a line with round ends through `points`."""
        for sheet, ink in self._inks(paint):
            cv2.polylines(sheet, [_fine(points)], False, ink, max(1, round(thickness * _FINE)))

    def disc(self, centre: Point, radius: float, paint: Paint) -> None:
        """Fill a circle."""
        self.stroke([centre, centre], 2 * radius, paint)

    def finish(self, light: np.ndarray, glow: float = 0, grain: np.ndarray | float = 1) -> Cutout:
        """Return the drawing as a camera sees it, under a BGR `light` for each pixel or for all.

        `glow`, from 0 to 1, switches on the surfaces that shine. `grain` multiplies all four channels.
        """
        surface, traits = (
            cv2.resize(sheet, self._size, interpolation=cv2.INTER_AREA)
            for sheet in (self._surface, self._traits)
        )
        pixels = surface.astype(np.float32)
        pixels[..., :3] *= light
        pixels[..., :3] += traits[..., 2:3] * np.array([0.55 * glow, 0.85 * glow, glow], np.float32)
        return Cutout(cv2.convertScaleAbs(pixels * grain), 255 - traits.take([0, 0, 0, 1], axis=2))


def _fine(points: Sequence[Point]) -> np.ndarray:
    return (np.asarray(points) * _FINE).round().astype(np.int32)


def clouds(rng: np.random.Generator, width: int, height: int, size: int, roughness: float) -> np.ndarray:
    """Return float32 noise of unit spread, with features of `size` pixels and of every smaller size."""
    field, weight = np.zeros((height, width), np.float32), 1.0
    while size >= 1:
        coarse = rng.standard_normal((height // size + 2, width // size + 2), np.float32)
        field += weight * cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
        size, weight = size // 2, weight * roughness
    return field / field.std()


def blob(width: int, height: int, centre: Point, radii: Point) -> np.ndarray:
    """Return a float32 ``(height, width, 1)`` Gaussian that is 1 at its `centre`."""
    across, down = (
        np.exp(-(((np.arange(length) - middle) / radius) ** 2)).astype(np.float32)
        for length, middle, radius in zip((width, height), centre, radii, strict=True)
    )
    return np.outer(down, across)[..., None]
