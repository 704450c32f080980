"""Results to stdout, progress to stderr."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rgbtfuse.core.progress import Progress

_QUIET_SECONDS = 0.5


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    print(message, file=sys.stderr)


def print_json(result: object) -> None:
    """Print a result as strict JSON."""
    print(json.dumps(result, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table. Cells are never cut short, nor read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    if title:
        print(title)
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Yield a progress callback that draws a bar on stderr, once the job has run for a moment."""
    start = time.monotonic()
    bar: Any = None

    def report(done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - start > _QUIET_SECONDS and done != total:
            bar = _start_bar(description)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)

    try:
        yield report
    except BaseException:
        if bar is not None:
            bar.live.transient = True  # the error message stands alone
        raise
    finally:
        if bar is not None:
            bar.live.stop()
            if not (bar.console.is_terminal or bar.live.transient):
                note("")


def _start_bar(description: str) -> Any:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    )
    bar.add_task(description, total=None)
    bar.start()
    return bar
