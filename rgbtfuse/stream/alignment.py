"""Estimating a rig from pictures."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.images import check_image, size_text
from rgbtfuse.stream.alignment_edges import Camera
from rgbtfuse.stream.alignment_points import fit_points
from rgbtfuse.stream.alignment_search import ENOUGH_EVIDENCE, find_similarity, fit_model
from rgbtfuse.stream.rig import Rig

MAX_PAIRS = 64
_SMALLEST_SIDE = 32
_LONGEST_ASPECT = 4


class AlignSettings(Settings):
    """How a rig is estimated."""

    model: Literal["auto", "similarity", "affine", "homography"] = Field(
        "auto", description="The kind of transform. auto takes the simplest that fits."
    )


def align(
    visible: np.ndarray | Sequence[np.ndarray],
    thermal: np.ndarray | Sequence[np.ndarray],
    *,
    points: Any = None,
    **settings: Any,
) -> Rig:
    """Estimate the transform from thermal to visible pixels.

    The search covers a thermal field of view from a third to twice the visible one, 10 degrees of roll each
    way, and any shift that leaves two thirds of the narrower view's width and height inside the wider.

    Parameters
    ----------
    visible, thermal : ndarray, or a list of them
        One pair, or up to 64 pairs from the same two cameras, which give one transform together. Frames are
        grey ``(H, W)`` or BGR ``(H, W, 3)``, as uint8, uint16 or floats; thermal frames may be raw.
    points : array_like, shape (N, 4), optional
        Matching pixels, as rows of visible x, visible y, thermal x, thermal y. They replace the search.
    **settings
        ``model``: ``auto``, ``similarity``, ``affine`` or ``homography``.

    Returns
    -------
    Rig
        With ``matrix``, 3 x 3, and a ``confidence`` from 0.5 to 1.

    Raises
    ------
    InputError
        If the pictures or the points leave the transform in doubt.
    """
    model = AlignSettings.parse(settings).model
    visibles, thermals = _check_frames(visible, "visible"), _check_frames(thermal, "thermal")
    if len(visibles) != len(thermals):
        raise InputError(f"There are {len(visibles)} visible frames and {len(thermals)} thermal. Give pairs.")
    (height, width), (thermal_height, thermal_width) = visibles[0].shape[:2], thermals[0].shape[:2]
    if points is None:
        with threadpool_limits(1, "blas"):  # the products are small, and the search has threads of its own
            matrix, confidence = _search(_camera(visibles, "visible"), _camera(thermals, "thermal"), model)
    else:
        matrix, confidence = fit_points(points, visibles[0].shape, thermals[0].shape, model)
    if np.abs(matrix[2, :2]).max() < 1e-12:  # rounding must not cost an affine rig its faster warp
        matrix[2] = 0, 0, 1
    return Rig(matrix, round(confidence, 3), (width, height), (thermal_width, thermal_height))


def _check_frames(frames: Any, camera: str) -> list[np.ndarray]:
    frames = frames if isinstance(frames, list | tuple) else [frames]
    if not 1 <= len(frames) <= MAX_PAIRS:
        raise InputError(f"There are {len(frames)} {camera} frames. Give from 1 to {MAX_PAIRS}.")
    images = [check_image(frame, f"The {camera} frame") for frame in frames]
    if len(sizes := sorted({size_text(image) for image in images})) > 1:
        raise InputError(f"The {camera} frames are both {sizes[0]} and {sizes[1]}. A rig is for one size.")
    return images


def _camera(images: list[np.ndarray], camera: str) -> Camera:
    short, long = sorted(images[0].shape[:2])
    if short < _SMALLEST_SIDE or long > _LONGEST_ASPECT * short:
        raise InputError(
            f"The {camera} frame is {size_text(images[0])}: too small or narrow to align by its edges. "
            "Give matching points instead."
        )
    if (frames := Camera(images)).blank:
        raise InputError(f"The {camera} frame is blank. Give a pair in which both cameras see the scene.")
    return frames


def _search(visible: Camera, thermal: Camera, model: str) -> tuple[np.ndarray, float]:
    match, evidence = find_similarity(visible, thermal)
    confidence = evidence**2 / (evidence**2 + ENOUGH_EVIDENCE**2)
    if evidence < ENOUGH_EVIDENCE:
        raise InputError(
            f"No transform clearly fits the frames (confidence {int(confidence * 100) / 100}, below 0.5). "
            "Give more pairs, a scene with edges that both cameras see, or matching points."
        )
    return fit_model(visible, thermal, match, model).matrix, confidence
