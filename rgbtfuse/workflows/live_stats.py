"""The figures of a live run, in memory that does not grow with its length."""

import time
from collections import Counter, deque

import numpy as np

_RATE_SPAN = 2.0


class Tally:
    """Counts frames and their latencies. One thread adds, and any may read."""

    def __init__(self) -> None:
        self.frames = self.stale = self.lost = 0
        self._latencies: Counter[float] = Counter()  # milliseconds, to three digits
        self._recent: deque[float] = deque(maxlen=256)

    def add(self, latency: float, *, stale: bool, lost: bool) -> None:
        """Count a frame that came out `latency` seconds after it arrived."""
        self.frames += 1
        self.stale += stale
        self.lost += lost
        self._latencies[float(f"{latency * 1000:.3g}")] += 1
        self._recent.append(time.monotonic())

    def latency_ms(self, percentile: float) -> float | None:
        """Return a percentile of all latencies so far, or None before the first."""
        if not (counts := dict(self._latencies)):
            return None
        return float(
            np.percentile(list(counts), percentile, weights=list(counts.values()), method="inverted_cdf")
        )

    def recent_rate(self) -> float:
        """Return the frames a second of the last two seconds."""
        times = [moment for moment in self._recent.copy() if moment > time.monotonic() - _RATE_SPAN]
        return (len(times) - 1) / (times[-1] - times[0]) if times and times[-1] > times[0] else 0.0
