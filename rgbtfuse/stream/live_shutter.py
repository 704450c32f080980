"""Telling a thermal camera whose shutter is closed from one that looks at a still scene."""

import math
import statistics
from collections import deque

import cv2
import numpy as np

from rgbtfuse.core.pixels import white

LONGEST_SHUTTER = 3.0
"""Seconds after which a repeated 8-bit picture is taken for a still scene."""

_LIVELY_SPAN = 0.6  # three new pictures within this are no key frames
_CODEC_SHARE = 0.04  # of the usual change between frames
_CODEC_LEVELS = 8
_MOTION = 6 / 255  # change in the mean of a block, well above sensor and codec noise


class ShutterWatch:
    """Follows the frames of a thermal camera.

    Sensor noise changes every raw frame, so a raw repeat is a freeze. A codec blurs the difference: it
    keeps touching up a frozen picture, and repeats a still scene. So an 8-bit frame is a repeat if it changed
    far less than is usual, and a freeze only if the camera was lively a moment ago and the visible scene
    has moved on.

    Attributes
    ----------
    scene : ndarray or None
        The newest visible image, which the caller keeps up to date.
    is_new, is_closed : bool
        Whether the last frame was a new picture, and whether it was a freeze.
    """

    def __init__(self) -> None:
        self.scene: np.ndarray | None = None
        self.is_new = self.is_closed = False
        self._previous: np.ndarray | None = None
        self._scene_then: np.ndarray | None = None
        self._changes: deque[float] = deque(maxlen=15)
        self._new_at: deque[float] = deque(maxlen=3)
        self._lively_at = -math.inf

    def see(self, image: np.ndarray, taken: float) -> None:
        """Judge the next thermal frame."""
        self.is_new, self._previous = self._differs(image), image
        if self.is_new:
            self._new_at.append(taken)
            if len(self._new_at) == 3 and taken - self._new_at[0] < _LIVELY_SPAN:
                self._lively_at = taken
            self._scene_then, self.is_closed = self.scene, False
        elif image.dtype != np.uint8:
            self.is_closed = len(self._new_at) > 1  # a source that never changed is a test card
        else:
            self.is_closed = taken - self._lively_at < LONGEST_SHUTTER and (self.is_closed or self._moved())

    def _differs(self, image: np.ndarray) -> bool:
        if self._previous is None or self._previous.shape != image.shape:
            return True
        if image.dtype != np.uint8:
            return not np.array_equal(image, self._previous)
        change = cv2.norm(image, self._previous, cv2.NORM_L1)
        slight = change <= _CODEC_SHARE * statistics.median(self._changes or [0.0])
        if slight and cv2.norm(image, self._previous, cv2.NORM_INF) <= _CODEC_LEVELS:
            return False
        self._changes.append(change)
        return True

    def _moved(self) -> bool:
        if self.scene is None or self._scene_then is None:
            return False
        return bool(np.abs(_blocks(self.scene) - _blocks(self._scene_then)).max() > _MOTION)


def _blocks(image: np.ndarray) -> np.ndarray:
    means = cv2.resize(image if image.ndim == 2 else image[..., 1], (20, 15), interpolation=cv2.INTER_AREA)
    return means / white(image.dtype)
