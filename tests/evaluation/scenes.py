"""Small data sets, and trackers whose answers are known."""

import os
import random
import time
from pathlib import Path

import cv2
import numpy as np

SIZE = 96, 64
FOLLOWER = "tests.evaluation.scenes:Follower"
LAYOUTS = {
    "VOT": ("color/{:08d}.png", "ir/{:08d}.png", ["groundtruth.txt"]),
    "RGBT234": ("visible/{:05d}v.png", "infrared/{:05d}i.png", ["infrared.txt", "visible.txt", "init.txt"]),
    "LasHeR": ("visible/v{:03d}.png", "infrared/i{:03d}.png", ["infrared.txt", "visible.txt", "init.txt"]),
    "RGBT210": ("visible/{:05d}v.png", "infrared/{:05d}i.png", ["init.txt"]),
    "GTOT": ("v/{:05d}v.png", "i/{:05d}i.png", ["groundTruth_i.txt", "groundTruth_v.txt"]),
    "VTUAV": ("rgb/{:06d}.png", "ir/{:06d}.png", ["ir.txt", "rgb.txt"]),
    "OTB": ("img/{:04d}.png", None, ["groundtruth_rect.txt"]),
}


def path_of(length, jumps=()):
    """A box that drifts, and on each of `jumps` leaps to the other side of the frame."""
    frames = np.arange(length)
    side = np.isin(frames, jumps).cumsum() % 2
    x, y = 12 + 50 * side + np.rint(5 * np.sin(frames / 6)), 24 + np.rint(8 * np.sin(frames / 9))
    return np.column_stack([x, y, np.full(length, 14), np.full(length, 12)])


def picture(box, level=0):
    image = np.full(SIZE[::-1], level, np.uint8)
    x, y, width, height = box.astype(int)
    image[y : y + height, x : x + width] = 200 + 50 * (np.indices((height, width)).sum(axis=0) // 3 % 2)
    return image


def write_boxes(path, boxes, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(f"{x:g}" for x in row) + "\n" for row in boxes))


def write_sequence(folder, boxes, layout="VOT", level=0):
    """Write frames whose background is `level`, and ground truth as the benchmark stores it."""
    *patterns, files = LAYOUTS[layout]
    for pattern in filter(None, patterns):
        (folder / pattern).parent.mkdir(parents=True, exist_ok=True)
        for number, box in enumerate(boxes, 0 if layout == "VTUAV" else 1):
            cv2.imwrite(str(folder / pattern.format(number)), picture(box, level))
    stored = {
        "GTOT": np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
        "VTUAV": boxes[::10],
        "OTB": boxes + np.array([1, 1, 0, 0]),
    }.get(layout, boxes)
    for name in files:
        write_boxes(folder / name, stored, " " if layout in ("GTOT", "VTUAV") else ",")
    return folder


class Follower:
    """Follows the bright square, a little off, and stays behind when it leaps."""

    def init(self, image, box):
        self.box = box

    def update(self, image):
        x, y, width, height = cv2.boundingRect((image[..., 0] > 150).astype(np.uint8))
        if abs(x - self.box[0]) < 20:
            self.box = x + 1.3, y + y % 3 * 0.7, width, height
        return self.box


class Jittery(Follower):
    stochastic = True

    def update(self, image):
        x, *rest = super().update(image)
        return x + random.random(), *rest


class Troubled(Follower):
    """On a background of 1 it raises, on 2 it dies, and on 3 it waits while the file $GATE exists."""

    def init(self, image, box):
        print("chatter")
        super().init(image, box)
        if image.min() == 1:
            raise RuntimeError("out of luck")
        if image.min() == 2:
            os._exit(9)
        if image.min() == 3 and (gate := Path(os.environ["GATE"])).exists():
            gate.with_name(f"waiting-{os.getpid()}").touch()
            while gate.exists():
                time.sleep(0.02)
