"""Running a pipeline in the background, so that Ctrl-C is answered whatever it is busy with."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from rgbtfuse.workflows.live import LivePipeline

GRACE = 1.5
"""Seconds from Ctrl-C to a forced exit. The outputs are written so that they survive one."""


def run_in_background(pipeline: LivePipeline) -> Future[dict[str, Any]]:
    """Start `LivePipeline.run` on a thread; the future gives its summary or its error."""
    outcome: Future[dict[str, Any]] = Future()

    def run() -> None:
        try:
            outcome.set_result(pipeline.run())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="rgbtfuse-live", daemon=True).start()
    return outcome


@contextmanager
def stopped_by_signals(pipeline: LivePipeline, last_words: Callable[[], None]) -> Iterator[None]:
    """Have Ctrl-C and SIGTERM stop the pipeline.

    Compiling, or a server that hangs, cannot be cut short. So if the block outlasts `GRACE`, the process
    calls `last_words` and ends.
    """

    def leave() -> None:
        try:
            last_words()
            sys.stdout.flush()
        finally:
            os._exit(128 + signal.SIGINT)

    backstop = threading.Timer(GRACE, leave)
    backstop.daemon = True
    signalled = threading.Lock()

    def stop(*_: object) -> None:
        pipeline.stop()
        if signalled.acquire(blocking=False):
            backstop.start()

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        backstop.cancel()
        if signalled.locked():
            gc.freeze()  # or the interpreter spends longer on its exit than everything else did
        for number, handler in previous.items():
            signal.signal(number, handler)
