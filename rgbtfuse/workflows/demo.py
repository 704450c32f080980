"""The whole product on generated sequences: fuse, track, score, and show."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import check_output
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.core.workers import WorkerSettings, map_jobs
from rgbtfuse.evaluation import store
from rgbtfuse.evaluation.report import check_report_folder, write_report
from rgbtfuse.evaluation.results import Results, Section
from rgbtfuse.evaluation.runner import evaluate
from rgbtfuse.evaluation.scores import Run
from rgbtfuse.evaluation.sequences import AnnotatedSequence, load_frame
from rgbtfuse.evaluation.trajectories import FAILURE, TRACKED
from rgbtfuse.media.prefetch import prefetch
from rgbtfuse.stream.fuser import Fuser
from rgbtfuse.tracking.registry import DEFAULT_TRACKER, INPUTS, create_tracker
from rgbtfuse.workflows.drawing import FOUND, LOST, WHITE, Colour, canvas_of, draw_box, draw_caption
from rgbtfuse.workflows.outputs import describe
from rgbtfuse.workflows.synthetic.dataset import write_list, write_sequence
from rgbtfuse.workflows.synthetic.scenes import FPS, SCENES, film

CAVEAT = "These figures are synthetic: the scenes are drawn to blind each camera in turn."
VIDEO = "demo.mp4"

_TRACKERS = tuple(dict.fromkeys(("ladcf", DEFAULT_TRACKER)))
_BOTH: Colour = (255, 210, 60)
_LINE = 21  # pixels from one caption to the next

Stage = Callable[[str], AbstractContextManager[Progress]]
"""Takes the name of a stage, and gives the callback for its progress."""


class Demo(NamedTuple):
    """What `run_demo` made."""

    results: Results
    video: Path
    page: Path


def run_demo(
    folder: str | Path,
    *,
    scenes: Sequence[str] = tuple(SCENES),
    workers: int | None = None,
    overwrite: bool = False,
    stage: Stage = lambda name: nullcontext(no_progress),
) -> Demo:
    """Generate sequences in `folder`, score trackers on them, and write a video and a page.

    An earlier demo's files are replaced; any others only with `overwrite`. Workers are new processes, so
    a script must call this under ``if __name__ == "__main__":``, or pass ``workers=1``.
    """
    folder = Path(folder).absolute()
    sequences, runs, video = folder / "synthetic" / "sequences", folder / "synthetic" / "runs", folder / VIDEO
    where = WorkerSettings.parse({"workers": workers})
    _claim(folder, overwrite)

    # The kernels compile in one process while the others draw, and not in all of them later.
    jobs: list[Callable[[], None]] = [_compile]
    jobs += [functools.partial(write_sequence, sequences, name) for name in scenes]
    with stage("Drawing scenes") as progress:
        map_jobs(operator.call, jobs, where, progress)
    write_list(sequences, scenes)
    with stage("Fusing and tracking") as progress:
        results = evaluate(
            sequences,
            runs,
            tracker=_TRACKERS,
            input=INPUTS,
            workers=workers,
            overwrite=True,
            progress=progress,
        )
    for error in results.errors:
        raise error
    with stage("Writing the video") as progress:
        _write_video(results.sections[0], video, progress)
    stories = " ".join(f"{name.title()}: {SCENES[name].story}" for name in scenes)
    preface = f"{CAVEAT} {stories} In the video, the thin white box is the ground truth."
    page = write_report(
        results, folder, title="rgbtfuse demo (synthetic)", preface=preface, video=VIDEO, overwrite=overwrite
    )
    return Demo(results, video, page)


def _claim(folder: Path, overwrite: bool) -> None:
    """Refuse a folder where the demo would replace someone's files, and mark it as the demo's."""
    check_report_folder(folder, overwrite=overwrite)
    mark = folder / "synthetic" / "demo.json"
    overwrite = overwrite or mark.is_file()
    check_output(folder / VIDEO, overwrite=overwrite)
    if mark.parent.exists() and not overwrite:
        raise InputError(f"{mark.parent} is not from a demo. Choose another output, or pass --overwrite.")
    store.write_json(mark, {"note": CAVEAT})


def _compile() -> None:
    first, second = itertools.islice(film("crossover"), 2)
    for name in _TRACKERS:
        with create_tracker(name) as tracker:
            tracker.init(first.visible, first.thermal, first.box)
            tracker.update(second.visible, second.thermal)


def side_by_side(sequence: AnnotatedSequence, runs: Sequence[Run], index: int, fuser: Fuser) -> np.ndarray:
    """Return a frame as visible, thermal and fused panels, each with the runs that read it drawn on."""
    visible, thermal = load_frame(sequence.visible[index]), load_frame(sequence.thermal[index])
    panels = dict(zip(INPUTS, map(canvas_of, (visible, thermal, fuser(visible, thermal))), strict=True))
    for name, panel in panels.items():
        draw_box(panel, sequence.truth[index], WHITE, 1)
        draw_caption(panel, f"{name}: {sequence.name} (synthetic)")
    for run in runs:
        both = run.input == "both"
        panel = panels["fused" if both else str(run.input)]
        trajectory = run.trajectories[sequence.name]["001"]
        failures = np.flatnonzero(trajectory.codes[: index + 1] == FAILURE)
        colour = _BOTH if both else FOUND
        if trajectory.codes[index] == TRACKED:
            draw_box(panel, trajectory.regions[index, :4], colour)
        if len(failures) and index - failures[-1] < FPS // 3:
            colour = LOST
        corner = 0, (2 + both) * _LINE
        draw_caption(panel, f"{run.tracker} on {run.input}, failures: {len(failures)}", corner, colour)
    return np.hstack(list(panels.values()))


def _write_video(section: Section, path: Path, progress: Progress) -> None:
    from rgbtfuse.media.video import VideoWriter

    fuser, total = Fuser(), sum(map(len, section.sequences))

    def frames() -> Iterator[np.ndarray]:
        for sequence in section.sequences:
            for index in range(len(sequence)):
                yield side_by_side(sequence, section.runs, index, fuser)

    writer = VideoWriter(path, FPS, overwrite=True, description=describe(fuser.settings))
    with writer, closing(prefetch(frames())) as ahead:
        for done, frame in enumerate(ahead, 1):
            writer.write(frame)
            progress(done, total)
