"""Boxes and polygons, and their overlap.

Regions are the rows of a float array: ``x, y, width, height``, or a polygon's corners ``x1, y1, x2, ...``.
Short rows are padded with NaN, and a row of NaN is no region.
"""

from typing import Any

import numpy as np

Size = tuple[int, int]
"""A frame's width and height."""

MAX_COORDINATE = 1e7


def as_stored(numbers: Any) -> np.ndarray:
    """Round numbers as the toolkit's files and TraX do, so that a stored run scores as it did live."""
    return np.clip(numbers, -MAX_COORDINATE, MAX_COORDINATE).astype(np.float32).astype(float).round(4)


def bounding_boxes(regions: np.ndarray) -> np.ndarray:
    """Return the ``(N, 4)`` boxes that enclose the regions."""
    if regions.shape[1] == 4:
        return regions
    corners = regions.reshape(len(regions), regions.shape[1] // 2, 2)
    low, high = np.fmin.reduce(corners, axis=1), np.fmax.reduce(corners, axis=1)
    return np.where(np.isnan(regions[:, 4:5]), regions[:, :4], np.hstack([low, high - low]))


def starting_box(region: np.ndarray) -> tuple[float, ...]:
    """Return the box that a tracker is started on, the same in this process as over TraX."""
    return tuple(bounding_boxes(as_stored(region[None]))[0].tolist())


def overlaps(first: np.ndarray, second: np.ndarray, size: Size | None = None) -> np.ndarray:
    """Return the intersection over union of each pair of rows, or 0 where either is no region.

    With a frame `size` this is vot-toolkit's count of pixels inside the frame. Without one, it is the
    continuous overlap of the bounding boxes.
    """
    if size is None:
        return _box_overlaps(bounding_boxes(first), bounding_boxes(second), None)
    first, second = (np.rint(regions.astype(np.float32), dtype=float) for regions in (first, second))
    (first_boxes, first_slanted), (second_boxes, second_slanted) = _pixel_boxes(first), _pixel_boxes(second)
    result = _box_overlaps(first_boxes, second_boxes, size)
    for row in np.flatnonzero((first_slanted | second_slanted) & (result > 0)):
        result[row] = _raster_overlap(first[row], second[row], size)
    return result


def touches(box: np.ndarray, region: np.ndarray, size: Size | None) -> bool:
    """Return whether one box overlaps one region at all. The plain cases cost a microsecond."""
    if len(region) == 4 and size:
        (x, y, width, height), (left, top, across, down) = box.tolist(), region.tolist()
        shared_width = min(x + width, left + across, size[0]) - max(x, left, 0)
        shared_height = min(y + height, top + down, size[1]) - max(y, top, 0)
        if min(shared_width, shared_height) > 2:  # more than rounding to pixels can take away
            return True
    return bool(overlaps(box[None], region[None], size)[0])


def centre_shifts(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the ``(N, 2)`` offsets of the boxes' centres from those of `truth`."""
    return boxes[:, :2] - truth[:, :2] + (boxes[:, 2:] - truth[:, 2:]) / 2


def _box_overlaps(first: np.ndarray, second: np.ndarray, size: Size | None) -> np.ndarray:
    boxes = np.array([first, second])
    low, high = boxes[..., :2], boxes[..., :2] + boxes[..., 2:]
    if size is not None:
        low, high = np.maximum(low, 0), np.minimum(high, size)
    shared = np.maximum(np.minimum(*high) - np.maximum(*low), 0).prod(axis=1)
    union = np.maximum(high - low, 0).prod(axis=2).sum(axis=0) - shared
    return np.divide(shared, union, out=np.zeros(len(shared)), where=shared > 0)


def _pixel_boxes(regions: np.ndarray) -> tuple[np.ndarray, Any]:
    """Return the pixels that whole-number regions span, and which regions do not fill that span."""
    if regions.shape[1] == 4:
        return regions, False
    boxes, polygon = bounding_boxes(regions), ~np.isnan(regions[:, 4])
    upright = np.zeros(len(regions), bool)
    if regions.shape[1] == 8:
        corners = regions.reshape(-1, 4, 2)
        moves = corners != np.roll(corners, 1, axis=1)
        upright = (moves[:, :, 0] != moves[:, :, 1]).all(axis=1) & (moves[:, 1:] != moves[:, :-1]).all((1, 2))
    return boxes + np.outer(polygon, (0, 0, 1, 1)), polygon & ~upright  # a polygon includes its far edges


def _raster_overlap(first: np.ndarray, second: np.ndarray, size: Size) -> float:
    from vot.region import Polygon, Rectangle, calculate_overlap

    rows = (row[~np.isnan(row)] for row in (first, second))
    shapes = [Rectangle(*row) if len(row) == 4 else Polygon(row.reshape(-1, 2).tolist()) for row in rows]
    return calculate_overlap(*shapes, size)
