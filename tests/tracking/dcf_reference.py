"""The trackers' equations in plain float64 NumPy, to test the kernels against.

Images are BGR or grey, maps are ``(n, n, channels)`` and spectra are their ``fft2``.
"""

import math

import cv2
import numpy as np


def rounded(value):
    return np.floor(np.asarray(value) + 0.5).astype(int)


def signed(n):
    return (np.arange(n) + (n - 1) // 2) % n - (n - 1) // 2


def fft(maps):
    return np.fft.fft2(maps, axes=(0, 1))


def ifft(spectrum):
    return np.fft.ifft2(spectrum, axes=(0, 1)).real


def crop(image, left, top, width, height):
    rows = np.clip(top + np.arange(height), 0, image.shape[0] - 1)
    columns = np.clip(left + np.arange(width), 0, image.shape[1] - 1)
    return image[np.ix_(rows, columns)]


def patch_at(image, centre, length, side, average):
    """Resample a square around (row, column): each pixel is the mean over its own area, or over one pixel."""
    step = length / side
    width = max(step, 1) if average else 1

    def weights(middle, size):
        begins = middle + 0.5 - length / 2 + (np.arange(side) + 0.5) * step - width / 2
        edges = np.r_[-np.inf, 1:size, np.inf]
        return np.diff(np.clip((edges - begins[:, None]) / width, 0, 1))

    rows = np.tensordot(weights(centre[0], image.shape[0]), np.atleast_3d(image), 1)
    return rounded(weights(centre[1], image.shape[1]) @ rows)


def pooled(values, cell):
    rows, columns = values.shape[0] // cell, values.shape[1] // cell
    return values[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell, -1).mean(axis=(1, 3))


def looked_up(patch, table, cell):
    blue, green, red = np.broadcast_to(np.atleast_3d(patch), (*patch.shape[:2], 3)).astype(int).T
    rows = blue if len(table) == 256 else red // 8 + 32 * (green // 8) + 1024 * (blue // 8)
    return pooled(table[rows.T].astype(float), cell)


def grey_level(patch, cell):
    return pooled((np.atleast_3d(patch) * [0.114, 0.587, 0.2989]).sum(axis=2) / 255 - 0.5, cell)


def hog(patch, cell):
    planes = np.atleast_3d(patch)[..., ::-1].astype(float)
    rows, columns = planes.shape[0] // cell, planes.shape[1] // cell
    down, across = np.gradient(planes, axis=(0, 1))
    strongest = (down**2 + across**2).argmax(axis=2)[..., None]
    down, across = (np.take_along_axis(part, strongest, 2)[..., 0] for part in (down, across))
    # Straight up and straight down lie between two directions; both go to the later one.
    direction = rounded(np.degrees(np.arctan2(down, across)) % 360 / 20 + 1e-9) % 18
    votes = np.eye(18)[direction] * np.hypot(down, across)[..., None] / cell**2

    def spread(count):
        place = (np.arange(count * cell) + 0.5) / cell - 0.5
        shares = np.maximum(1 - np.abs(place - np.arange(count)[:, None]), 0)
        shares[[0, -1]] *= 8 / 7
        return shares

    votes = votes[: rows * cell, : columns * cell]
    directed = spread(columns) @ np.tensordot(spread(rows), votes, 1)
    undirected = directed[..., :9] + directed[..., 9:]
    energy = (undirected**2).sum(axis=2)
    groups = energy[1:, 1:] + energy[1:, :-1] + energy[:-1, 1:] + energy[:-1, :-1]
    padded = np.pad(1 / np.sqrt(groups + 1e-4 / (4 * cell**4)), 1, mode="edge")
    norms = np.stack([padded[1:, 1:], padded[:-1, 1:], padded[1:, :-1], padded[:-1, :-1]], axis=2)
    directed, undirected = (np.minimum(h[..., None] * norms[:, :, None], 0.2) for h in (directed, undirected))
    return np.dstack([directed.sum(axis=3) / 2, undirected.sum(axis=3) / 2, 0.2357 * directed.sum(axis=2)])


def label(n, sigma):
    return fft(np.exp(-np.add.outer(signed(n) ** 2, signed(n) ** 2) / (2 * sigma**2))).real


def top(weights, count):
    kept = np.zeros(weights.size)
    best = np.argsort(-weights, axis=None, kind="stable")[:count]
    kept[best] = weights.flat[best]
    return kept.reshape(weights.shape)


def keep(maps, axis, count, weight):
    """Keep the `count` strongest groups, each of which spans `axis`."""
    norms = np.sqrt((maps**2).sum(axis=axis, keepdims=True))
    return maps * top(np.maximum(0, 1 - weight / (maps.size * np.maximum(norms, 1e-30))), count)


def solve(sample, wanted, reference, inertia, penalties, select):
    cells = wanted.size
    sparse = multiplier = 0
    for penalty in penalties:
        q = sample * wanted[..., None] / cells + inertia * reference + penalty * sparse - multiplier
        q = q / (penalty + inertia)
        power = (np.abs(sample) ** 2).sum(axis=2, keepdims=True)
        along = (sample.conj() * q).sum(axis=2, keepdims=True)
        learned = q - sample * along / (power + cells * (penalty + inertia))
        sparse = fft(select(ifft(penalty * learned + multiplier)))
        multiplier = multiplier + penalty * (learned - sparse)
    return learned


def enlarged(spectrum, side):
    n = len(spectrum)
    out = np.zeros((side, side), complex)
    out[np.ix_(signed(n), signed(n))] = spectrum * side**2 / n**2
    return out


def peak(spectrum):
    """Return the height of a response's peak, and its displacement in sides, as (down, across)."""
    n, k = len(spectrum), signed(len(spectrum))
    grid = ifft(spectrum)
    start = 2 * np.pi * k[list(np.unravel_index(grid.argmax(), grid.shape))] / n
    angles, slopes = start, np.stack(np.meshgrid(k, k, indexing="ij"))
    for step in range(6):
        turned = spectrum * np.exp(1j * np.tensordot(angles, slopes, 1))
        if step < 5:
            gradient = -(slopes * turned).sum(axis=(1, 2)).imag
            hessian = -(slopes[:, None] * slopes * turned).sum(axis=(2, 3)).real
            angles = angles - np.linalg.solve(hessian, gradient)
    height = turned.sum().real / n**2
    if height < grid.max():
        height, angles = grid.max(), start
    return height, (angles / (2 * np.pi) + 0.5) % 1 - 0.5


def box_mask(side, size):
    mask = np.zeros((side, side))
    rows, columns = (slice(side // 2 - q // 2, side // 2 - q // 2 + q) for q in size)
    mask[rows, columns] = 1
    return mask


class LadcfBlock:
    rate = 0.95

    def __init__(self, table, side, base, scale):
        self.table, self.n = table, rounded(side / 4)
        self.side, self.learned = 4 * self.n, None
        self.wanted = label(self.n, math.sqrt(np.prod(base // 4)) / 16)
        self.window = np.outer(np.hanning(self.n), np.hanning(self.n))[..., None]
        self.penalty = np.where(box_mask(self.n, (1.3 * base / 4).astype(int)), 1e-3, 1e5)[..., None]

    def features(self, image, centre, scale):
        patch = patch_at(image, centre, self.side * scale, self.side, average=True)
        return np.dstack([hog(patch, 4), looked_up(patch, self.table, 4), grey_level(patch, 4)])

    def respond(self, maps):
        return (self.model.conj() * fft(maps * np.sqrt(self.window))).sum(axis=2)

    def learn(self, maps):
        sample, count = fft(maps * self.window), math.ceil(1.25 / 4.9**2 * self.n**2) - 1
        if self.learned is None:
            self.learned = solve(sample, self.wanted, 0, 0, (1, 0.1), lambda p: p / (self.penalty**2 + 1))
            self.model = self.learned
        else:
            self.learned = solve(
                sample, self.wanted, self.learned, 15, (1, 0.1), lambda p: keep(p, 2, count, 1)
            )
            self.model = self.rate * self.learned + (1 - self.rate) * self.model


class GfsDcfBlock:
    def __init__(self, extract, cell, side, base, scale):
        count = rounded(side / cell)
        self.extract, self.n = extract, count + 1 + count % 2
        self.side, self.model = cell * self.n, None
        self.wanted = label(self.n, math.sqrt(np.prod(np.floor(base))) / 16 / cell)
        hann = np.hanning(self.n + 2)[1:-1]
        self.window = np.outer(hann, hann)[..., None]
        mask = np.where(box_mask(rounded(scale * self.side), rounded(base * scale)), 1.2, 1e-3)
        self.mask = cv2.resize(mask, (self.n, self.n), interpolation=cv2.INTER_AREA)[..., None]

    def features(self, image, centre, scale):
        return self.extract(patch_at(image, centre, self.side * scale, self.side, average=False))

    def respond(self, maps):
        return (self.model.conj() * fft(maps * np.sqrt(self.window))).sum(axis=2)

    def select(self, maps):
        maps = keep(maps, 2, math.ceil(0.1 * self.n**2) - 1, 1)
        return keep(maps, (0, 1), math.ceil(0.9 * maps.shape[2] + 0.5) - 1, 10 / 2)

    def learn(self, maps):
        sample = fft(maps * self.window)
        if self.model is None:
            self.model = solve(sample, self.wanted, 0, 1e-3, (1, 1.5, 2.25), lambda p: p * self.mask)
        else:
            learned = solve(sample, self.wanted, self.model, 16, (1, 0.1), self.select)
            self.model = 0.6 * learned + 0.4 * self.model


def track(name, frames, box, table):
    """Yield the box in each frame after the first; `table` is the palette, for colours or grey levels."""
    search, scales, first_scaled = {"ladcf": (4.9, 5, 2), "gfsdcf": (3.8, 7, 10)}[name]
    size = np.array(box[:1:-1], float)
    centre = np.array(box[1::-1]) + (size - 1) / 2
    area = search**2 * size.prod()
    scale = math.sqrt(area / np.clip(area, 150**2, 200**2))
    base = size / scale
    geometry = search * math.sqrt(base.prod()), base, scale
    if name == "ladcf":
        blocks = [LadcfBlock(table, *geometry)]
    else:
        blocks = [
            GfsDcfBlock(lambda patch: looked_up(patch, table, 4), 4, *geometry),
            GfsDcfBlock(lambda patch: hog(patch, 6), 6, *geometry),
        ]
    for number, frame in enumerate(frames, 1):
        if number > 1:
            tried, peaks = scale * 1.01 ** (np.arange(scales) - scales // 2), []
            for each in tried:
                responses = (block.respond(block.features(frame, centre, each)) for block in blocks)
                peaks.append(peak(sum(enlarged(response, blocks[0].n) for response in responses)))
            best = int(np.argmax([height for height, _ in peaks]))
            centre = centre + peaks[best][1] * blocks[0].side * tried[best]
            scale = tried[best] if number >= first_scaled else scale
            yield (*(centre - (base * scale - 1) / 2)[::-1], *(base * scale)[::-1])
        for block in blocks:
            block.learn(block.features(frame, centre, scale))
