"""LADCF and GFS-DCF beside OpenCV's CSRT: time for a frame, on the same decoded frames of real sequences."""

import time
from collections.abc import Iterator

import cv2
import numpy as np

import rgbtfuse
from benchmarks.harness import DATA, Row, duration, median_seconds, speed_up
from benchmarks.otb_overlap import read_boxes
from rgbtfuse.evaluation.annotations import read_numbers
from rgbtfuse.tracking.registry import tracker_class

FRAMES = 40
SINGLE = ("OTB/DragonBaby", "OTB/Crossing", "PTB-TIR/airplane")
PAIRED = DATA / "RGBT234/aftertree"


def read_frames(folder, flags=cv2.IMREAD_COLOR):
    return [cv2.imread(str(path), flags) for path in sorted(folder.iterdir())[:FRAMES]]


def ours(name, input, pairs, box):
    tracker = rgbtfuse.create_tracker(name, input)

    def follow():
        tracker.init(*pairs[0], box)
        for pair in pairs[1:]:
            tracker.update(*pair)

    return follow


def csrt(pairs, box):
    """OpenCV's own object on the visible frames, so that it pays for neither the adapter nor fusion."""

    def follow():
        tracker = cv2.TrackerCSRT.create()
        tracker.init(pairs[0][0], [round(number) for number in box])
        for visible, _ in pairs[1:]:
            tracker.update(visible)

    return follow


def beside_csrt(case, input, pairs, box, targets) -> Iterator[Row]:
    calls = [ours(name, input, pairs, box) for name in targets]
    *times, peer = median_seconds(*calls, csrt(pairs, box), rounds=3)
    for (name, target), taken in zip(targets.items(), times, strict=True):
        yield speed_up(f"{name}, {case}", taken / len(pairs), "CSRT", peer / len(pairs), target)


def run() -> Iterator[Row]:
    if needs := tracker_class("csrt").missing():
        yield Row("CSRT, the peer, cannot run", needs)
        return
    for sequence in SINGLE:
        pairs = [(frame, None) for frame in read_frames(DATA / sequence / "img")]
        box = read_boxes(DATA / sequence / "groundtruth_rect.txt")[0]
        yield from beside_csrt(sequence, "visible", pairs, box, {"ladcf": 2.5, "gfsdcf": 2})

    frames = read_frames(PAIRED / "visible"), read_frames(PAIRED / "infrared", cv2.IMREAD_GRAYSCALE)
    for size in ((640, 480), (1920, 1080)):
        pairs = [tuple(cv2.resize(frame, size) for frame in pair) for pair in zip(*frames, strict=True)]
        stretch = np.divide(size, frames[0][0].shape[1::-1])
        box = read_numbers(PAIRED / "infrared.txt").ravel()[:4] * np.tile(stretch, 2)
        case = f"fusion included, {PAIRED.name} at {size[0]} x {size[1]}"
        yield from beside_csrt(case, "fused", pairs, box, {"ladcf": 2, "gfsdcf": None})

    for name in ("ladcf-deep", "gfsdcf-deep"):
        if not tracker_class(name).missing():
            tracker = rgbtfuse.create_tracker(name)
            tracker.init(*pairs[0], box)
            start = time.perf_counter()
            for pair in pairs[1:4]:
                tracker.update(*pair)
            yield Row(f"{name}, {case}", duration((time.perf_counter() - start) / 3))
