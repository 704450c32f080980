"""How long jobs report progress without printing."""

from collections.abc import Callable

Progress = Callable[[int, int | None], None]
"""Called with the number of steps done and the total, if that is known."""


def no_progress(done: int, total: int | None) -> None:
    """Ignore a report."""
