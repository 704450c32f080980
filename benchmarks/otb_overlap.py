"""Mean overlap on the OTB sequences, beside that of the boxes that the trackers' authors published.

Usage: python -m benchmarks.otb_overlap TRACKER... [SETTING=VALUE...]
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import rgbtfuse
from benchmarks.harness import DATA
from rgbtfuse.evaluation.annotations import read_numbers
from rgbtfuse.evaluation.regions import overlaps

SEQUENCES = ("Crossing", "DragonBaby")
AUTHORS = {"ladcf": "ladcf_hc", "ladcf-deep": "ladcf_deep", "gfsdcf-deep": "gfsdcf_deep"}


def read_boxes(path: Path) -> np.ndarray:
    return read_numbers(path).reshape(-1, 4) - [1, 1, 0, 0]


def mean_overlaps(name: str, folder: Path, **settings: str) -> tuple[float, float | None]:
    """Return the mean overlap of one pass without restarts, and the authors', if they published boxes."""
    truth = read_boxes(folder / "groundtruth_rect.txt")
    frames = (cv2.imread(str(path)) for path in sorted((folder / "img").iterdir()))
    tracker = rgbtfuse.create_tracker(name, "visible", **settings)
    tracker.init(next(frames), None, truth[0])
    ours = overlaps(
        np.array([truth[0], *(tracker.update(frame, None).box for frame in frames)]), truth
    ).mean()
    if name not in AUTHORS:
        return ours, None
    return ours, overlaps(read_boxes(folder / f"authors_{AUTHORS[name]}.txt"), truth).mean()


def main() -> None:
    settings = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
    for name in (word for word in sys.argv[1:] if "=" not in word):
        for sequence in SEQUENCES:
            ours, authors = mean_overlaps(name, DATA / "OTB" / sequence, **settings)
            print(f"{name} {sequence}: {ours:.3f}", f"(authors {authors:.3f})" if authors else "", flush=True)


if __name__ == "__main__":
    main()
