"""Boxes and captions on frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from rgbtfuse.core.pixels import to_uint8
from rgbtfuse.tracking.contract import TrackResult

Colour = tuple[int, int, int]

FOUND: Colour = (80, 230, 60)
LOST: Colour = (60, 60, 255)
WHITE: Colour = (255, 255, 255)

_DASHES = 3  # on each side of a box


def canvas_of(frame: np.ndarray) -> np.ndarray:
    """Return a uint8 BGR copy of a frame, to draw on."""
    image = to_uint8(frame)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()


def _weight(canvas: np.ndarray) -> float:
    """Return how much larger than on a VGA frame marks must be, to look the same."""
    return max(1.0, min(canvas.shape[:2]) / 480)


def draw_box(
    canvas: np.ndarray,
    box: Sequence[float] | np.ndarray,
    colour: Colour,
    thickness: int = 2,
    *,
    dashed: bool = False,
) -> None:
    """Outline ``(x, y, width, height)``."""
    x, y, width, height = box
    x0, y0, x1, y1 = np.clip([x, y, x + width - 1, y + height - 1], -1e6, 1e6).round().astype(int).tolist()
    stroke = round(thickness * _weight(canvas))
    if not dashed:
        cv2.rectangle(canvas, (x0, y0), (x1, y1), colour, stroke)
        return
    corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)])
    ends = np.linspace(corners[:-1], corners[1:], 2 * _DASHES, axis=1)
    cv2.polylines(canvas, list(ends.round().astype(np.int32).reshape(-1, 2, 2)), False, colour, stroke)


def draw_caption(canvas: np.ndarray, text: str, at: Sequence[float] = (0, 0), colour: Colour = WHITE) -> None:
    """Write ASCII `text` on a dark plate whose lower left corner is `at`, moved inside the canvas."""
    weight = _weight(canvas)
    font, scale, stroke, margin = cv2.FONT_HERSHEY_SIMPLEX, 0.45 * weight, round(weight), round(4 * weight)
    width, height = (side + 2 * margin for side in cv2.getTextSize(text, font, scale, stroke)[0])
    left = round(max(0, min(at[0], canvas.shape[1] - width)))
    bottom = round(max(height, min(at[1], canvas.shape[0])))
    canvas[bottom - height : bottom, left : left + width] //= 4
    cv2.putText(canvas, text, (left + margin, bottom - margin), font, scale, colour, stroke, cv2.LINE_AA)


def draw_result(frame: np.ndarray, result: TrackResult) -> np.ndarray:
    """Return a uint8 BGR copy of `frame` with a green box and its confidence, or a dashed red one."""
    canvas = canvas_of(frame)
    colour = LOST if result.lost else FOUND
    draw_box(canvas, result.box, colour, dashed=result.lost)
    corner = (result.box[0], result.box[1] - 2)
    draw_caption(canvas, "lost" if result.lost else f"{result.confidence:.2f}", corner, colour)
    return canvas
