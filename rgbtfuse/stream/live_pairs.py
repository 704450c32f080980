"""Two sources read on their own threads, and paired as their frames arrive."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.media.live_faults import ConnectionLost, Outage
from rgbtfuse.media.live_sources import LiveSource, SourceName, SourceSettings, open_source
from rgbtfuse.stream.live_pairing import LivePairingSettings, Pairer, SourceClock, Stamped
from rgbtfuse.stream.pairs import FramePair

_POLL = 0.05
_SAME_TIME = 0.001  # Matroska rounds its timestamps to this


class LiveSettings(LivePairingSettings, SourceSettings):
    """How live sources are opened and paired."""


class LivePairs:
    """Pairs from two cameras, streams or recordings, at the visible source's rate.

    A context manager and an iterable of `FramePair`. Entering waits for a frame from each source. Time
    starts, and recordings begin to play, at the first read. A slow reader gets the newest pair.

    Parameters
    ----------
    visible, thermal
        A camera's number, device or profile; an RTSP or HTTP address; a video or folder; or an iterable
        that yields arrays as they are taken.
    **settings
        The fields of `LiveSettings`.

    Attributes
    ----------
    name : str
        Both sources, safe to show.
    finished : bool
        Whether a source has ended, or `stop` was called.
    started, arrived : float
        The `time.monotonic` of the first read, and of the arrival of the last pair's later frame.
    """

    def __init__(self, visible: SourceName, thermal: SourceName, **settings: Any) -> None:
        self.settings = chosen = LiveSettings.parse(settings)
        sources = open_source(visible, "visible", chosen), open_source(thermal, "thermal", chosen)
        lengths = [source.folder_length for source in sources]
        if all(lengths) and lengths[0] != lengths[1] and not chosen.thermal_fps:
            raise InputError(
                f"{visible} holds {lengths[0]} frames and {thermal} holds {lengths[1]}. "
                "If their rates differ, give fps and thermal_fps."
            )
        self.finished = False
        self.started = self.arrived = 0.0
        self._count = 0
        self._pairer = Pairer(chosen)
        self._changed = threading.Condition()
        self._readers = (
            _Reader(sources[0], "visible", chosen.timeout, self._changed, self._add_visible),
            _Reader(sources[1], "thermal", chosen.timeout, self._changed, self._pairer.add_thermal),
        )
        self._readers[0].partner, self._readers[1].partner = self._readers[::-1]
        self.name = " and ".join(source.name for source in sources)

    @property
    def fps(self) -> float:
        """The rate that the visible source declares once it is open, or else 30."""
        return self._readers[0].source.fps

    @property
    def dropped(self) -> int:
        """The number of visible frames that gave way to a newer one."""
        with self._changed:
            return self._pairer.dropped

    @property
    def reconnects(self) -> int:
        """How often a lost source came back."""
        return sum(reader.outage.recoveries for reader in self._readers)

    @property
    def faults(self) -> list[str]:
        """A message for each source that is lost at this moment."""
        return [fault for reader in self._readers if (fault := reader.outage.fault)]

    def preview(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Open the sources and return the first frame of each, for warming up; None once stopped."""
        # Opening, probing and the wait for a key frame can each take their time.
        deadline = time.monotonic() + 3 * self.settings.timeout
        for reader in self._readers:
            if reader.ident is None:
                reader.start()
        with self._changed:
            while not self.finished:
                self._raise_failure()
                visible, thermal = (reader.first for reader in self._readers)
                if visible is not None and thermal is not None:
                    return visible, thermal
                late = self._readers[visible is not None]
                if late.ended or time.monotonic() > deadline:
                    raise InputError(
                        f"No {late.role} picture came from {late.source.name}. Check that it sends."
                    )
                self._changed.wait(_POLL)
        return None

    def read(self, timeout: float = _POLL) -> FramePair | None:
        """Return the newest pair, or None if there is none within `timeout` seconds."""
        if not self.started and self.preview():
            self.started = time.monotonic()
            for reader in self._readers:
                reader.play(self.started)
        deadline = time.monotonic() + timeout
        visible, thermal = self._readers
        with self._changed:
            while not self.finished:
                self._raise_failure()
                if match := self._pairer.take(now := time.monotonic()):
                    if thermal.ended and match.stale and match.skew < 0:
                        self.finished = True
                        break
                    self.arrived = max(match.visible.arrived, match.thermal.arrived)
                    self._count += 1
                    return FramePair(
                        visible=match.visible.image,
                        thermal=match.thermal.image,
                        index=self._count - 1,
                        timestamp=round(max(match.visible.taken - self.started, 0.0), 6),
                        skew=round(match.skew, 6),
                        stale=match.stale,
                    )
                self.finished |= visible.ended and not self._pairer.waiting
                if now >= deadline:
                    break
                self._changed.wait(min(self._pairer.due(), deadline) - now)
        return None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> FramePair:
        while not self.finished:
            if pair := self.read():
                return pair
        raise StopIteration

    def stop(self) -> None:
        """End the iteration. Any thread or signal handler may call this."""
        self.finished = True

    def close(self) -> None:
        """Release the sources. One that hangs is released when its time-out strikes."""
        self.stop()
        for reader in self._readers:
            reader.stop()
        for reader in self._readers:
            if reader.is_alive():
                reader.join(0.1)

    def __enter__(self) -> Self:
        try:
            self.preview()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _add_visible(self, frame: Stamped) -> None:
        if self.started:
            self._pairer.add_visible(frame)

    def _raise_failure(self) -> None:
        for reader in self._readers:
            if reader.failure:
                raise reader.failure


class _Reader(threading.Thread):
    """Reads one source for as long as it lasts, and opens it again whenever it is lost."""

    def __init__(
        self,
        source: LiveSource,
        role: str,
        timeout: float,
        changed: threading.Condition,
        deliver: Callable[[Stamped], None],
    ) -> None:
        super().__init__(name=f"rgbtfuse-{role}", daemon=True)  # a read that hangs must not block the exit
        self.source, self.role = source, role
        self.first: np.ndarray | None = None
        self.failure: Exception | None = None
        self.ended = False
        self.partner = self
        self.upcoming = -math.inf
        """No frame taken before this is still to come from a recording."""
        self.outage = Outage(source.name)
        self._timeout, self._changed, self._deliver = timeout, changed, deliver
        self._playing, self._stopping = threading.Event(), threading.Event()
        self._origin = 0.0

    def play(self, origin: float) -> None:
        self._origin = origin
        self._playing.set()

    def stop(self) -> None:
        self._stopping.set()
        self._playing.set()

    def run(self) -> None:
        patience = time.monotonic() + self._timeout
        try:
            while not self._stopping.is_set():
                try:
                    return self._read()
                except ConnectionLost as lost:
                    if self.first is None and time.monotonic() >= patience:
                        raise
                    self._stopping.wait(0.25 if self.first is None else self.outage.failed(lost))
        except Exception as error:
            self.failure = error
        finally:
            with self._changed:
                self.ended, self.upcoming = True, math.inf
                self._changed.notify_all()

    def _read(self) -> None:
        clock, beginning = SourceClock(), None
        with contextlib.closing(self.source.frames()) as frames:
            for timestamp, image in frames:
                self._check(image)
                self.outage.over()
                if self.source.can_wait:
                    self._playing.wait()
                if self.source.recorded and timestamp is not None:
                    beginning = timestamp if beginning is None else beginning
                    taken = self._origin + timestamp - beginning
                    self._await_turn(taken)
                else:
                    taken = clock.taken(timestamp, time.monotonic())
                if self._stopping.is_set():
                    return
                with self._changed:
                    self._deliver(Stamped(image, taken, time.monotonic()))
                    self.upcoming = taken + 2 * _SAME_TIME
                    self._changed.notify_all()

    def _await_turn(self, taken: float) -> None:
        """Wait until a recorded frame is due. Two recordings stay in step even if decoding falls behind."""
        with self._changed:
            self.upcoming = taken
            self._changed.notify_all()
        self._stopping.wait(taken - time.monotonic())
        # Of two frames taken together, thermal goes first, so that the visible one need not wait for it.
        turn = taken + (_SAME_TIME if self.role == "visible" else -_SAME_TIME)
        with self._changed:
            while (
                self.partner.source.recorded and self.partner.upcoming < turn and not self._stopping.is_set()
            ):
                self._changed.wait(_POLL)

    def _check(self, image: np.ndarray) -> None:
        if self.first is None:
            with self._changed:
                self.first = image
                self._changed.notify_all()
        before, now = (f"{one.shape[1]} x {one.shape[0]} {one.dtype}" for one in (self.first, image))
        if before != now:
            raise InputError(f"The frames of {self.source.name} changed from {before} to {now}. Start again.")
