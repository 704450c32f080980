"""Other people's Python trackers: a class with ``init(image, box)`` and ``update(image)``."""

import importlib.metadata
import pkgutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from rgbtfuse.core.errors import InputError, RgbtfuseError
from rgbtfuse.tracking.contract import Box, PairTracker, TrackResult, View, WindowTracker

ENTRY_POINT_GROUP = "rgbtfuse.trackers"


def installed_plugins() -> dict[str, str]:
    """Return the ``module:Class`` of each tracker that an installed package registers, by name."""
    points = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    return {point.name.lower(): f"{point.module}:{point.attr}" for point in points}


def plugin_class(reference: str) -> type[WindowTracker | PairTracker]:
    """Import ``module:Class``, from the current folder if it is not installed, and fit it to the contract."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = pkgutil.resolve_name(reference)
    except Exception as error:  # importing runs anyone's code
        raise InputError(f"Cannot load the tracker {reference} as module:Class: {error!r}.") from error
    if not (isinstance(found, type) and hasattr(found, "init") and hasattr(found, "update")):
        raise InputError(f"{reference} is not a class with the methods init(image, box) and update(image).")
    if issubclass(found, WindowTracker | PairTracker):
        return found
    attributes = {"outside_class": found, "stochastic": bool(getattr(found, "stochastic", False))}
    return type(found.__name__, (_Plugin,), attributes | {"__doc__": found.__doc__})


class _Plugin(WindowTracker):
    outside_class: ClassVar[type]

    def __init__(self, settings: Any = None) -> None:
        super().__init__(settings)
        self._tracker = self._call(self.outside_class)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise RgbtfuseError(
                f"The tracker {type(self).__name__} failed at {place.filename}, line {place.lineno}: "
                f"{type(error).__name__}: {' '.join(str(error).split())}"
            ) from error

    def init(self, view: View, box: Box) -> None:
        self._call(self._tracker.init, view.whole_bgr(), box)
        self._box = box

    def update(self, view: View) -> TrackResult:
        answer = self._call(self._tracker.update, view.whole_bgr())
        if answer is None:
            return TrackResult(self._box, 0.0, lost=True)
        try:
            if isinstance(answer, TrackResult):
                box, confidence, lost = answer
            elif len(answer) == 2 and np.ndim(answer[0]) == 0:  # OpenCV's (found, box)
                box, confidence, lost = (answer[1], 1, False) if answer[0] else (self._box, 0, True)
            else:
                (box, confidence), lost = answer if len(answer) == 2 else (answer, 1), False
            x, y, width, height = map(float, box)
            self._box = x, y, width, height
            return TrackResult(self._box, float(confidence), lost)
        except (TypeError, ValueError):
            raise InputError(
                f"{type(self).__name__}.update returned {answer!r:.80}. "
                "It must return (x, y, width, height), (box, confidence), (found, box) or None."
            ) from None

    def close(self) -> None:
        if hasattr(self._tracker, "close"):
            self._call(self._tracker.close)
