"""The VOT 2020 protocol: a pass from each anchor frame, with no restarts."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rgbtfuse.core.errors import InputError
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
from rgbtfuse.evaluation.regions import bounding_boxes
from rgbtfuse.evaluation.sequences import AnnotatedSequence

if TYPE_CHECKING:
    from rgbtfuse.tracking.adapter import Tracker

ANCHOR_SPACING = 50
FAILURE_OVERLAP = 0.1
GRACE_FRAMES = 10


def anchors(sequence: AnnotatedSequence) -> np.ndarray:
    """Return the sequence's anchors, or make them: every 50 frames and at the end, facing the longer side."""
    if sequence.anchors is not None:
        return sequence.anchors * sequence.annotated
    annotated = np.flatnonzero(sequence.annotated)
    wanted = [*range(0, annotated[-1], ANCHOR_SPACING), annotated[-1]]
    frames = annotated[np.searchsorted(annotated, wanted)]
    directions = np.zeros(len(sequence))
    directions[frames] = np.where(2 * frames < len(sequence), 1, -1)
    return directions


def _passes(sequence: AnnotatedSequence) -> dict[str, range]:
    directions = anchors(sequence)
    return {
        f"{frame:08d}": range(frame, len(sequence)) if directions[frame] > 0 else range(frame, -1, -1)
        for frame in np.flatnonzero(directions).tolist()
    }


class MultiStart(ExpectedOverlapProtocol):
    """Scores as vot-toolkit's multi-start analyses do."""

    name = folder = "multistart"
    default_interval = (115, 755)
    lag = 1
    measures = (Measure("eao", "EAO"), Measure("accuracy", "Accuracy"), Measure("robustness", "Robustness"))

    def __init__(self, settings: ScoringSettings, sequences: Sequence[AnnotatedSequence]) -> None:
        super().__init__(settings, sequences)
        self.definition = (
            f"Multi-start (VOT 2020): a pass from each anchor, which fails after {GRACE_FRAMES} frames in a "
            f"row with overlap at most {FAILURE_OVERLAP}. {self._interval_text}. Accuracy is the mean "
            "overlap before failure, and robustness the share of frames before it."
        )

    def run(self, tracker: "Tracker", sequence: AnnotatedSequence, repetitions: int = 1) -> Trajectories:
        if not (passes := _passes(sequence)):
            raise InputError("anchor.value marks no annotated frame. Delete it to have anchors made.")
        return {
            number: Pass(tracker, sequence, frames).to_the_end(0, sequence.truth)
            for number, frames in passes.items()
        }

    def frames(self, sequence: AnnotatedSequence, number: str) -> range:
        return _passes(sequence).get(number, range(0))

    def check(self, sequence: AnnotatedSequence, trajectories: Trajectories) -> str | None:
        for number in sorted(_passes(sequence).keys() ^ trajectories.keys()):
            return f"its runs and the data set's anchors differ at frame {int(number)}, counted from 0."
        return None

    def tally(self, sequence: AnnotatedSequence, trajectories: Trajectories, subsets: np.ndarray) -> Tally:
        sums = np.zeros((len(subsets), 4))
        fragments = []
        hits: Any = 0
        for number, frames, overlap, survived in self._assess(sequence, trajectories):
            before = np.arange(len(frames)) < survived
            counted = before & ~np.isnan(overlap)
            columns = np.where(counted, overlap, 0), counted, before, np.ones(len(frames))
            sums += subsets[:, frames] @ np.column_stack(columns)
            hits += self._hits(
                sequence, trajectories[number], frames, overlap, counted & (frames != frames[0])
            )
            fragments.append((overlap * before, survived < len(frames)))
        # Robustness is taken within each sequence, and weighted by the sequence's length.
        length = subsets.sum(axis=1)
        sums[:, 2], sums[:, 3] = length * np.nan_to_num(ratio(sums[:, 2], sums[:, 3])), length
        return {"sums": sums, "hits": hits} | self._tally_fragments(fragments)

    def summarise(self, tally: Tally) -> Tally:
        overlap, counted, survived, frames = np.split(tally["sums"], 4, axis=-1)
        measures = {"accuracy": ratio(overlap, counted), "robustness": ratio(survived, frames)}
        return self._summarise_fragments(tally) | measures

    def failures(self, sequence: AnnotatedSequence, trajectories: Trajectories) -> list[Failure]:
        return [
            Failure(int(frames[survived]), bounding_boxes(trajectories[number].regions)[survived])
            for number, frames, _, survived in self._assess(sequence, trajectories)
            if survived < len(frames)
        ]

    def _assess(
        self, sequence: AnnotatedSequence, trajectories: Trajectories
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
        """Yield each pass's number, frames and overlaps, and the count of frames before its failure."""
        passes = _passes(sequence)
        for number, trajectory in trajectories.items():
            frames = np.array(passes[number])
            overlap = scored_overlaps(sequence, trajectory, frames)
            annotated = np.flatnonzero(~np.isnan(overlap))
            low = np.append(0, np.cumsum(overlap[annotated] <= FAILURE_OVERLAP))
            lost = np.flatnonzero(low[GRACE_FRAMES:] - low[:-GRACE_FRAMES] == GRACE_FRAMES)
            yield number, frames, overlap, int(annotated[lost[0]]) if len(lost) else len(frames)
