"""A small moving target, for the tests of the adapters."""

import cv2
import numpy as np

BOX = (40.0, 30.0, 24.0, 32.0)
STEP = (3, 2)
ODD_BOXES = [
    (50, 50, 1, 1),
    (50, 50, 4, 4),
    (0.5, 0.5, 1e-9, 1e-9),
    (159, 119, 5, 5),
    (0, 60, 160, 1),
    (80, 0, 1, 120),
    (-10, -10, 30, 30),
    (0, 0, 160, 120),
    (-1e9, -1e9, 3e9, 3e9),
]


def moving_target(count, size=(160, 120)):
    """Yield a visible frame, a thermal frame and the true box, `count` times."""
    random = np.random.default_rng(5)
    scene = cv2.GaussianBlur(random.integers(0, 120, (*size[::-1], 3), np.uint8), (0, 0), 1.5)
    width, height = int(BOX[2]), int(BOX[3])
    target = cv2.resize(random.integers(130, 256, (8, 6, 3), np.uint8), (width, height))
    for index in range(count):
        x, y = int(BOX[0]) + STEP[0] * index, int(BOX[1]) + STEP[1] * index
        visible, thermal = scene.copy(), scene[::-1, :, 0].copy()
        visible[y : y + height, x : x + width] = target
        thermal[y : y + height, x : x + width] = target[..., 1]
        yield visible, thermal, (x, y, width, height)


def follow(tracker, count=6, size=(160, 120)):
    """Run a tracker on the moving target; return its results and the true boxes."""
    first, *rest = moving_target(count, size)
    tracker.init(*first)
    return [tracker.update(visible, thermal) for visible, thermal, _ in rest], [box for *_, box in rest]
