"""Small pictures of the frames on which trackers failed."""

from typing import NamedTuple

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.evaluation.pages import data_uri
from rgbtfuse.evaluation.protocols.base import Failure
from rgbtfuse.evaluation.regions import bounding_boxes
from rgbtfuse.evaluation.results import Section
from rgbtfuse.evaluation.sequences import AnnotatedSequence, load_frame

MAX_THUMBNAILS = 4000
_SIDE = 112
_TRUTH, _TRACKER = (80, 230, 60), (60, 60, 255)


class Thumbnail(NamedTuple):
    """A failure, with a picture unless the frames are absent or the page is full."""

    sequence: str
    frame: int
    """Counted from 1."""
    picture: str | None


def failure_thumbnails(section: Section) -> dict[str, list[Thumbnail]]:
    """Return each run's failures, by the run's name. The runs share `MAX_THUMBNAILS` pictures equally."""
    share = MAX_THUMBNAILS // len(section.runs)
    thumbnails = {}
    for run in section.runs:
        failures = [
            (sequence, failure)
            for sequence in section.sequences
            if sequence.name in run.trajectories
            for failure in section.protocol.failures(sequence, run.trajectories[sequence.name])
        ]
        pictures = map_threads(lambda item: _picture(*item), failures[:share]) + [None] * len(
            failures[share:]
        )
        thumbnails[run.name] = [
            Thumbnail(sequence.name, failure.frame + 1, picture)
            for (sequence, failure), picture in zip(failures, pictures, strict=True)
        ]
    return thumbnails


def _picture(sequence: AnnotatedSequence, failure: Failure) -> str | None:
    """Return the surroundings of the target and the tracker's box, in each modality."""
    try:
        images = [load_frame(frame) for frame in sequence.frames(failure.frame) if frame is not None]
    except InputError:  # scores need no frames, so a damaged one costs only its picture
        return None
    boxes = np.array([bounding_boxes(sequence.truth[failure.frame, None])[0], failure.box])
    if not images or np.isnan(boxes).all():
        return None
    import cv2

    corners = np.stack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], axis=1).clip(0, images[0].shape[1::-1])
    low, high = np.nanmin(corners, axis=(0, 1)), np.nanmax(corners, axis=(0, 1))
    scale = _SIDE / max(1.6 * (high - low).max(), 48)
    shift = _SIDE / 2 - scale * (low + high) / 2
    tiles = []
    for image in images:
        tile = cv2.warpAffine(image, np.column_stack([scale * np.eye(2), shift]), (_SIDE, _SIDE))
        if tile.dtype != np.uint8:
            tile = cv2.normalize(tile, tile, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
        tile = cv2.cvtColor(tile, cv2.COLOR_GRAY2BGR) if tile.ndim == 2 else tile
        for box, colour in zip(corners * scale + shift, (_TRUTH, _TRACKER), strict=True):
            if np.isfinite(box).all():
                top_left, bottom_right = box.round().astype(int).tolist()
                cv2.rectangle(tile, top_left, bottom_right, colour, 2)
        tiles.append(tile)
    return data_uri(cv2.imencode(".jpg", np.hstack(tiles), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())
