"""The cost of the harness, its gain from a second core, and `report` beside `vot analysis`."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import DATA, Row, duration, median_seconds, run_command, speed_up
from rgbtfuse import create_tracker
from rgbtfuse.evaluation.datasets import read_dataset
from rgbtfuse.evaluation.results import score_folder
from rgbtfuse.evaluation.runner import evaluate
from rgbtfuse.evaluation.toolkit.workspace import STACK, link_sequence
from rgbtfuse.media.images import read_image

PUBLISHED = DATA / "VOT-RGBT2019-results"
# The stock command, without its request for the latest version.
STOCK_VOT = "from vot.utilities import cli; cli.check_updates = lambda: (False, None); cli.main()"


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Hold this thread, and the processes that it starts, to `count` cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def overhead(folder: Path) -> Iterator[Row]:
    sequences = read_dataset(DATA / "RGBT234")

    def bare() -> None:
        for sequence in sequences:
            tracker = create_tracker("ladcf")
            pairs = zip(map(read_image, sequence.visible), map(read_image, sequence.thermal), strict=True)
            tracker.init(*next(pairs), sequence.truth[0])
            for pair in pairs:
                tracker.update(*pair)

    with on_cores(1):
        ours, plain = median_seconds(
            lambda: evaluate(DATA / "RGBT234", folder, tracker="ladcf", overwrite=True, workers=1),
            bare,
            rounds=3,
        )
    case = "evaluate: ladcf, fused, 457 frames, one core"
    yield Row(
        case,
        duration(ours),
        f"decoding and tracking {duration(plain)}",
        f"{ours / plain - 1:+.1%}",
        "under +10%",
    )


def second_core(folder: Path) -> Iterator[Row]:
    for sequence in read_dataset(DATA / "RGBT234"):
        for copy in range(3):
            link_sequence(folder / "data" / f"{sequence.name}{copy}", sequence)

    def run_on(cores: int) -> None:
        with on_cores(cores):
            experiment = "--tracker", "ladcf", "--input", "visible,thermal,fused"
            run_command("eval", folder / "data", *experiment, "-o", folder / "runs", "--overwrite")

    two, one = median_seconds(lambda: run_on(2), lambda: run_on(1), rounds=1, warm_up=False)
    yield speed_up("rgbtfuse eval: ladcf, 3 inputs, 6 sequences, two cores", two, "one core", one, 1.7)


def published_workspace(folder: Path, copies: int) -> Path:
    """Return a workspace with the published trajectories. It states a frame size, which the toolkit needs."""
    trackers = [path.name for path in PUBLISHED.iterdir()]
    names = []
    for sequence in read_dataset(DATA / "RGBT234-annotations", need_frames=False):
        for copy in range(copies):
            names.append(name := f"{sequence.name}-{copy}")
            link_sequence(folder / "sequences" / name, replace(sequence, size=(640, 480)))
            for tracker in trackers:
                (results := folder / "results" / tracker / "baseline" / name).mkdir(parents=True)
                source = PUBLISHED / tracker / "baseline" / sequence.name / f"{sequence.name}_001.txt"
                shutil.copyfile(source, results / f"{name}_001.txt")
    (folder / "sequences" / "list.txt").write_text("\n".join(names))
    (folder / "stack.yaml").write_text(STACK.read_text().replace("repetitions: 15", "repetitions: 1"))
    (folder / "trackers.ini").write_text("".join(f"[{tracker}]\ncommand = none\n" for tracker in trackers))
    (folder / "config.yaml").write_text("stack: ./stack.yaml\nregistry: [./trackers.ini]\n")
    return folder


def report(folder: Path) -> Iterator[Row]:
    workspace = published_workspace(folder / "60", 1)
    arguments = "report", workspace, "--dataset", workspace / "sequences"

    def stock() -> None:
        command = [sys.executable, "-c", STOCK_VOT, "analysis", "--workspace", workspace, "--name", "scores"]
        subprocess.run(
            command, check=True, capture_output=True, env=os.environ | {"VOT_PERSISTENT_CACHE": "false"}
        )
        (workspace / "analysis" / "scores.json").unlink()  # the toolkit exits with 0 even when it fails

    scores, page, peer = median_seconds(
        lambda: run_command(*arguments, "--json"),
        lambda: run_command(*arguments, "-o", folder / "page"),
        stock,
        rounds=3,
        warm_up=False,
    )
    yield speed_up("rgbtfuse report: 3 trackers, 60 sequences", scores, "vot analysis", peer, 2)
    yield speed_up("rgbtfuse report -o: also the page, plots and tables", page, "vot analysis", peer, 2)
    large = published_workspace(folder / "600", 10)
    many, few = median_seconds(
        *(lambda path=path: score_folder(path, path / "sequences") for path in (large, workspace)),
        rounds=1,
        warm_up=False,
    )
    yield Row(
        "score_folder: 600 sequences",
        duration(many),
        f"60 sequences {duration(few)}",
        f"{many / few:.1f}x the time",
        "about 10x",
    )


def run() -> Iterator[Row]:
    for part in report, overhead, second_core:
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder))
