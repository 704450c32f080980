"""What a tracker answered on one pass, and its files in vot-toolkit's format."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_bytes, write_file
from rgbtfuse.evaluation.annotations import MAX_COLUMNS, read_regions

TRACKED, SKIPPED, START, FAILURE = -1, 0, 1, 2

_MAX_BINARY_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A region or a code for each frame, in the order in which the tracker saw them."""

    codes: np.ndarray
    """`TRACKED` where there is a region; elsewhere `SKIPPED`, `START` or `FAILURE`."""
    regions: np.ndarray
    seconds: np.ndarray
    """The time of each call to the tracker, or NaN. Other people's files need not have one for each frame."""

    @classmethod
    def blank(cls, length: int) -> Self:
        """Return a trajectory in which every frame is skipped."""
        return cls(np.full(length, SKIPPED), np.full((length, 4), np.nan), np.full(length, np.nan))

    def __len__(self) -> int:
        return len(self.codes)


def regions_text(regions: np.ndarray, codes: np.ndarray) -> str:
    """Return a line for each frame: its region, or its code if it has none."""
    lines = (
        ",".join(f"{x:.4f}" for x in row if x == x) or str(code)
        for row, code in zip(regions.tolist(), codes.tolist(), strict=True)
    )
    return "\n".join(lines) + "\n"


def time_path(path: Path) -> Path:
    """Return the file that holds the times of the trajectory at `path`."""
    return path.with_name(f"{path.stem}_time.value")


def write_trajectory(path: Path, trajectory: Trajectory) -> None:
    """Write a text trajectory, and its times beside it."""
    times = "".join(f"{time:.6g}\n" if time == time else "\n" for time in trajectory.seconds.tolist())
    write_file(time_path(path), times, overwrite=True)
    write_file(path, regions_text(trajectory.regions, trajectory.codes), overwrite=True)


def read_trajectory(path: Path, seconds: np.ndarray) -> Trajectory:
    """Read a text or binary trajectory whose calls took `seconds`."""
    regions = _read_binary(path) if path.suffix == ".bin" else read_regions(path)
    codes = np.where(np.isnan(regions[:, 1]), np.nan_to_num(regions[:, 0], nan=SKIPPED), TRACKED)
    if (unknown := np.isnan(regions[:, 1]) & ~np.isin(codes, (SKIPPED, START, FAILURE))).any():
        at = unknown.argmax()
        raise InputError(f"{path}: frame {at + 1} has {codes[at]:g}, which is neither a box nor 0, 1 or 2.")
    regions[codes != TRACKED] = np.nan
    return Trajectory(codes.astype(int), regions, seconds)


def _read_binary(path: Path) -> np.ndarray:
    from vot.region import Polygon, Rectangle, Special
    from vot.region.io import read_trajectory_binary

    content = io.BytesIO(read_bytes(path, _MAX_BINARY_BYTES))
    try:
        shapes = read_trajectory_binary(content)
    except (struct.error, OSError, ValueError, AssertionError):
        raise InputError(f"{path} is damaged, or is not a trajectory of vot-toolkit.") from None
    rows = []
    for shape in shapes:
        if isinstance(shape, Special):
            rows.append([shape.code])
        elif isinstance(shape, Rectangle):
            rows.append([shape.x, shape.y, shape.width, shape.height])
        elif isinstance(shape, Polygon) and 2 * shape.size <= MAX_COLUMNS:
            rows.append(np.ravel(shape.points()).tolist())
        else:
            raise InputError(f"{path} holds masks or points. Only boxes and polygons are scored.")
    regions = np.full((len(rows), max([4, *map(len, rows)])), np.nan)
    for region, row in zip(regions, rows, strict=True):
        region[: len(row)] = row
    return regions
