"""Independent jobs on local processes or on a Dask cluster."""

import functools
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar, cast

from pydantic import Field

from rgbtfuse.core.errors import InputError, RgbtfuseError, import_extra
from rgbtfuse.core.parallel import limit_threads, thread_count
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.core.settings import Settings

Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_GRACE_SECONDS = 3  # for a worker that is told to stop to end its own children

_log = logging.getLogger("rgbtfuse")


class WorkerSettings(Settings):
    """Where jobs run."""

    workers: int | None = Field(
        None, ge=1, le=1024, description="Local processes; one for each core by default. 1 starts none."
    )
    scheduler: str | None = Field(
        None, description="Address of a Dask scheduler whose workers see the same files at the same paths."
    )


def run_jobs(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    where: WorkerSettings,
    *,
    isolate: bool = False,
    may_fork: bool = False,
    on_start: Callable[[], None] = lambda: None,
) -> Generator[tuple[int, Result | RgbtfuseError], None, None]:
    """Yield ``(index, outcome)`` as each job ends. Closing the generator stops the rest.

    A job that raises, or takes its process down, has an error as its outcome, and the others go on.
    `function`, the jobs and the results must be picklable, and paths in them absolute.

    With `isolate`, even a lone job gets a process. `may_fork` promises that the jobs use only NumPy, Numba
    and OpenCV, so that workers can skip their imports. `on_start` is called once they exist: a thread
    started earlier, such as a progress bar's, rules forking out.
    """
    attempt = functools.partial(_attempt, function)
    if jobs and where.scheduler:
        on_start()
        yield from _on_cluster(attempt, jobs, where.scheduler)
    elif len(jobs) < (1 if isolate else 2) or where.workers == 1:
        on_start()
        yield from enumerate(map(attempt, jobs))
    else:
        count = min(where.workers or thread_count(), len(jobs))
        yield from _on_processes(attempt, jobs, count, may_fork, on_start)


def map_jobs(
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    where: WorkerSettings | None = None,
    progress: Progress = no_progress,
) -> list[Result]:
    """Return ``[function(job) for job in jobs]``, computed by `run_jobs`. The first error is raised."""
    jobs = list(jobs)
    results: dict[int, Result] = {}
    progress(0, len(jobs))
    with closing(run_jobs(function, jobs, where or WorkerSettings.parse({}))) as outcomes:
        for index, outcome in outcomes:
            if isinstance(outcome, RgbtfuseError):
                raise outcome
            results[index] = outcome
            progress(len(results), len(jobs))
    return [results[index] for index in range(len(jobs))]


def _attempt(function: Callable[[Job], Result], job: Job) -> Result | RgbtfuseError:
    try:
        return function(job)
    except RgbtfuseError as error:
        return error
    except Exception as error:  # anyone's tracker may raise anything, and not every exception pickles
        place = traceback.extract_tb(error.__traceback__)[-1]
        return RgbtfuseError(f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})")


def _on_processes(
    attempt: Callable[[Any], Any],
    jobs: Sequence[Any],
    count: int,
    may_fork: bool,
    on_start: Callable[[], None],
) -> Generator[tuple[int, Any], None, None]:
    # A pipe for each process, rather than a pool: when a pool's process dies, all its jobs are lost.
    threads = max(1, thread_count() // count)
    waiting = list(reversed(range(len(jobs))))
    processes: dict[Any, Any] = {}
    running: dict[Any, int] = {}

    def start() -> Any:
        pipe, far_end = multiprocessing.Pipe()
        processes[pipe] = _start_worker(far_end, [*processes, pipe], threads, may_fork)
        far_end.close()
        return pipe

    def hand_out(pipe: Any) -> None:
        if not waiting:
            return
        pipe = pipe or start()
        running[pipe] = waiting.pop()
        with suppress(ConnectionError):  # the next read finds the process dead
            pipe.send((attempt, jobs[running[pipe]]))

    try:
        # All start before any is sent to: a large job blocks until its worker has done its imports.
        for pipe in [start() for _ in range(count)]:
            hand_out(pipe)
        on_start()
        while running:
            pipe = cast(Any, wait(list(running))[0])
            index = running.pop(pipe)
            try:
                outcome = pipe.recv()
            except (EOFError, ConnectionError):
                processes[pipe].join()
                outcome = RgbtfuseError(f"The worker process died with status {processes[pipe].exitcode}.")
                processes.pop(pipe).close()
                pipe = None
            hand_out(pipe)
            yield index, outcome
    finally:
        for pipe, process in processes.items():
            if pipe in running:
                process.terminate()
            pipe.close()
        for process in processes.values():
            process.join(_GRACE_SECONDS)
            process.kill()


def _start_worker(pipe: Any, near_ends: list[Any], threads: int, may_fork: bool) -> Any:
    if not (may_fork and sys.platform == "linux" and threading.active_count() == 1):
        process: Any = multiprocessing.get_context("spawn").Process(target=_serve, args=(pipe, [], threads))
        process.start()
        return process
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)  # ends OpenCV's threads, for which a forked process would wait for ever
    try:
        process = multiprocessing.get_context("fork").Process(target=_serve, args=(pipe, near_ends, threads))
        process.start()
    finally:
        cv2.setNumThreads(before)
    return process


def _serve(pipe: Connection, inherited: list[Connection], threads: int) -> None:
    for end in inherited:  # or the parent's closing them would go unnoticed
        end.close()
    os.dup2(2, 1)  # what a tracker prints is no result
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    limit_threads(threads)
    with suppress(EOFError, ConnectionError):
        while True:
            attempt, job = pipe.recv()
            pipe.send(attempt(job))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        os._exit(1)


def _on_one_thread(attempt: Callable[[Any], Any], job: Any) -> Any:
    if thread_count() > 1:
        limit_threads(1)  # Dask starts as many tasks as there are cores
    return attempt(job)


def _on_cluster(
    attempt: Callable[[Any], Any], jobs: Sequence[Any], address: str
) -> Generator[tuple[int, Any], None, None]:
    distributed = import_extra("distributed", "cluster", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            _log.warning("The scheduler at %s has no workers yet. Waiting for some.", address)
        # Bound into a partial, a job is opaque to Dask, which would read tuples and strings as graph parts.
        futures = {
            client.submit(functools.partial(_on_one_thread, attempt, job), pure=False): index
            for index, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = RgbtfuseError(f"The cluster at {address} did not finish the job: {error}")
            yield futures.pop(future), outcome
