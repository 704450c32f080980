"""A small scene, and ways to wait that a slow machine does not upset."""

import itertools
import time
from contextlib import contextmanager

import av
import cv2
import numpy as np

from rgbtfuse.live.running import run_in_background
from rgbtfuse.tracking.contract import TrackResult, WindowTracker

FRAMES = 30
PATIENCE = 300  # long enough to compile kernels on a busy machine
BOX = (40, 48, 24, 24)

_random = np.random.default_rng(0)
_GROUND = cv2.resize(_random.integers(40, 140, (15, 20, 3), np.uint8), (160, 120))
_TARGET = cv2.resize(_random.integers(150, 256, (6, 6, 3), np.uint8), (24, 24), interpolation=0)


def scene(index):
    """Return a visible and a thermal frame in which the target has moved ``index // 3`` pixels right."""
    visible, thermal = _GROUND.copy(), np.full((120, 160), 50 + index % 2 * 4, np.uint8)
    place = np.s_[48:72, 40 + index // 3 : 64 + index // 3]
    visible[place], thermal[place] = _TARGET, 230
    return visible, thermal


def cameras():
    """Return two endless sources of a target that stands still."""

    def camera(channel):
        for index in itertools.count():
            yield scene(index % 2)[channel]
            time.sleep(1 / 20)

    return camera(0), camera(1)


class Loser(WindowTracker):
    """Loses every target."""

    def init(self, view, box):
        self._box = box

    def update(self, view):
        return TrackResult(self._box, 0.0, True)


def until(condition):
    """Wait for `condition` to give something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def running(pipeline):
    outcome = run_in_background(pipeline)
    try:
        until(lambda: pipeline.latest or outcome.done())
        if outcome.done():
            outcome.result()
        yield pipeline
    finally:
        pipeline.stop()
    outcome.result(PATIENCE)


def decoded(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]
