"""A new user's first command."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.harness import Row, duration, median_seconds, run_command


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        caches = {key: str(Path(name, key)) for key in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR")}
        with mock.patch.dict(os.environ, caches):
            (seconds,) = median_seconds(lambda: run_command("demo", "-o", name), rounds=1, warm_up=False)
    yield Row("`rgbtfuse demo`, first run, compilation included", duration(seconds), target="about a minute")
