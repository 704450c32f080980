"""Felzenszwalb's histograms of oriented gradients: 18 directed, 9 undirected and 4 texture channels."""

import math

import numpy as np

from rgbtfuse.core.kernels import kernel
from rgbtfuse.tracking.dcf.lanes import LANES, load, minimum, store, total, zeros

HOG_CHANNELS = 31
_TANGENTS = tuple(np.float32(math.tan(math.radians(angle))) for angle in (10, 30, 50, 70))


@kernel(inline="always")
def _row_gradients(patch: np.ndarray, y: int, work: np.ndarray, bins: np.ndarray) -> None:
    """Put twice the magnitude of a row's gradients in ``work[2]``, and their lanes in `bins`."""
    planes, rows, columns = patch.shape
    best_x, best_y, best, dx = work[0], work[1], work[2], work[3]
    above, below = max(y - 1, 0), min(y + 1, rows - 1)
    gain = np.float32(2 / (below - above))
    for plane in range(planes - 1, -1, -1):  # red first: it wins ties
        upper, row, lower = patch[plane, above], patch[plane, y], patch[plane, below]
        for x in range(columns - 2):
            dx[x + 1] = np.float32(row[x + 2]) - np.float32(row[x])
        dx[0] = 2 * (np.float32(row[1]) - np.float32(row[0]))
        dx[-1] = 2 * (np.float32(row[-1]) - np.float32(row[-2]))
        kept = np.float32(plane < planes - 1)
        for x in range(columns):
            across, down = dx[x], (np.float32(lower[x]) - np.float32(upper[x])) * gain
            square, rival = across * across + down * down, best[x] * kept
            wins = np.float32(square > rival)  # arithmetic, as masked stores are slow
            best_x[x] = best_x[x] * kept + wins * (across - best_x[x] * kept)
            best_y[x] = best_y[x] * kept + wins * (down - best_y[x] * kept)
            best[x] = max(square, rival)
    for x in range(columns):
        across, down = best_x[x], best_y[x]
        turn = np.float32(0)
        for tangent in _TANGENTS:
            turn += np.float32(abs(down) > tangent * abs(across))
        turn = np.float32(9) - turn if across < 0 or (across == 0 and down > 0) else turn
        turn = np.float32(18) - turn if down < 0 and turn > 0 else turn
        bins[x] = np.int32(turn + np.float32(LANES - 9) if turn >= 9 else turn)
        best[x] = math.sqrt(best[x])


@kernel
def _histograms(patch: np.ndarray, cell: int) -> np.ndarray:
    """Return ``(rows + 2, columns + 2, 2 * LANES)``: opposite directions share a lane of the two vectors."""
    width = patch.shape[2]
    rows, columns = patch.shape[1] // cell, width // cell
    cells = np.zeros((rows + 2, columns + 2, 2 * LANES), np.float32)
    line = np.zeros((columns + 2) * 2 * LANES, np.float32)
    work, bins = np.zeros((4, width), np.float32), np.empty(width, np.uint32)
    offsets, shares = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        place = (x + 0.5) / cell + 0.5
        offsets[x], shares[x] = int(place) * 2 * LANES, place - int(place)
    for y in range(rows * cell):
        _row_gradients(patch, y, work, bins)
        # Neighbours often share a bin; striding keeps each sum from waiting for the one before.
        for phase in range(cell):
            for column in range(columns):
                x = np.uintp(column * cell + phase)
                at, right = np.uintp(offsets[x] + bins[x]), work[2, x] * shares[x]
                line[at] += work[2, x] - right
                line[at + np.uintp(2 * LANES)] += right
        place = (y + 0.5) / cell + 0.5
        row = int(place)
        lower = np.float32((place - row) / (2 * cell * cell))
        upper = np.float32(1 / (2 * cell * cell)) - lower
        for at in range(0, len(line), LANES):
            value = load(line, (at,))
            store(cells, (row, 0, at), load(cells, (row, 0, at)) + value * upper)
            store(cells, (row + 1, 0, at), load(cells, (row + 1, 0, at)) + value * lower)
            store(line, (at,), zeros())
    return cells


@kernel
def hog(patch: np.ndarray, cell: int, maps: np.ndarray) -> None:
    """Write the features of a patch, of at least two cells a side, into the first two groups of `maps`."""
    cells = _histograms(patch, cell)
    rows, columns = maps.shape[1:3]
    energy = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            one, other = load(cells, (y + 1, x + 1, 0)), load(cells, (y + 1, x + 1, LANES))
            if y == 0 or x == 0 or y == rows - 1 or x == columns - 1:
                gain = (8 / 7 if y == 0 or y == rows - 1 else 1) * (
                    8 / 7 if x == 0 or x == columns - 1 else 1
                )
                one, other = one * gain, other * gain
                store(cells, (y + 1, x + 1, 0), one)
                store(cells, (y + 1, x + 1, LANES), other)
            energy[y, x] = total((one + other) * (one + other))
    norms = np.empty((rows + 1, columns + 1), np.float32)
    floor = np.float32(1e-4 / (4 * cell**4))
    for y in range(rows + 1):
        top = min(max(y - 1, 0), rows - 2)
        upper, lower = energy[top], energy[top + 1]
        for x in range(columns - 1):
            norms[y, x + 1] = np.float32(1) / math.sqrt(
                upper[x] + upper[x + 1] + lower[x] + lower[x + 1] + floor
            )
        norms[y, 0], norms[y, columns] = norms[y, 1], norms[y, columns - 1]
    channels = np.empty((columns, 3 * LANES), np.float32)
    for y in range(rows):
        for x in range(columns):
            one, other = load(cells, (y + 1, x + 1, 0)), load(cells, (y + 1, x + 1, LANES))
            ones = others = boths = zeros()
            for group in range(4):
                norm = norms[np.uintp(y + 1 - group % 2), np.uintp(x + 1 - group // 2)]
                first, second = minimum(one * norm, 0.2), minimum(other * norm, 0.2)
                ones, others, boths = (
                    ones + first,
                    others + second,
                    boths + minimum((one + other) * norm, 0.2),
                )
                channels[x, 2 * LANES + 4 + group] = np.float32(0.2357) * total(first + second)
            store(channels, (x, 0), ones * 0.5)
            store(channels, (x, 9), others * 0.5)
            store(channels, (x, 18), boths * 0.5)
            for group in range(4):
                channels[x, 27 + group] = channels[x, 2 * LANES + 4 + group]
        for x in range(columns):
            store(maps, (0, y, x, 0), load(channels, (x, 0)))
            store(maps, (1, y, x, 0), load(channels, (x, LANES)))
