"""Felzenszwalb's histograms of oriented gradients: 18 directed, 9 undirected and 4 texture channels."""

import functools
import math

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.lanes import (
    WIDTH,
    copysign,
    empty,
    if_greater,
    load,
    load_bytes,
    load_one,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    store_whole,
    total,
)

HOG_CHANNELS = 31
_DIRECTIONS = 18
_TANGENTS = tuple(math.tan(math.radians(angle)) for angle in (10, 30, 50, 70))
_CAP = 0.2

# The second vector of a cell's features holds 2 directed channels, 9 undirected ones and 4 of texture.
_LANE = np.arange(WIDTH)
_SECOND = np.array([_LANE < 2, (_LANE >= 2) & (_LANE < 11), *(0.2357 * np.eye(WIDTH)[11:15])], np.float32)


def hog(padded: np.ndarray, height: int, width: int, cell: int, maps: np.ndarray) -> None:
    """Write the features of a patch, of at least two cells a side, into the first two groups of `maps`.

    `padded` is uint8 ``(planes, height + 2, pitch)``: the patch with its border repeated once, and at least
    a vector's room to its right.
    """
    rows, columns = maps.shape[1:3]
    pitch = -(-(columns + 2) * _DIRECTIONS // WIDTH) * WIDTH
    cells, across = empty(rows + 2, pitch), _shares(width, cell)
    cells.fill(0)
    places = np.empty(across.shape[1], np.uint32)
    _vote(padded, cell, columns, across, _shares(height, cell), empty(2, len(places)), places, cells)
    _normalise(cells, 1e-4 / (4 * cell**4), _SECOND, empty(2, rows + 1, columns + 1), maps)


@functools.lru_cache(maxsize=64)
def _shares(length: int, cell: int) -> np.ndarray:
    """Return four rows that describe each pixel along a side.

    They hold the factor that makes a difference a gradient, the first of its two cells (cell 0 lies outside
    the patch), and its shares of both.
    """
    pixels = np.arange(-(-length // WIDTH) * WIDTH)
    first, rest = np.divmod((pixels + 0.5) / cell + 0.5, 1)
    gain = np.where(np.isin([first, first + 1], (1, length // cell)), 8 / 7, 1) / cell
    table = empty(4, len(pixels))
    table[:] = np.where(np.isin(pixels, (0, length - 1)), 1, 0.5), first, *(gain * [1 - rest, rest])
    return table


@kernel
def _vote(
    padded: np.ndarray,
    cell: int,
    columns: int,
    across: np.ndarray,
    down: np.ndarray,
    votes: np.ndarray,
    places: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Add each pixel's strongest gradient to its direction in four `cells`, 18 values each."""
    planes, height, pitch = padded.shape
    span, line = across.shape[1], cells[0]  # row 0 lies outside the patch, and so is free to work in
    for y in range((len(cells) - 2) * cell):
        for x in range(0, columns * cell, WIDTH):
            dx = dy = square = splat(0)
            for plane in range(planes):
                at = ((planes - 1 - plane) * height + y + 1) * pitch + x + 1  # red first: it wins ties
                one = (load_bytes(padded, at + 1) - load_bytes(padded, at - 1)) * load(across, x)
                other = (load_bytes(padded, at + pitch) - load_bytes(padded, at - pitch)) * load_one(down, y)
                rival = one * one + other * other
                dx, dy = if_greater(rival, square, one, dx), if_greater(rival, square, other, dy)
                square = maximum(rival, square)
            run, rise, turn = copysign(dx, 1), copysign(dy, 1), splat(0)
            for tangent in _TANGENTS:
                turn = if_greater(rise, run * tangent, turn + 1, turn)
            # The trace of dy decides for a vertical gradient, which lies between two directions.
            turn = if_greater(dy * 1e-4, dx, 9 - turn, turn)
            turn = if_greater(0, dy * turn, _DIRECTIONS - turn, turn)
            store_whole(places, x, load(across, span + x) * _DIRECTIONS + turn)
            magnitude = sqrt(square)
            store(votes, x, magnitude * load(across, 2 * span + x))
            store(votes, span + x, magnitude * load(across, 3 * span + x))
        # Neighbours often share a direction; striding keeps each sum from waiting for the one before.
        for phase in range(cell):
            for column in range(columns):
                pixel = np.uintp(column * cell + phase)
                place = places[pixel]
                line[place] += votes[0, pixel]
                line[place + np.uintp(_DIRECTIONS)] += votes[1, pixel]
        upper = np.intp(down[1, y]) * len(line)
        lower, upper_share, lower_share = upper + len(line), down[2, y], down[3, y]
        for at in range(0, len(line), WIDTH):
            value = load(line, at)
            store(cells, upper + at, load(cells, upper + at) + value * upper_share)
            store(cells, lower + at, load(cells, lower + at) + value * lower_share)
            store(line, at, splat(0))


@kernel
def _normalise(
    cells: np.ndarray, floor: float, second: np.ndarray, work: np.ndarray, maps: np.ndarray
) -> None:
    """Scale each cell by the energy of its four 2 x 2 groups, cap it, and add the results up."""
    _, rows, columns, _ = maps.shape
    pitch, stride = cells.shape[1], columns + 1
    norms = (rows + 1) * stride  # where they start in `work`, after the energies
    directed, undirected = load(second, 0), load(second, WIDTH)
    for y in range(rows):
        for x in range(columns):
            at = (y + 1) * pitch + (x + 1) * _DIRECTIONS
            both = (load(cells, at - 2) + load(cells, at + 7)) * undirected
            work[0, y, x] = total(both * both)
            store(maps, ((rows + y) * columns + x) * WIDTH, both + load(cells, at + WIDTH) * directed)
    for y in range(rows + 1):
        top = 0 if y == 0 else rows - 2 if y == rows else y - 1
        for x in range(0, columns - 1, WIDTH):
            at = top * stride + x
            energy = (
                load(work, at) + load(work, at + 1) + load(work, at + stride) + load(work, at + stride + 1)
            )
            store(work, norms + y * stride + x + 1, 1 / sqrt(energy + floor))
        work[1, y, 0], work[1, y, columns] = work[1, y, 1], work[1, y, columns - 1]
    for y in range(rows):
        for x in range(columns):
            at = (y * columns + x) * WIDTH
            low = load(cells, (y + 1) * pitch + (x + 1) * _DIRECTIONS)
            high = load(maps, rows * columns * WIDTH + at)
            lows = highs = texture = splat(0)
            for group in range(4):
                norm = load_one(work, norms + (y + 1 - (group & 1)) * stride + x + 1 - (group >> 1))
                one, other = minimum(low * norm, _CAP), minimum(high * norm, _CAP)
                lows, highs = lows + one, highs + other
                texture += load(second, (2 + group) * WIDTH) * total(one + other * directed)
            store(maps, at, lows * 0.5)
            store(maps, rows * columns * WIDTH + at, highs * 0.5 + texture)
