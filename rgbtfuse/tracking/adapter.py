"""Runs any tracker on visible, thermal or fused frames, and keeps its answers usable."""

import math
from typing import Any, Self

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.pixels import to_uint8
from rgbtfuse.fusion.images import check_image
from rgbtfuse.stream.fuser import Fuser, PreparedPair
from rgbtfuse.tracking.contract import Box, PairTracker, TrackResult, View, WindowTracker

_Frames = tuple[View] | tuple[np.ndarray, np.ndarray]


def check_box(box: Any, shape: tuple[int, ...]) -> Box:
    """Return `box` cut to a frame of `shape`, with sides of at least a pixel."""
    try:
        x, y, width, height = np.asarray(box, dtype=float).reshape(4).tolist()
    except (TypeError, ValueError):
        raise InputError(f"The box {box!r:.80} is not four numbers: x, y, width, height.") from None
    described = f"The box {x:g},{y:g},{width:g},{height:g}"
    if not (math.isfinite(x + y + width + height) and width > 0 and height > 0):
        raise InputError(f"{described} is not x, y, width, height with a finite, positive size.")
    if x >= shape[1] or y >= shape[0] or x + width <= 0 or y + height <= 0:
        raise InputError(f"{described} lies outside the frame of {shape[1]} x {shape[0]}.")
    (x, width), (y, height) = _cut(x, width, shape[1]), _cut(y, height, shape[0])
    return x, y, width, height


def _cut(start: float, length: float, limit: int) -> tuple[float, float]:
    if start >= 0 and length >= 1 and start + length <= limit:
        return start, length
    low = min(max(start, 0.0), limit - 1.0)
    return low, max(min(start + length, limit) - low, 1.0)


class Tracker:
    """Follows one target through frame pairs. `rgbtfuse.create_tracker` makes one.

    Frames are grey ``(H, W)`` or BGR ``(H, W, 3)``, as uint8, uint16 or floats in 0..1; thermal frames may
    be raw. Boxes are ``(x, y, width, height)``, 0-based, in the visible frame's pixels.

    Attributes
    ----------
    name : str
    input : str
        ``visible``, ``thermal``, ``fused``, or ``both`` for a tracker that reads both frames.
    fuser : Fuser
        Prepares each pair, and fuses the part that the tracker looks at.
    """

    def __init__(self, name: str, input: str, method: WindowTracker | PairTracker, fuser: Fuser) -> None:
        self.name = name
        self.input = "both" if isinstance(method, PairTracker) else input
        self.fuser = fuser
        self._method: Any = method
        self._box: Box | None = None
        self._shapes: list[tuple[int, ...]] = []

    @property
    def settings(self) -> dict[str, Any]:
        """Every resolved setting of the fusion and the tracker, ready for JSON."""
        return self.fuser.settings | self._method.settings.model_dump(mode="json")

    @property
    def stochastic(self) -> bool:
        """Whether two runs on the same frames can differ."""
        return self._method.stochastic

    def init(self, visible: np.ndarray | None, thermal: np.ndarray | None, box: Any) -> None:
        """Forget everything, and start on the target in `box`, which is cut to the frame.

        A frame that the tracker's input does not use may be None, unless a rig needs its size.
        """
        self._box = None
        self.fuser.reset()
        self._start(*self._read(visible, thermal, stale=False), box)

    def update(
        self, visible: np.ndarray | None, thermal: np.ndarray | None, *, stale: bool = False
    ) -> TrackResult:
        """Find the target in the next pair; `stale` marks a thermal frame that is frozen.

        The box is always finite: where the tracker gives none, the last one is repeated, as lost.
        """
        return self._follow(*self._read(visible, thermal, stale))

    def init_prepared(self, pair: PreparedPair, box: Any) -> None:
        """Like `init`, for a pair from ``fuser.prepare``. The fuser keeps its state."""
        self._box = None
        self._start(*self._select(pair), box)

    def update_prepared(self, pair: PreparedPair) -> TrackResult:
        """Like `update`, for a pair from ``fuser.prepare``."""
        return self._follow(*self._select(pair))

    def close(self) -> None:
        """Stop the tracker's program, if it has one. Leaving a ``with`` block does the same."""
        self._box = None
        self._method.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _read(self, visible: Any, thermal: Any, stale: bool) -> tuple[_Frames, list[tuple[int, ...]]]:
        if self.input == "visible":
            return _single(check_image(visible, "visible"))
        if self.input == "thermal" and visible is None and self.fuser.rig is None:
            visible = np.zeros(check_image(thermal, "thermal").shape[:2], np.uint8)
        return self._select(self.fuser.prepare(visible, thermal, stale=stale))

    def _select(self, pair: PreparedPair) -> tuple[_Frames, list[tuple[int, ...]]]:
        """Return the tracker's arguments, and the shapes of the frames that they come from."""
        if self.input == "both":
            return (to_uint8(pair.visible), to_uint8(pair.thermal)), [pair.visible.shape, pair.thermal.shape]
        if self.input == "fused":
            view = View(pair.visible.shape[:2], lambda *window: to_uint8(pair.fused(window)))
            return (view,), [pair.visible.shape]
        return _single(pair.visible if self.input == "visible" else pair.thermal)

    def _start(self, frames: _Frames, shapes: list[tuple[int, ...]], box: Any) -> None:
        box = check_box(box, shapes[0])
        self._method.init(*frames, box)
        self._box, self._shapes = box, shapes

    def _follow(self, frames: _Frames, shapes: list[tuple[int, ...]]) -> TrackResult:
        if self._box is None:
            raise InputError("The tracker has no target. Call init(visible, thermal, box) before update.")
        for first, shape in zip(self._shapes, shapes, strict=True):
            if shape != first:
                raise InputError(f"The frames changed shape from {first} to {shape}. Call init again.")
        box, confidence, lost = self._method.update(*frames)
        x, y, width, height = map(float, box)
        if not (math.isfinite(x + y + width + height) and width > 0 and height > 0):
            return TrackResult(self._box, 0.0, True)
        self._box = x, y, width, height
        return TrackResult(self._box, min(float(confidence), 1.0) if confidence > 0 else 0.0, bool(lost))


def _single(image: np.ndarray) -> tuple[_Frames, list[tuple[int, ...]]]:
    view = View(image.shape[:2], lambda x0, y0, x1, y1: to_uint8(image[y0:y1, x0:x1]))
    return (view,), [image.shape]
