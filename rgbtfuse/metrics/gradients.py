"""Scores from gradients. All take the fused image and its sources as uint8 planes."""

from collections.abc import Sequence

import cv2
import numpy as np

from rgbtfuse.metrics.windows import inner, ratio, sum_strips


def sobel(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 Sobel gradients to the right and downward, with the border replicated."""
    across, down = cv2.spatialGradient(plane, borderType=cv2.BORDER_REPLICATE)
    return across.astype(np.float32), down.astype(np.float32)


def _length(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    return np.sqrt(across * across + down * down)


def average_gradient(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return the mean of ``sqrt((dx**2 + dy**2) / 2)`` over forward differences, in grey levels."""

    def total(strip: np.ndarray) -> float:
        corner = strip[:-1, :-1].astype(np.float32)
        return _length(strip[:-1, 1:] - corner, strip[1:, :-1] - corner).sum(dtype=np.float64)

    return sum_strips(total, [fused], 2) / fused[1:, 1:].size / np.sqrt(2)


def edge_intensity(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return the mean Sobel magnitude, in grey levels."""
    return _length(*sobel(fused)).mean(dtype=np.float64)


def _strength_and_angle(strip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    across, down = (inner(gradient, 3) for gradient in sobel(strip))
    slope = np.divide(-down, across, out=np.full_like(down, np.inf), where=across != 0)  # y points up
    return _length(across, down), np.arctan(slope)


def _transferred(fused: np.ndarray, *sources: np.ndarray) -> np.ndarray:
    fused_strength, fused_angle = _strength_and_angle(fused)
    sums = np.zeros(2)
    for source in sources:
        strength, angle = _strength_and_angle(source)
        # Strengths are 0 or at least 1, and a source's 0 carries no weight.
        alike = np.minimum(strength, fused_strength) / np.maximum(np.maximum(strength, fused_strength), 1)
        aligned = 1 - np.abs(angle - fused_angle) / (np.pi / 2)
        kept = 0.9994 / (1 + np.exp(-15 * (alike - 0.5))) * 0.9879 / (1 + np.exp(-22 * (aligned - 0.8)))
        sums += (kept * strength).sum(dtype=np.float64), strength.sum(dtype=np.float64)
    return sums


def edge_transfer(fused: np.ndarray, sources: Sequence[np.ndarray]) -> float:
    """Return Qabf (Xydeas and Petrovic, 2000): the share of the sources' edge strength that was kept."""
    return ratio(*sum_strips(_transferred, [np.pad(plane, 1) for plane in (fused, *sources)], 3))
