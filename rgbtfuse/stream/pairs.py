"""Two sources to pairs of frames."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.settings import Settings
from rgbtfuse.media.frames import DEFAULT_FPS, ImageFiles, TimedFrame, frame_name, open_frames, steady_frames
from rgbtfuse.media.live_sources import is_live
from rgbtfuse.media.live_urls import redact
from rgbtfuse.media.prefetch import prefetch

if TYPE_CHECKING:
    from rgbtfuse.stream.live_pairs import LivePairs

Stored = str | Path | Sequence[Path]
"""A video, a folder of frames, or the frames' files in order."""

_log = logging.getLogger("rgbtfuse")
_ROUNDING = 1.5e-3  # Matroska keeps timestamps in milliseconds
_SOUND_DELAY = 0.03  # a sound track's priming can push a video's start back by this much


class FramePair(NamedTuple):
    """A visible frame and its thermal partner, each grey ``(H, W)`` or BGR ``(H, W, 3)``, as stored."""

    visible: np.ndarray
    thermal: np.ndarray
    index: int  # type: ignore[assignment]
    """Counts pairs from 0."""
    timestamp: float
    """Seconds from the first visible frame."""
    skew: float = 0.0
    """Thermal time, with the offset, minus visible time."""
    stale: bool = False
    """Whether the thermal frame is too far from the visible one in time to be trusted."""


class PairingSettings(Settings):
    """How frames are matched in time."""

    offset: float = Field(0.0, description="Seconds added to thermal times before pairing.")
    tolerance: float | None = Field(
        None, gt=0, description="Skew in seconds beyond which thermal is stale (2.5 periods, at least 0.1)."
    )

    def is_stale(self, skew: float, thermal_period: float) -> bool:
        """Return whether a thermal frame `skew` seconds away is too old or too new to use."""
        return abs(skew) > (self.tolerance or max(0.1, 2.5 * thermal_period))


class StoredPairSettings(PairingSettings):
    """How recorded frames are matched."""

    fps: float | None = Field(None, ge=0.01, le=1000, description="Frame rate of folders (30).")


def check_stored(source: str | Path) -> Path:
    """Return the path of a source that is a file or a folder."""
    if Path(source).exists():
        return Path(source)
    if is_live(source):
        raise InputError(f"{redact(source)} is a camera or a stream, not a file. Use `rgbtfuse live`.")
    raise InputError(f"Cannot read {source}: there is no such file or folder.")


class StoredPairs:
    """The pairs of two recordings. Two videos pair by timestamp, and anything else by order.

    Attributes
    ----------
    fps : float
        The rate of the pairs.
    count : int or None
        The number of visible frames, if the source declares it.
    """

    def __init__(self, visible: Stored, thermal: Stored, **settings: Any) -> None:
        for source in (visible, thermal):
            if isinstance(source, str | Path):
                check_stored(source)
        self._settings = StoredPairSettings.parse(settings)
        fps = self._settings.fps or DEFAULT_FPS
        self.visible, self.thermal = open_frames(visible, fps), open_frames(thermal, fps)
        self.count = self.visible.count
        folders = [isinstance(source, ImageFiles) for source in (self.visible, self.thermal)]
        self.fps = self.thermal.fps if folders == [True, False] else self.visible.fps
        self._by_order = any(folders)
        if self._by_order and self._settings.offset:
            raise InputError("The setting offset needs two videos: folders pair by order. Remove it.")
        if all(folders) and self.visible.count != self.thermal.count:
            raise self._unequal(self.visible.count, self.thermal.count)
        self._pairs = self._read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pairs.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> FramePair:
        return next(self._pairs)

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        sources = (self.visible, self.thermal)
        return [path for source in sources for path in getattr(source, "paths", [source.path])]

    def name(self, pair: FramePair) -> str:
        """Return how a message refers to the two frames of `pair`."""
        return f"{frame_name(self.visible, pair.index)} and {frame_name(self.thermal, pair.index)}"

    def _unequal(self, visible: object, thermal: object) -> InputError:
        return InputError(
            f"{self.visible.path} has {visible} frames, but {self.thermal.path} has {thermal}. "
            "They pair by order, so add the missing frames or remove the spare ones."
        )

    def _read(self) -> Generator[FramePair, None, None]:
        with (
            closing(prefetch(steady_frames(self.visible))) as visible,
            closing(prefetch(steady_frames(self.thermal))) as thermal,
        ):
            yield from (self._in_order if self._by_order else self._in_time)(visible, thermal)

    def _in_order(self, visible: Iterator[TimedFrame], thermal: Iterator[TimedFrame]) -> Iterator[FramePair]:
        index = 0
        while all(frames := (next(visible, None), next(thermal, None))):
            (visible_time, image), (thermal_time, partner) = frames  # type: ignore[misc]
            timestamp = thermal_time if isinstance(self.visible, ImageFiles) else visible_time
            yield FramePair(image, partner, index, timestamp)
            index += 1
        if any(frames):
            rests = zip(frames, (visible, thermal), strict=True)
            raise self._unequal(*(index + bool(frame) + sum(1 for _ in rest) for frame, rest in rests))

    def _in_time(self, visible: Iterator[TimedFrame], thermal: Iterator[TimedFrame]) -> Iterator[FramePair]:
        shift = self._thermal_lag() + self._settings.offset
        thermal = ((time + shift, image) for time, image in thermal)
        period = 1 / self.thermal.fps
        nearest, following = next(thermal), next(thermal, None)
        for index, (time, image) in enumerate(visible):
            while following and (nearest[0] + following[0]) / 2 < time - _ROUNDING / 2:
                nearest, following = following, next(thermal, None)
            if not following and time > nearest[0] + period - _ROUNDING:
                if not index:
                    raise InputError(f"With that offset, {self.thermal.path} ends before the first frame.")
                self._warn_of_end(self.thermal.path, self.visible.path, time)
                return
            skew = nearest[0] - time
            yield FramePair(image, nearest[1], index, time, skew, self._settings.is_stale(skew, period))
        if following and following[0] > (end := time + 1 / self.fps) - _ROUNDING:
            self._warn_of_end(self.visible.path, self.thermal.path, end)

    def _thermal_lag(self) -> float:
        """Return how much later than the visible video the thermal one starts, by their timestamps."""
        visible, thermal = self.visible.span, self.thermal.span
        if not (visible and thermal) or abs(lag := thermal[0] - visible[0]) < _SOUND_DELAY:
            return 0.0
        overlap = max(visible[0], thermal[0]) < min(visible[1], thermal[1])
        _log.warning(
            "%s starts at %.2f s and %s at %.2f s. %s The setting offset changes that.",
            *(self.visible.path, visible[0], self.thermal.path, thermal[0]),
            "They pair by those times." if overlap else "They share no time, so their starts are paired.",
        )
        return lag if overlap else 0.0

    @staticmethod
    def _warn_of_end(shorter: Path, longer: Path, seconds: float) -> None:
        _log.warning("%s ends at %.2f s, before %s. The pairs stop there.", shorter, seconds, longer)


def open_pairs(visible: Any, thermal: Any, **settings: Any) -> "StoredPairs | LivePairs":
    """Open two sources as a context manager that iterates `FramePair`.

    Frames are decoded ahead on threads, in memory that does not grow with length. They keep their own
    size and type: a `Fuser` with a rig brings two sizes together.

    Parameters
    ----------
    visible, thermal
        Each a video, a folder of frames, a camera or a URL. Two videos pair by timestamp and stop with
        the shorter. Folders pair in natural order and must be equally long. With a camera or a URL the
        pairs are live: the newest wins.
    **settings
        ``offset``, ``tolerance`` and ``fps``; for live sources, those of `LivePairs` too.

    Raises
    ------
    InputError
        If a source is missing or damaged, its frames change size, or two folders differ in length.
    """
    if is_live(visible) or is_live(thermal):
        from rgbtfuse.stream.live_pairs import LivePairs

        return LivePairs(visible, thermal, **settings)
    return StoredPairs(visible, thermal, **settings)
