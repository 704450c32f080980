import math
import os
import subprocess
import sys

import pytest

from rgbtfuse import InputError, RgbtfuseError
from rgbtfuse.core.workers import WorkerSettings, map_jobs, run_jobs


def test_results_keep_their_order():
    assert map_jobs(math.factorial, range(6), WorkerSettings(workers=2)) == [1, 1, 2, 6, 24, 120]


def test_an_error_is_one_jobs_outcome():
    outcomes = dict(run_jobs(math.sqrt, [4, -1, 9], WorkerSettings(workers=1)))
    assert (outcomes[0], outcomes[2]) == (2, 3)
    assert isinstance(outcomes[1], RgbtfuseError)


def test_an_isolated_job_may_take_its_process_down():
    ((_, outcome),) = run_jobs(os._exit, [7], WorkerSettings(), isolate=True)
    assert "status 7" in str(outcome)


@pytest.mark.skipif(sys.platform != "linux", reason="workers fork only on Linux")
def test_forked_workers_can_use_opencv_after_their_parent_has():
    # A function of a script given with -c reaches only a forked worker.
    script = """
import cv2, numpy
from rgbtfuse.core.workers import WorkerSettings, run_jobs
def blur(level):
    print("chatter")
    return int(cv2.GaussianBlur(numpy.full((900, 900), level, "uint8"), (9, 9), 0)[5, 5])
cv2.setNumThreads(4)
blur(0)
print(sorted(run_jobs(blur, [1, 2, 3], WorkerSettings(workers=2), may_fork=True)), cv2.getNumThreads())
"""
    environment = os.environ | {"RGBTFUSE_THREADS": "4"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.stdout == "chatter\n[(0, 1), (1, 2), (2, 3)] 4\n"


def test_a_malformed_scheduler_address():
    pytest.importorskip("distributed", reason="needs the cluster extra")
    with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
        map_jobs(abs, [1], WorkerSettings(scheduler="carrier-pigeon://127.0.0.1"))
