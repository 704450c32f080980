"""OpenCV's trackers, kept from the boxes and frames on which they hang or crash."""

import ctypes
import importlib.metadata
import os
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError, install_hint
from rgbtfuse.core.settings import Settings
from rgbtfuse.tracking.contract import Box, TrackResult, View, WindowTracker

_SMALLEST_SIDE = 8  # MIL never returns from a box of 4 x 4
_FRAME_MARGIN = 4  # MIL needs room for samples around the box


class _OpenCvTracker(WindowTracker):
    opencv_class: ClassVar[str]

    @classmethod
    def missing(cls) -> str | None:
        if hasattr(cv2, cls.opencv_class):
            return None
        for wheel in ("opencv-contrib-python", "opencv-contrib-python-headless"):
            if any(importlib.metadata.distributions(name=wheel)):
                return (
                    f"Another OpenCV wheel has overwritten {wheel}. "
                    f"Repair it with: pip install --force-reinstall --no-deps {wheel}"
                )
        return f"It needs the 'contrib' extra. {install_hint('contrib')}"

    def _create(self) -> Any:
        return getattr(cv2, self.opencv_class).create()

    def init(self, view: View, box: Box) -> None:
        height, width = view.shape
        if min(height, width) < (smallest := _SMALLEST_SIDE + 2 * _FRAME_MARGIN):
            raise InputError(
                f"OpenCV's trackers need frames of at least {smallest} x {smallest}, not {width} x {height}."
            )
        (x, w), (y, h) = _safe_span(box[0], box[2], width), _safe_span(box[1], box[3], height)
        self._tracker, self._box = self._create(), box
        try:
            self._tracker.init(view.whole_bgr(), (x, y, w, h))
        except cv2.error as error:
            raise InputError(
                f"OpenCV's {self.opencv_class} cannot start on the box {x},{y},{w},{h}. "
                "Give a squarer box, or choose another tracker."
            ) from error

    def update(self, view: View) -> TrackResult:
        try:
            found, box = self._tracker.update(view.whole_bgr())
        except cv2.error:  # raised once the box has left the frame or shrunk to nothing
            found = False
        if not found:
            return TrackResult(self._box, 0.0, lost=True)
        self._box = box
        return TrackResult(box, self._confidence())

    def _confidence(self) -> float:
        return 1.0


def _safe_span(start: float, length: float, limit: int) -> tuple[int, int]:
    side = min(max(round(length), _SMALLEST_SIDE), limit - 2 * _FRAME_MARGIN)
    return min(max(round(start + (length - side) / 2), 0), limit - side), side


class Csrt(_OpenCvTracker):
    """OpenCV's correlation filter with channel and spatial reliability."""

    opencv_class = "TrackerCSRT"


class Kcf(_OpenCvTracker):
    """OpenCV's kernelised correlation filter."""

    opencv_class = "TrackerKCF"


class Mil(_OpenCvTracker):
    """OpenCV's multiple-instance learning tracker."""

    opencv_class = "TrackerMIL"

    def _create(self) -> Any:
        # It draws its features from the C library's generator, and copies OpenCV's for its samples.
        ctypes.CDLL("ucrtbase" if os.name == "nt" else None).srand(1)
        cv2.setRNGSeed(1)
        return super()._create()


class _NetworkTracker(_OpenCvTracker):
    """A tracker that reads ONNX files, which the OpenCV wheels lack."""

    model_files: ClassVar[dict[str, str]]
    """OpenCV's name for each setting."""

    def __init__(self, settings: Any = None) -> None:
        super().__init__(settings)
        parameters = getattr(cv2, f"{self.opencv_class}_Params")()
        files = self.settings.model_dump()
        for setting, file in files.items():
            if file is None or not Path(file).is_file():
                problem = "is not given" if file is None else f"is {file}, which is not a file"
                meaning = self.settings_model.model_fields[setting].description
                raise InputError(f"The setting {setting} {problem}. {meaning}")
            setattr(parameters, self.model_files[setting], file)
        try:
            self._network = getattr(cv2, self.opencv_class).create(parameters)
            # Another network loads too, and would then seem to lose the target in every frame.
            trial = np.zeros((64, 64, 3), np.uint8)
            self._network.init(trial, (24, 24, 16, 16))
            self._network.update(trial)
        except cv2.error as error:
            names = " and ".join(files.values())
            raise InputError(f"{names}: not the ONNX that OpenCV's {self.opencv_class} needs.") from error

    def _create(self) -> Any:
        return self._network

    def _confidence(self) -> float:
        return self._network.getTrackingScore()


class NanoSettings(Settings):
    """The model files of OpenCV's NanoTrack."""

    nano_backbone: str | None = Field(
        None, description="The tracker nano needs NanoTrack's backbone ONNX file."
    )
    nano_head: str | None = Field(None, description="The tracker nano needs NanoTrack's head ONNX file.")


class Nano(_NetworkTracker):
    """OpenCV's NanoTrack, a small Siamese network."""

    opencv_class = "TrackerNano"
    settings_model = NanoSettings
    model_files: ClassVar = {"nano_backbone": "backbone", "nano_head": "neckhead"}


class VitSettings(Settings):
    """The model file of OpenCV's VitTrack."""

    vit_model: str | None = Field(None, description="The tracker vit needs VitTrack's ONNX file.")


class Vit(_NetworkTracker):
    """OpenCV's VitTrack, a small vision transformer."""

    opencv_class = "TrackerVit"
    settings_model = VitSettings
    model_files: ClassVar = {"vit_model": "net"}
