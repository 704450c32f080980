"""The VOT-RGBT2019 protocol: a tracker that loses its target is started again."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np

from rgbtfuse.evaluation.protocols.base import (
    Failure,
    Measure,
    Pass,
    ScoringSettings,
    Tally,
    Trajectories,
    ratio,
    scored_overlaps,
)
from rgbtfuse.evaluation.protocols.expected_overlap import ExpectedOverlapProtocol
from rgbtfuse.evaluation.regions import bounding_boxes, touches
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.evaluation.trajectories import FAILURE, START, TRACKED, Trajectory

if TYPE_CHECKING:
    from rgbtfuse.tracking.adapter import Tracker

RESTART_DELAY = 5
_IDENTICAL_RUNS = 3  # after these, a tracker is taken to be deterministic


class Supervised(ExpectedOverlapProtocol):
    """Failure at overlap 0, a restart five frames later, and accuracy pooled over frames."""

    name = "supervised"
    folder = "baseline"
    default_interval = (109, 322)
    measures = (
        Measure("eao", "EAO"),
        Measure("accuracy", "Accuracy"),
        Measure("failures", "Failures", 1),
        Measure("failures_tag_weighted", "Tag-weighted failures", 2),
        Measure("robustness", "Robustness"),
    )

    def __init__(self, settings: ScoringSettings, sequences: Sequence[AnnotatedSequence]) -> None:
        super().__init__(settings, sequences)
        self.definition = (
            f"Supervised (VOT-RGBT2019): a failure at overlap 0, and a restart {RESTART_DELAY} frames later. "
            f"{self._interval_text}. Accuracy is the mean overlap, without {settings.burn_in} frames from "
            f"each start. Failures is the total. "
            f"Robustness is exp(-{settings.sensitivity:g} * failures / frames)."
        )

    def run(self, tracker: "Tracker", sequence: AnnotatedSequence, repetitions: int = 1) -> Trajectories:
        runs: list[Trajectory] = []
        while len(runs) < repetitions:
            runs.append(_supervise(tracker, sequence))
            same = (np.array_equal(run.regions, runs[0].regions, equal_nan=True) for run in runs)
            if len(runs) == _IDENTICAL_RUNS and all(same):
                break
        return {f"{number:03d}": run for number, run in enumerate(runs, 1)}

    def check(self, sequence: AnnotatedSequence, trajectories: Trajectories) -> str | None:
        for number, trajectory in trajectories.items():
            marks = trajectory.codes[trajectory.codes >= START]
            if not len(marks) or (marks[::2] != START).any() or (marks[1::2] != FAILURE).any():
                return (
                    f"run {number} is not supervised: starts (1) and failures (2) must alternate. "
                    "For plain boxes, pass --protocol onepass."
                )
        return None

    def tally(self, sequence: AnnotatedSequence, trajectories: Trajectories, subsets: np.ndarray) -> Tally:
        sums = np.zeros((len(subsets), 4))
        hits: Any = 0
        fragments: list[tuple[np.ndarray, bool]] = []
        for trajectory in trajectories.values():
            codes, frames = trajectory.codes, np.arange(len(trajectory))
            overlap = scored_overlaps(sequence, trajectory, frames)
            counted = (codes == TRACKED) & ~np.isnan(overlap)
            for start in np.flatnonzero(codes == START):
                counted[start : start + self.settings.burn_in] = False
            columns = np.where(counted, overlap, 0), counted, codes == FAILURE, np.ones(len(codes))
            sums += subsets[:, frames] @ np.column_stack(columns)
            fragments += _fragments(codes, overlap)
            hits += self._hits(sequence, trajectory, frames, overlap, counted)
        weight = 1 / len(trajectories)
        return {"sums": weight * sums, "hits": weight * hits} | self._tally_fragments(fragments, weight)

    def summarise(self, tally: Tally) -> Tally:
        overlap, counted, failures, frames = np.split(tally["sums"], 4, axis=-1)
        tagged = frames[..., 1:, :]
        weighted = (tagged * failures[..., 1:, :]).sum(-2, keepdims=True)
        return self._summarise_fragments(tally) | {
            "accuracy": ratio(overlap, counted),
            "failures": np.where(frames > 0, failures, np.nan),
            "failures_tag_weighted": ratio(weighted, tagged.sum(-2, keepdims=True)),
            "robustness": np.exp(-self.settings.sensitivity * ratio(failures, frames)),
        }

    def failures(self, sequence: AnnotatedSequence, trajectories: Trajectories) -> list[Failure]:
        first = trajectories[min(trajectories)]
        boxes = bounding_boxes(first.regions)
        return [Failure(int(frame), boxes[frame - 1]) for frame in np.flatnonzero(first.codes == FAILURE)]


def _supervise(tracker: "Tracker", sequence: AnnotatedSequence) -> Trajectory:
    restart: int | None = 0
    with closing(Pass(tracker, sequence, range(len(sequence)))) as run:
        trajectory, truth = run.trajectory, sequence.truth
        for frame, annotated in enumerate(sequence.annotated.tolist()):
            if restart is None:
                run.follow(frame)
                if annotated and not touches(trajectory.regions[frame], truth[frame], sequence.size):
                    trajectory.codes[frame], trajectory.regions[frame] = FAILURE, np.nan
                    restart = frame + RESTART_DELAY
            elif frame >= restart and annotated:
                run.start(frame, truth)
                restart = None
    return trajectory


def _fragments(codes: np.ndarray, overlap: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    failures = np.flatnonzero(codes == FAILURE)
    for index, start in enumerate(np.flatnonzero(codes == START)):
        failed = index < len(failures)
        yield overlap[start : failures[index] if failed else None], failed
