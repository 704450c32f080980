"""What each part of Duet contributes: `python -m benchmarks.duet_parts` runs it without each in turn."""

from contextlib import ExitStack
from unittest import mock

from benchmarks.bench_duet import Score, supervise, total
from benchmarks.stress_suite import PARTS, Case, cases
from rgbtfuse import create_tracker
from rgbtfuse.cli.output import print_table
from rgbtfuse.core.workers import map_jobs

# The constants that switch a part off.
WITHOUT = {
    "nothing": {},
    "camera motion": {"camera.LEAST_COHERENCE": 2},
    "coasting and the pause in learning": {"tracker.UNTRUSTED": -2, "tracker.TRUSTED": -1},
    "the wider search": {"search.WEAK": 0},
    "look-alikes": {"search.LESSER": 9},
    "colours": {"search.COLOUR_POWER": 0},
    "a fresh start for a blind camera": {"tracker.BLIND": 0},
    "separate width and height": {"tracker.ASPECT_GAIN": 0},
    "any change of size": {"tracker.ASPECT_GAIN": 0, "tracker.AREA_GAIN": 0},
}


def without_each(case: Case) -> list[Score]:
    sequence, scores = case.sequence(), []
    for constants in WITHOUT.values():
        with ExitStack() as stack:
            for name, value in constants.items():
                stack.enter_context(mock.patch(f"rgbtfuse.tracking.duet.{name}", value))
            scores.append(supervise(create_tracker("duet"), sequence))
    return scores


if __name__ == "__main__":
    parts = (*PARTS, "real")
    columns = [map(total, zip(*map_jobs(without_each, cases(part)), strict=True)) for part in parts]
    cells = ([f"{score.failures:g}, {score.accuracy:.3f}" for score in column] for column in columns)
    print_table(["Without", *parts], zip(WITHOUT, *cells, strict=True), title="Failures, accuracy")
