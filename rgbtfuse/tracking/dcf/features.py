"""Hand-crafted features of a patch: gradients, colours and grey level."""

import functools
import io
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_bytes
from rgbtfuse.core.kernels import kernel
from rgbtfuse.core.lanes import WIDTH, empty, floor, load, load_bytes, splat, store, store_whole
from rgbtfuse.tracking.dcf.hog import HOG_CHANNELS, hog

_COLOUR_BINS = 32**3
_MAX_TABLE_BYTES = 16 << 20
_PROTOTYPES_RGB = (
    *((0, 0, 0), (0, 0, 255), (139, 69, 19), (128, 128, 128), (0, 160, 0), (255, 140, 0)),
    *((255, 160, 200), (128, 0, 160), (255, 0, 0), (255, 255, 255), (255, 255, 0)),
)


@dataclass(frozen=True)
class Palette:
    """A feature that is looked up for each pixel, by its grey level or its 15-bit colour."""

    table: np.ndarray
    """``(256 or 32768, WIDTH)``; a colour's row is ``R // 8 + 32 * (G // 8) + 1024 * (B // 8)``."""
    channels: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Palette":
        """Pad a table's rows to whole vectors."""
        table = empty(len(values), WIDTH)
        table[:] = np.pad(values, ((0, 0), (0, WIDTH - values.shape[1])))
        return cls(table, values.shape[1])


@dataclass(frozen=True)
class Features:
    """A choice of features on one grid of cells. Call it on a patch for its maps."""

    cell: int
    gradients: bool = False
    palette: Palette | None = None
    grey_level: bool = False
    """Whether the mean grey level follows the palette's channels."""

    @property
    def channels(self) -> int:
        """The number of channels, spare lanes aside."""
        return (
            HOG_CHANNELS * self.gradients + (self.palette.channels if self.palette else 0) + self.grey_level
        )

    def __call__(self, patch: np.ndarray) -> np.ndarray:
        _, height, width = patch.shape
        groups = 2 * self.gradients + (self.palette is not None)
        maps, padded = empty(groups, height // self.cell, width // self.cell, WIDTH), _pad(patch)
        if self.gradients:
            hog(padded, height, width, self.cell, maps)
        if self.palette:
            grey_lane = self.palette.channels if self.grey_level else -1
            entries, greys = np.empty((self.cell, padded.shape[2]), np.uint32), empty(padded.shape[2])
            _pool(padded, self.palette.table, grey_lane, entries, greys, maps[-1])
        return maps


def _pad(patch: np.ndarray) -> np.ndarray:
    """Repeat a patch's border once, and leave a vector's room after each row."""
    planes, height, width = patch.shape
    padded = np.empty((planes, height + 2, width + 2 + WIDTH), np.uint8)
    padded[:, 1:-1, 1 : width + 1] = patch
    padded[:, 1:-1, 0], padded[:, 1:-1, width + 1] = patch[..., 0], patch[..., -1]
    padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
    return padded


@functools.cache
def intensity_channels() -> Palette:
    """Return six quadratic B-splines of the grey level, in the five coordinates that their sum leaves."""
    distance = np.abs(np.linspace(0, 4, 256)[:, None] - (np.arange(6) - 0.5))
    splines = np.where(distance < 0.5, 0.75 - distance**2, 0.5 * np.maximum(1.5 - distance, 0) ** 2)
    helmert = np.tri(5, 6) - np.eye(5, 6, 1) * np.arange(1, 6)[:, None]
    return Palette.of(splines @ (helmert / np.linalg.norm(helmert, axis=1, keepdims=True)).T)


@functools.cache
def soft_colour_bins() -> Palette:
    """Return each colour's soft membership of eleven prototypes, by distance in CIELAB."""
    centres = np.indices((32, 32, 32)).reshape(3, -1)[::-1].T * 8 + 3.5
    rgb = np.concatenate([centres, _PROTOTYPES_RGB]).astype(np.float32) / 255
    lab = cv2.cvtColor(rgb[None], cv2.COLOR_RGB2Lab)[0]
    colours, prototypes = lab[:_COLOUR_BINS], lab[_COLOUR_BINS:]
    nearness = np.exp(-((colours[:, None] - prototypes) ** 2).sum(axis=2) / (2 * 20**2))
    return Palette.of(nearness / nearness.sum(axis=1, keepdims=True) - 1 / len(prototypes))


def read_colour_names(path: Path) -> Palette:
    """Read a Colour Names table from a ``.npy`` or ``.mat`` file.

    It has 10 centred columns, or the 11 probabilities, which are centred here.
    """
    content = io.BytesIO(read_bytes(path, _MAX_TABLE_BYTES))
    remedy = (
        f"A Colour Names table is a .npy or .mat file with {_COLOUR_BINS} x 10 or 11 numbers from -1 to 1."
    )
    shapes = [(_COLOUR_BINS, 10), (_COLOUR_BINS, 11)]
    try:
        if path.suffix.lower() == ".mat":
            from scipy.io import loadmat, whosmat

            name = next(name for name, shape, _ in whosmat(content) if shape in shapes)
            table = loadmat(content, variable_names=[name])[name].astype(np.float32)
        else:
            table = np.load(content, allow_pickle=False).astype(np.float32)
    except Exception:  # the readers raise many kinds of error on a damaged file
        raise InputError(f"{path} holds no readable table. {remedy}") from None
    if table.shape not in shapes or not (np.abs(table) <= 1.001).all():
        raise InputError(f"{path} holds a table of the wrong shape or range. {remedy}")
    return Palette.of(table - table.mean(axis=1, keepdims=True) if table.shape[1] == 11 else table)


@kernel
def _pool(
    padded: np.ndarray,
    table: np.ndarray,
    grey_lane: int,
    entries: np.ndarray,
    greys: np.ndarray,
    out: np.ndarray,
) -> None:
    """Average the table's rows over each cell into `out`, and the grey level into `grey_lane` unless -1."""
    (planes, height, pitch), (rows, columns, _), cell = padded.shape, out.shape, len(entries)
    plane = height * pitch if planes == 3 else 0
    for row in range(rows):
        for x in range(0, columns * cell, WIDTH):
            levels = splat(0)
            for dy in range(cell):
                at = (row * cell + dy + 1) * pitch + x + 1
                blue, green = load_bytes(padded, at), load_bytes(padded, at + plane)
                red = load_bytes(padded, at + 2 * plane)
                colour = floor(red / 8) + 32 * floor(green / 8) + 1024 * floor(blue / 8)
                store_whole(entries, dy * pitch + x, (blue if len(table) == 256 else colour) * WIDTH)
                levels += 0.2989 * red + 0.587 * green + 0.114 * blue
            store(greys, x, levels)
        for column in range(columns):
            summed, level = splat(0), np.float32(0)
            for dx in range(cell):
                pixel = np.uintp(column * cell + dx)
                down = splat(0)
                for dy in range(cell):
                    down += load(table, entries[dy, pixel])
                summed, level = summed + down, level + greys[pixel]
            store(out, (row * columns + column) * WIDTH, summed * (1 / (cell * cell)))
            if grey_lane >= 0:
                out[row, column, grey_lane] = level * (1 / (255 * cell * cell)) - 0.5
