"""One annotated sequence, on disk or in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from rgbtfuse.evaluation.regions import Size, bounding_boxes

Frame = np.ndarray | Path
Pair = tuple[np.ndarray | None, np.ndarray | None]


def load_frame(frame: Frame) -> np.ndarray:
    """Return the pixels of a frame."""
    from rgbtfuse.media.images import read_image

    return read_image(frame) if isinstance(frame, Path) else frame


def load_pair(visible: Frame | None, thermal: Frame | None, input: str, *, aligned: bool) -> Pair:
    """Load the frames that a tracker's `input` uses. The only frame of a pair serves as either.

    A thermal frame that is not yet `aligned` needs the visible one, whose grid it is warped onto.
    """
    if input == "visible" or (input == "thermal" and (aligned or visible is None or thermal is None)):
        choices = (visible, thermal) if input == "visible" else (thermal, visible)
        image = load_frame(next(frame for frame in choices if frame is not None))
        return (image, None) if input == "visible" else (None, image)
    first, second = (None if frame is None else load_frame(frame) for frame in (visible, thermal))
    return first, second


@dataclass(frozen=True, eq=False)
class AnnotatedSequence:
    """Frames and ground truth.

    Attributes
    ----------
    name : str
    truth : ndarray, shape (N, 4) or (N, 8)
        A float box or polygon for each frame, NaN where unannotated: the thermal one, if there are two.
    visible, thermal : sequence of arrays or paths
        N frames, or none. Anything with a length and an index serves, so frames can be made on demand.
    size : (int, int), optional
        Width and height. By default those of the first frame, if that is an array.
    tags : dict of bool arrays, shape (N,)
    other_truths : dict of arrays
        The benchmark's ``visible`` and ``init`` ground truth, where it has them.
    anchors : ndarray, shape (N,), optional
        Where multi-start runs begin: positive forwards, negative backwards.
    layout : str
        The benchmark whose layout the files have.
    spare_frames : int
        How many frames may follow the last box, where boxes are sparse and the frames are absent.
    """

    name: str
    truth: np.ndarray
    visible: Sequence[Frame] = ()
    thermal: Sequence[Frame] = ()
    size: Size | None = None
    tags: Mapping[str, np.ndarray] = field(default_factory=dict)
    other_truths: Mapping[str, np.ndarray] = field(default_factory=dict)
    anchors: np.ndarray | None = None
    layout: str = "VOT"
    spare_frames: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "truth", np.asarray(self.truth, float))
        frames = self.visible if len(self.visible) else self.thermal
        if self.size is None and len(frames) and isinstance(first := frames[0], np.ndarray):
            object.__setattr__(self, "size", first.shape[1::-1])

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def annotated(self) -> np.ndarray:
        """Whether each frame has ground truth, at least partly inside the frame."""
        return self.in_view(self.truth)

    def in_view(self, regions: np.ndarray) -> np.ndarray:
        """Return whether each region exists, and reaches into the frame if its size is known."""
        boxes = bounding_boxes(regions)
        if self.size is None:
            return ~np.isnan(boxes[:, 0])
        return ((boxes[:, :2] < self.size) & (boxes[:, :2] + boxes[:, 2:] > 0)).all(axis=1)

    def frames(self, index: int) -> tuple[Frame | None, Frame | None]:
        """Return the visible and the thermal frame at `index`, not yet loaded."""
        visible, thermal = (frames[index] if len(frames) else None for frames in (self.visible, self.thermal))
        return visible, thermal
