"""Pairing two free-running sources by time. Nothing here reads a clock: callers say what time it is."""

import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np
from pydantic import Field

from rgbtfuse.stream.live_shutter import ShutterWatch
from rgbtfuse.stream.pairs import PairingSettings

CLOCK_MEMORY = 5.0
"""Seconds over which a source's clock is compared with ours."""
MAX_QUEUED = 160
"""Frames of each source: the largest offset and the history below, at 60 Hz."""
_THERMAL_HISTORY = 0.5
_SLOWEST_PERIOD = 1 / 9


class LivePairingSettings(PairingSettings):
    """How frames are matched as they arrive."""

    offset: float = Field(0.0, ge=-2, le=2, description=PairingSettings.model_fields["offset"].description)
    max_wait: float = Field(
        0.02, ge=0, le=0.5, description="Seconds that a visible frame may wait for a nearer thermal one."
    )


class Stamped(NamedTuple):
    """A frame with the times, in seconds on this machine's clock, at which it was taken and received."""

    image: np.ndarray
    taken: float
    arrived: float


class Match(NamedTuple):
    """A visible frame and the thermal frame nearest to it in time."""

    visible: Stamped
    thermal: Stamped
    skew: float
    """Thermal time, with the offset, minus visible time."""
    stale: bool


class SourceClock:
    """Puts a source's own timestamps on this machine's clock.

    Transport only ever adds delay, so the least delayed recent frame tells the difference between the
    clocks. Jitter drops out, and a clock that runs fast or slow is followed.
    """

    def __init__(self) -> None:
        self._minima: deque[tuple[float, float]] = deque()  # (arrived, difference), both rising
        self._previous = -math.inf

    def taken(self, timestamp: float | None, arrived: float) -> float:
        """Return when a frame was taken, apart from the source's constant delay."""
        if timestamp is None:
            return arrived
        if timestamp <= self._previous:  # the source's clock was set back, or stands still
            self._minima.clear()
        self._previous = timestamp
        difference = arrived - timestamp
        while self._minima and self._minima[-1][1] >= difference:
            self._minima.pop()
        self._minima.append((arrived, difference))
        while self._minima[0][0] < arrived - CLOCK_MEMORY:
            self._minima.popleft()
        return timestamp + self._minima[0][1]


class Pairer:
    """Gives each visible frame the thermal frame nearest in time, and keeps only the newest pair.

    A visible frame is held for as long as a negative offset says that thermal lags, and then for at most
    ``max_wait``, but only if a nearer thermal frame is expected in that time and before the next visible
    one. The first pair is never
    dropped, since a box may refer to it.
    """

    def __init__(self, settings: LivePairingSettings) -> None:
        self._offset, self._max_wait, self._is_stale = settings.offset, settings.max_wait, settings.is_stale
        self._visible: deque[Stamped] = deque(maxlen=MAX_QUEUED)
        self._thermal: deque[Stamped] = deque(maxlen=MAX_QUEUED)
        self._periods: deque[float] = deque(maxlen=15)
        self._period = _SLOWEST_PERIOD
        self._shutter = ShutterWatch()
        self._last_was_new = False
        self._last_visible, self._wait = -math.inf, self._max_wait
        self._added = self._taken = 0

    @property
    def waiting(self) -> int:
        """The number of visible frames held."""
        return len(self._visible)

    @property
    def dropped(self) -> int:
        """The number of visible frames that gave way to a newer one."""
        return self._added - self._taken - self.waiting

    def add_visible(self, frame: Stamped) -> None:
        """Queue a visible frame."""
        self._visible.append(frame)
        self._added += 1
        # Frames that came due together would push each other out.
        self._wait = min(self._max_wait, 0.75 * max(frame.taken - self._last_visible, 0.0))
        self._last_visible = frame.taken
        self._shutter.scene = frame.image
        self._keep_newest(frame.arrived)

    def add_thermal(self, frame: Stamped) -> None:
        """Queue a thermal frame, unless it is the repeat of a camera whose shutter is closed."""
        self._shutter.see(frame.image, frame.taken)
        if self._shutter.is_closed:
            return
        if self._shutter.is_new and self._last_was_new:
            self._periods.append(frame.taken - self._thermal[-1].taken)
            self._period = statistics.median_low(self._periods)
        self._last_was_new = self._shutter.is_new
        self._thermal.append(frame)
        while self._thermal[0].taken < frame.taken - abs(self._offset) - _THERMAL_HISTORY:
            self._thermal.popleft()

    def due(self) -> float:
        """Return the time from which `take` has a pair if nothing more arrives; infinity if never."""
        return self._due(self._visible[0]) if self._visible else math.inf

    def take(self, now: float) -> Match | None:
        """Remove and return the newest pair that is ready."""
        self._keep_newest(now)
        if self.due() > now:
            return None
        visible = self._visible.popleft()
        self._taken += 1
        wanted = visible.taken - self._offset
        thermal = min(self._thermal, key=lambda frame: abs(frame.taken - wanted))
        skew = thermal.taken - wanted
        return Match(visible, thermal, skew, self._is_stale(skew, self._period))

    def _due(self, visible: Stamped) -> float:
        if not self._thermal:
            return math.inf
        wanted, newest = visible.taken - self._offset, self._thermal[-1].taken
        release = visible.arrived + max(-self._offset, 0.0)
        deadline = release + self._wait
        if not self._periods and self._last_was_new:  # the rate is not known yet
            return release if newest >= wanted else deadline
        # The thermal frame nearest to this one, if the camera keeps its rate.
        periods = round((wanted - newest) / self._period) if self._period > 0 else 0
        worth_waiting = periods > 0 and newest + periods * self._period < deadline
        return deadline if worth_waiting else release

    def _keep_newest(self, now: float) -> None:
        while self._taken and len(self._visible) > 1 and self._due(self._visible[1]) <= now:
            self._visible.popleft()
