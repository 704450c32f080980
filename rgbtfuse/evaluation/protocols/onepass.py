"""One pass from the first frame, scored by precision and success as RGBT234, GTOT or LasHeR define them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rgbtfuse.evaluation.protocols.base import (
    DISTANCES,
    OVERLAPS,
    PRECISION_AXES,
    SUCCESS_AXES,
    Curve,
    Measure,
    Pass,
    Protocol,
    ScoringSettings,
    Tally,
    Trajectories,
    ratio,
)
from rgbtfuse.evaluation.regions import bounding_boxes, centre_shifts, overlaps
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.evaluation.trajectories import FAILURE, START, Trajectory

if TYPE_CHECKING:
    from rgbtfuse.tracking.adapter import Tracker

_RELATIVE_DISTANCES = np.linspace(0, 0.5, 51)
_DEFINITIONS = {
    "rgbt234": "RGBT234: against the nearer of the visible and the thermal box, averaged over sequences. "
    "Precision is at 20 pixels",
    "gtot": "GTOT: against the nearer of the visible and the thermal box, pooled over frames. "
    "Precision is at 5 pixels",
    "lasher": "LasHeR: against init.txt, averaged over sequences. Precision is at 20 pixels",
}


def _first_truth(sequence: AnnotatedSequence) -> np.ndarray:
    return sequence.other_truths.get("init", sequence.truth)


class OnePass(Protocol):
    """No restarts. Boxes are rounded to whole pixels, as in the benchmarks' own toolkits."""

    name = folder = "onepass"
    measures = (
        Measure("success", "Success"),
        Measure("precision", "Precision"),
        Measure("normalised_precision", "Normalised precision"),
    )

    def __init__(self, settings: ScoringSettings, sequences: Sequence[AnnotatedSequence]) -> None:
        super().__init__(settings, sequences)
        layout = sequences[0].layout.lower()
        self._rules = settings.rules or (layout if layout in _DEFINITIONS else "rgbt234")
        self._distances = DISTANCES / 2 if self._rules == "gtot" else DISTANCES
        self.definition = (
            f"One pass, by the rules of {_DEFINITIONS[self._rules]}, normalised precision at 0.2 of the "
            "target's size, and success is the area under its curve."
        )
        axes = (
            (*SUCCESS_AXES, OVERLAPS),
            (*PRECISION_AXES, self._distances),
            ("Centre error threshold (target sizes)", PRECISION_AXES[1], _RELATIVE_DISTANCES),
        )
        self.curves = tuple(
            Curve(f"{key}_curve", label, *axis, key)
            for (key, label, _), axis in zip(self.measures, axes, strict=True)
        )

    def run(self, tracker: "Tracker", sequence: AnnotatedSequence, repetitions: int = 1) -> Trajectories:
        truth = _first_truth(sequence)
        first = int(sequence.in_view(truth).argmax())
        return {"001": Pass(tracker, sequence, range(len(sequence))).to_the_end(first, truth)}

    def check(self, sequence: AnnotatedSequence, trajectories: Trajectories) -> str | None:
        if any((trajectory.codes == FAILURE).any() for trajectory in trajectories.values()):
            return "it has restarts, so it is not one pass. Pass --protocol supervised."
        return None

    def tally(self, sequence: AnnotatedSequence, trajectories: Trajectories, subsets: np.ndarray) -> Tally:
        sums: Any = 0
        for trajectory in trajectories.values():
            overlap, distance, relative, counted = self._errors(sequence, trajectory)
            within = np.less if self._rules == "gtot" else np.less_equal
            hits = np.hstack(
                [
                    overlap[:, None] > OVERLAPS,
                    within(distance[:, None], self._distances),
                    within(relative[:, None], _RELATIVE_DISTANCES),
                    counted[:, None],
                ]
            )
            sums += (subsets * counted) @ hits
        frames = sums[:, -1:]
        return {"hits": sums / (len(trajectories) if self._rules == "gtot" else np.maximum(frames, 1))}

    def summarise(self, tally: Tally) -> Tally:
        shares = ratio(tally["hits"][..., :-1], tally["hits"][..., -1:])
        success, precision, relative = np.split(shares, np.cumsum([len(OVERLAPS), len(self._distances)]), -1)
        gtot = self._rules == "gtot"
        return {
            "success": (np.trapezoid(success, OVERLAPS) if gtot else success.mean(-1))[..., None],
            "precision": precision[..., self._distances == (5 if gtot else 20)],
            "normalised_precision": relative[..., np.isclose(_RELATIVE_DISTANCES, 0.2)],
            "success_curve": success,
            "precision_curve": precision,
            "normalised_precision_curve": relative,
        }

    def _errors(self, sequence: AnnotatedSequence, trajectory: Trajectory) -> tuple[Any, ...]:
        """Return each frame's overlap, centre error in pixels and in target sizes, and whether it counts."""
        length, lasher = len(trajectory), self._rules == "lasher"
        first = bounding_boxes(_first_truth(sequence))
        truths = [first]
        if "visible" in sequence.other_truths and not lasher:
            truths = [bounding_boxes(t) for t in (sequence.truth, sequence.other_truths["visible"])]
        boxes = bounding_boxes(trajectory.regions.round())
        given = (trajectory.codes == START) | (np.arange(length) == 0) & (len(truths) == 1)
        boxes[given] = first[given]
        if lasher:  # a box with no area stands for the one before
            boxes = boxes[np.maximum.accumulate(np.arange(length) * (boxes[:, 2:] > 0).all(axis=1))]
        errors = np.fmin.reduce([_frame_errors(boxes, truth) for truth in truths])
        overlap, distance, relative = -errors[0], errors[1], errors[2]
        if not lasher:
            return overlap, distance, relative, ~np.isnan(truths).any(axis=2).all(axis=0)
        # LasHeR counts a frame whose truth is absent, or touches the top or left edge, as near but missed.
        void = ~(first > 0).all(axis=1)
        overlap[void] = distance[void] = relative[void] = -1
        return overlap, distance, relative, np.ones(length, bool)


def _frame_errors(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    shift = centre_shifts(boxes, truth)
    return np.array([-overlaps(boxes, truth), np.hypot(*shift.T), np.hypot(*(shift / truth[:, 2:]).T)])
