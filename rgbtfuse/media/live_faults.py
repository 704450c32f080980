"""Connections that come and go."""

import logging
import time
from typing import TYPE_CHECKING

from rgbtfuse.core.errors import InputError

if TYPE_CHECKING:
    import av

_log = logging.getLogger("rgbtfuse")


class ConnectionLost(InputError):
    """A failure that trying again may cure."""


def cause_of(error: "av.FFmpegError", since: float, timeout: float) -> str:
    """Return why a call begun at `time.monotonic` `since` failed, without the address that `error` holds."""
    # FFmpeg's RTSP code reports a time-out as invalid data.
    return f"no answer in {timeout:g} s" if time.monotonic() - since >= timeout else str(error.strerror)


class Outage:
    """Whether a connection is down, and how long to wait before trying it again."""

    def __init__(self, name: str) -> None:
        self.fault: str | None = None
        self.recoveries = 0
        self._name, self._delay = name, 0.0

    def failed(self, lost: ConnectionLost) -> float:
        """Note a failure; return the seconds to wait, which double from 0.25 up to 2."""
        if self.fault is None:
            _log.warning("%s Reconnecting.", lost)
        self.fault, self._delay = str(lost), min(max(2 * self._delay, 0.25), 2.0)
        return self._delay

    def over(self) -> None:
        """Note that a frame got through."""
        if self.fault is not None:
            _log.warning("%s is back.", self._name)
            self.fault, self._delay, self.recoveries = None, 0.0, self.recoveries + 1
