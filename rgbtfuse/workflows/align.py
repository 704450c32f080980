"""From two recordings, stills or cameras to a rig file and a picture to check it by."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import check_output
from rgbtfuse.core.pixels import to_uint8
from rgbtfuse.core.settings import Settings
from rgbtfuse.media.frames import ImageFiles
from rgbtfuse.media.images import check_image_suffix, write_image
from rgbtfuse.media.live_urls import redact
from rgbtfuse.stream.alignment import MAX_PAIRS, AlignSettings, align
from rgbtfuse.stream.alignment_edges import apply, corners, grey_plane, resizing
from rgbtfuse.stream.alignment_points import read_points
from rgbtfuse.stream.pairs import FramePair, StoredPairs, open_pairs
from rgbtfuse.stream.rig import Rig

_LONGEST_GAP = 30  # frames between two pairs that are used
_LIVE_GAP = 10
_OVERLAY_SIDE = 1280
_EDGE_COLOUR, _FRAME_COLOUR = (0, 64, 255), (0, 255, 255)


class SamplingSettings(Settings):
    """How many pairs of a recording are used."""

    pairs: int = Field(6, ge=1, le=MAX_PAIRS, description="Pairs to take from folders, videos or cameras.")


class Aligned(NamedTuple):
    """What `align_files` made."""

    rig: Rig
    overlay: Path
    pairs: int


def align_files(
    visible: str | Path,
    thermal: str | Path,
    output: Path,
    *,
    overlay: Path | None = None,
    points: Path | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Aligned:
    """Estimate a rig, and write it with its overlay picture.

    Parameters
    ----------
    visible, thermal
        Two images, folders, videos, cameras or streams.
    output : Path
        The rig file.
    overlay : Path, optional
        The picture; ``NAME_overlay.png`` beside the rig by default.
    points : Path, optional
        A file of matching points in the first pair, to use in place of the search.
    **settings
        ``model``, ``pairs``, and those of `open_pairs`.
    """
    method, settings = AlignSettings.take(settings)
    sampling, settings = SamplingSettings.take(settings)
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{output} is not the name of a rig file. End it in .yaml.")
    overlay = overlay or output.with_name(f"{output.stem}_overlay.png")
    check_image_suffix(overlay)
    matches = read_points(points) if points else None
    with open_pairs(visible, thermal, **settings) as source:
        inputs = [*getattr(source, "files", ()), *([points] if points else [])]
        for path in (output, overlay):
            check_output(path, overwrite=overwrite, inputs=inputs)
        pairs = _sample(source, 1 if points else sampling.pairs)
    names = f"{redact(visible)} and {redact(thermal)}"
    if not pairs:
        raise InputError(f"{names} have no frames from the same moment. Check the offset.")
    try:
        visibles, thermals = [pair.visible for pair in pairs], [pair.thermal for pair in pairs]
        rig = align(visibles, thermals, points=matches, model=method.model)
    except InputError as error:
        raise InputError(f"{points or names}: {error}") from None
    write_image(overlay, draw_overlay(rig, visibles[0], thermals[0]), overwrite=overwrite, inputs=inputs)
    rig.save(output, overwrite=overwrite, inputs=inputs)
    return Aligned(rig, overlay, len(pairs))


def _sample(source: Any, count: int) -> list[FramePair]:
    """Return up to `count` pairs, far enough apart to show different things."""
    stored = isinstance(source, StoredPairs)
    gap = max(1, source.count // count) if stored and source.count else _LIVE_GAP
    if stored and isinstance(source.visible, ImageFiles) and isinstance(source.thermal, ImageFiles):
        with StoredPairs(*(files.paths[::gap][:count] for files in (source.visible, source.thermal))) as few:
            return list(few)
    gap = min(gap, _LONGEST_GAP)
    # A thermal camera that stays frozen must not keep this waiting.
    fresh = (pair for pair in itertools.islice(source, 10 * _LONGEST_GAP + count * gap) if not pair.stale)
    return list(itertools.islice(fresh, 0, (count - 1) * gap + 1, gap))


def draw_overlay(rig: Rig, visible: np.ndarray, thermal: np.ndarray) -> np.ndarray:
    """Return the visible frame in grey, as uint8 BGR, with the thermal frame's edges and outline on it."""
    factor = _OVERLAY_SIDE / max(visible.shape[:2])
    size = [max(1, round(factor * length)) for length in visible.shape[1::-1]]
    grey = cv2.resize(
        grey_plane(visible), size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    )
    # Equalising brings out the dark parts, where a night scene has its edges.
    picture = cv2.cvtColor(cv2.createCLAHE(2).apply(to_uint8(grey)), cv2.COLOR_GRAY2BGR)
    matrix = resizing(factor) @ rig.matrix
    outline = np.round(apply(matrix, corners(thermal.shape))).astype(np.int32)
    inside = cv2.fillConvexPoly(np.zeros(grey.shape, np.uint8), outline, (1,)) > 0
    warped = cv2.warpPerspective(grey_plane(thermal), matrix, size, borderMode=cv2.BORDER_REPLICATE)
    thermal_pixel = (cv2.contourArea(outline) / (thermal.shape[0] * thermal.shape[1])) ** 0.5
    picture[_edges(cv2.GaussianBlur(warped, (0, 0), min(max(thermal_pixel, 2), 12)), inside)] = _EDGE_COLOUR
    return cv2.polylines(picture, [outline], True, _FRAME_COLOUR, 2)


def _edges(plane: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return a mask of the ridges among the steepest tenth of the pixels `inside`."""
    dx, dy = cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)
    gain = 100 / (float(np.percentile(cv2.magnitude(dx, dy)[inside], 90)) + 1e-9)
    dx, dy = ((slope * gain).clip(-2e4, 2e4).astype(np.int16) for slope in (dx, dy))
    return inside & (cv2.dilate(cv2.Canny(dx, dy, 50, 100, L2gradient=True), np.ones((2, 2), np.uint8)) > 0)
