"""What a tracker is given and what it returns. Boxes are ``(x, y, width, height)``, 0-based."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import cv2
import numpy as np

from rgbtfuse.core.settings import Settings

Box = tuple[float, float, float, float]


class TrackResult(NamedTuple):
    """Where the target is in one frame."""

    box: Box
    confidence: float = 1.0
    """From 0 to 1."""
    lost: bool = False
    """Whether `box` is only a guess."""


class View(NamedTuple):
    """A frame whose pixels are made only where they are asked for."""

    shape: tuple[int, int]
    """Height and width."""
    window: Callable[[int, int, int, int], np.ndarray]
    """Takes ``x0, y0, x1, y1`` inside the frame; returns uint8 grey or BGR pixels, not to be written to."""

    @classmethod
    def of(cls, image: np.ndarray) -> Self:
        """Return the view of a uint8 image."""
        return cls((image.shape[0], image.shape[1]), lambda x0, y0, x1, y1: image[y0:y1, x0:x1])

    def whole_bgr(self) -> np.ndarray:
        """Return a new BGR image of the whole frame, as most outside trackers expect it."""
        image = self.window(0, 0, self.shape[1], self.shape[0])
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()


class BaseTracker:
    """What the two kinds of tracker share.

    ``init`` forgets everything, and gets a box that lies inside the frame with sides of at least a pixel.
    Frames keep their size and channels until the next ``init``.
    """

    settings_model: ClassVar[type[Settings]] = Settings

    stochastic = False
    """Whether two runs on the same frames can differ."""

    def __init__(self, settings: Any = None) -> None:
        """Keep `settings`, an instance of `settings_model`, or its defaults."""
        self.settings: Any = self.settings_model() if settings is None else settings

    @classmethod
    def missing(cls) -> str | None:
        """Return a sentence on what must be installed before the tracker can run, if anything."""
        return None

    def close(self) -> None:
        """Release what the tracker holds outside this process."""


class WindowTracker(BaseTracker, ABC):
    """Follows a target in one image, without knowing whether that is visible, thermal or fused."""

    @abstractmethod
    def init(self, view: View, box: Box) -> None:
        """Start on the target in `box`."""

    @abstractmethod
    def update(self, view: View) -> TrackResult:
        """Find the target in the next frame."""


class PairTracker(BaseTracker, ABC):
    """Follows a target in both frames of an aligned uint8 pair, each grey or BGR."""

    @abstractmethod
    def init(self, visible: np.ndarray, thermal: np.ndarray, box: Box) -> None:
        """Start on the target in `box`."""

    @abstractmethod
    def update(self, visible: np.ndarray, thermal: np.ndarray) -> TrackResult:
        """Find the target in the next pair."""
