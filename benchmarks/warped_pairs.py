"""Real pairs put out of register by known transforms. `python -m benchmarks.warped_pairs` scores `align`."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import rgbtfuse
from benchmarks.harness import DATA
from rgbtfuse.cli.output import print_table
from rgbtfuse.media.images import read_image
from rgbtfuse.media.names import list_images
from rgbtfuse.stream.alignment_edges import apply, corners

PARTS = ("develop", "confirm")
REPEATS = 5


def registered_pairs(part: str) -> list[tuple[Path, Path]]:
    """Return every other visible and thermal pair. The alignment was tuned on ``develop`` alone."""
    files = [path for folder in ("colour", "tno21") for path in list_images(DATA / folder)]
    visible = [path for path in files if "vis" in path.name.lower()]
    pairs = zip(visible, [path for path in files if path not in visible], strict=True)
    return list(pairs)[PARTS.index(part) :: 2]


def unregister(thermal: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a thermal frame as another camera would see it, and the matrix that takes it back.

    The camera has half the resolution, 60 to 100 % of the field of view, up to 5 degrees of roll and up to
    15 % of shift each way. What it would see beyond the frame is black, or repeats the edge.
    """
    size = np.array(thermal.shape[1::-1])
    small = size // 2
    scale = 2 * random.uniform(0.6, 1)
    affine = cv2.getRotationMatrix2D(tuple(small / 2), random.uniform(-5, 5), scale)
    affine[:, 2] += size * (0.5 + random.uniform(-0.15, 0.15, 2)) - small / 2
    border = int(random.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE]))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(thermal, affine, small, flags=flags, borderMode=border), np.vstack(
        [affine, [0, 0, 1]]
    )


def errors(found: np.ndarray | None, true: np.ndarray, thermal_shape: tuple[int, ...]) -> tuple[float, float]:
    """Return two transforms' mean distance in visible pixels: over the frame, and at its corners."""
    if found is None:
        return np.nan, np.nan
    frame = corners(thermal_shape)
    grid = (np.mgrid[:16, :16].reshape(2, -1).T + 0.5) / 16 * frame[2]
    over_frame, at_corners = (
        float(np.linalg.norm(apply(found, points) - apply(true, points), axis=1).mean())
        for points in (grid, frame)
    )
    return over_frame, at_corners


def attempt(visible: np.ndarray, thermal: np.ndarray) -> np.ndarray | None:
    """Return the matrix that `align` finds, or None if it refuses."""
    try:
        return rgbtfuse.align(visible, thermal).matrix
    except rgbtfuse.InputError:
        return None


def trials(
    part: str, repeats: int, seed: int = 0
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield a name, a visible frame, a warped thermal frame and the true matrix."""
    for number, (visible, thermal) in enumerate(registered_pairs(part)):
        for repeat in range(repeats):
            random = np.random.default_rng([seed, PARTS.index(part), number, repeat])
            yield visible.stem, read_image(visible), *unregister(read_image(thermal), random)


def score(part: str) -> dict[str, str]:
    """Align every trial of a part, and as many pairs of unrelated frames."""
    cases = list(trials(part, REPEATS))
    found = [attempt(visible, thermal) for _, visible, thermal, _ in cases]
    missed = np.array(
        [
            errors(matrix, true, thermal.shape)
            for matrix, (*_, thermal, true) in zip(found, cases, strict=True)
        ]
    )
    # The published registration is itself imperfect: this is what the edges say before any warp.
    stills = [[read_image(path) for path in pair] for pair in registered_pairs(part)]
    unwarped = np.array([errors(attempt(*pair), np.eye(3), pair[1].shape) for pair in stills])
    others = [(cases[index][1], cases[index - REPEATS * (1 + index % 7)][2]) for index in range(len(cases))]
    return {
        "Trials": str(len(cases)),
        "Within 5 pixels, over the frame": f"{np.mean(missed[:, 0] <= 5):.0%}",
        "Within 5 pixels, at the corners": f"{np.mean(missed[:, 1] <= 5):.0%}",
        "Within 10 pixels, at the corners": f"{np.mean(missed[:, 1] <= 10):.0%}",
        "Refused": f"{np.mean(np.isnan(missed[:, 0])):.0%}",
        "Median error, frame and corners": "{:.1f}, {:.1f}".format(*np.nanmedian(missed, axis=0)),
        "Worst error, frame and corners": "{:.1f}, {:.1f}".format(*np.nanmax(missed, axis=0)),
        "Median with no warp, frame and corners": "{:.1f}, {:.1f}".format(*np.nanmedian(unwarped, axis=0)),
        "Unrelated pairs accepted": f"{sum(attempt(*pair) is not None for pair in others)} of {len(others)}",
    }


if __name__ == "__main__":
    scores = [score(part) for part in PARTS]
    print_table(["", *PARTS], [[name, *(column[name] for column in scores)] for name in scores[0]])
