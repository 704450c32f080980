"""Timing side by side."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    """One line of the results."""

    case: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""


def median_seconds(*calls: Callable[[], object], rounds: int = 5, warm_up: bool = True) -> list[float]:
    """Time the calls in turn, round after round, so that noise falls on all alike; return the medians."""
    if warm_up:
        for call in calls:
            call()
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def duration(seconds: float) -> str:
    """Format a time with three significant digits."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def speed_up(case: str, ours: float, peer_name: str, peer: float, target: float | None = None) -> Row:
    """Return the row for two times in seconds."""
    goal = f"{target:g}x faster" if target else ""
    return Row(case, duration(ours), f"{peer_name} {duration(peer)}", f"{peer / ours:.1f}x faster", goal)


def run_command(*arguments: object) -> str:
    """Run `rgbtfuse` in a new process, as a user would; return what it printed."""
    command = [sys.executable, "-m", "rgbtfuse", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
