"""IDLE: integrated dictionary-learning, entropy-based fusion."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.fusion.methods import Method
from rgbtfuse.fusion.sparse.blocks import fuse_blocks
from rgbtfuse.fusion.sparse.learning import (
    DictionarySettings,
    cosine_atoms,
    high_frequencies,
    learn_atoms,
    load_atoms,
)
from rgbtfuse.fusion.sparse.pursuit import Dictionary

_LEAST_ENERGY = np.float32(1e-10)  # where every source is flat, they weigh alike
_LEAST_STREAM_SPAN = 1 / 8  # a stream must not keep a dictionary of the noise behind a lens cap


class IdleSettings(DictionarySettings):
    """The settings of IDLE."""

    low_weights: Literal["local", "image"] = Field(
        "local", description="IDLE: weigh low frequencies around each pixel, or once for each image."
    )
    weight_window: int = Field(9, ge=3, le=255, description="IDLE: side of the window of local weights; odd.")
    dictionary: str | None = Field(
        None,
        description="IDLE: a file from `rgbtfuse train --method idle`. By default it learns from the input.",
    )


class Idle(Method):
    """Fuses high frequencies by their sparse codes, and low frequencies by the high ones' energy.

    A stream learns its dictionary once, from the first frames with enough detail.
    """

    settings_model = IdleSettings

    def __init__(self, settings: IdleSettings, *, stream: bool) -> None:
        self._stream = stream
        self._saved = None
        if settings.dictionary is not None:
            self._saved = Dictionary(load_atoms(Path(settings.dictionary)))
            size = math.isqrt(self._saved.atoms.shape[1])
            settings = settings.model_copy(update={"block_size": size, "atoms": len(self._saved.atoms)})
        if settings.block_step > settings.block_size:
            raise InputError(
                f"The setting block_step cannot be {settings.block_step}. "
                f"It must be at most the block size, {settings.block_size}."
            )
        if settings.weight_window % 2 == 0:
            raise InputError(f"The setting weight_window cannot be {settings.weight_window}. It must be odd.")
        self.settings = settings
        self.reset()

    def reset(self) -> None:
        self._kept = self._saved

    def __call__(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        settings = self.settings
        highs, span = high_frequencies(planes, settings.sigma)
        dictionary = self._kept or self._learn(highs, span)
        fused = span * fuse_blocks(highs, dictionary, settings.block_step, settings.coding_tolerance)
        weights = [self._weight(span * high) for high in highs]
        total = sum(weights)
        for plane, high, weight in zip(planes, highs, weights, strict=True):
            fused += weight / total * (plane - span * high)
        return fused

    def _learn(self, highs: Sequence[np.ndarray], span: np.float32) -> Dictionary:
        too_dark = self._stream and span < _LEAST_STREAM_SPAN
        if too_dark or (atoms := learn_atoms(highs, self.settings)) is None:
            return Dictionary(cosine_atoms(self.settings.block_size))
        dictionary = Dictionary(atoms)
        self._kept = dictionary if self._stream else None
        return dictionary

    def _weight(self, high: np.ndarray) -> np.ndarray:
        """Return the l2 norm of the high frequencies, up to a factor that all sources share."""
        if self.settings.low_weights == "local":
            energy = cv2.sqrBoxFilter(high, cv2.CV_32F, (self.settings.weight_window,) * 2)
        else:
            energy = np.square(high).mean()
        return np.sqrt(np.maximum(energy, _LEAST_ENERGY))


METHOD = Idle
