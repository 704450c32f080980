"""How a camera moves between frames, by phase correlation of thumbnails."""

from typing import NamedTuple

import cv2
import numpy as np

from rgbtfuse.tracking.duet.peaks import highest, refine

THUMBNAIL = 128, 96
LEAST_COHERENCE = 0.12
"""Unrelated thumbnails reach about half of this."""

_WINDOW = np.sqrt(cv2.createHanningWindow(THUMBNAIL, cv2.CV_32F))
# The finest detail of a thumbnail is mostly aliasing and noise.
_PASSBAND = np.outer(*(np.exp(-0.5 * (np.fft.fftfreq(side) / 0.2) ** 2) for side in THUMBNAIL[::-1]))
_PASSBAND = (_PASSBAND / _PASSBAND.sum()).astype(np.float32)


class Shift(NamedTuple):
    """How far the scene moved in the picture."""

    coherence: float
    """The share of the picture's detail that moved so, up to 1."""
    pixels: np.ndarray


class Camera:
    """Watches one camera's frames for movement, and for a picture that is frozen or blank."""

    def __init__(self, frame: np.ndarray) -> None:
        self._thumbnail = _thumbnail(frame)
        self._phases = _phases(self._thumbnail)
        self.frozen = False

    def watch(self, frame: np.ndarray) -> Shift | None:
        """Return the shift since the frame before, if it can be told."""
        before, self._thumbnail = self._thumbnail, _thumbnail(frame)
        was_frozen, self.frozen = self.frozen, np.array_equal(before, self._thumbnail)
        if self.frozen:
            return None
        earlier, self._phases = self._phases, _phases(self._thumbnail)
        if was_frozen:  # the shift would span several frames
            return None
        product = (self._phases * earlier.conj() * _PASSBAND)[..., None].view(np.float32)
        agreement = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT)
        peak = highest(agreement)
        if agreement[peak] < LEAST_COHERENCE:
            return None
        sides = (refine(agreement, *peak) / THUMBNAIL + 0.5) % 1 - 0.5
        return Shift(float(agreement[peak]), sides * frame.shape[1::-1])


def _thumbnail(frame: np.ndarray) -> np.ndarray:
    """Average a fixed number of samples, so that a larger frame costs no more."""
    samples = cv2.resize(frame, (2 * THUMBNAIL[0], 2 * THUMBNAIL[1]), interpolation=cv2.INTER_LINEAR)
    grey = cv2.cvtColor(samples, cv2.COLOR_BGR2GRAY) if samples.ndim == 3 else samples
    return cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA)


def _phases(thumbnail: np.ndarray) -> np.ndarray:
    centred = thumbnail - np.float32(cv2.mean(thumbnail)[0])
    spectrum = cv2.dft(centred * _WINDOW, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)[..., 0]
    return spectrum * (1 / (np.abs(spectrum) + 1e-3))
