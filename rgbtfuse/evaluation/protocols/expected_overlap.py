"""Expected average overlap (EAO), which both VOT protocols rank by."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from rgbtfuse.evaluation.protocols.base import (
    DISTANCES,
    OVERLAPS,
    PRECISION_AXES,
    SUCCESS_AXES,
    Curve,
    Protocol,
    ScoringSettings,
    Tally,
    ratio,
)
from rgbtfuse.evaluation.regions import bounding_boxes, centre_shifts
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.evaluation.trajectories import Trajectory


class ExpectedOverlapProtocol(Protocol):
    """Averages the overlap that fragments reach by each length, then averages over an interval of lengths."""

    default_interval: ClassVar[tuple[int, int]]
    lag: ClassVar[int] = 0
    """1 where vot-toolkit is the definition: its interval starts, and its padding counts, a frame late."""

    eao_interval: tuple[int, int]

    def __init__(self, settings: ScoringSettings, sequences: Sequence[AnnotatedSequence]) -> None:
        super().__init__(settings, sequences)
        low, high = settings.eao_interval or self.default_interval
        longest = max(map(len, sequences))
        self.eao_interval = (low, min(high, longest) if longest >= low else high)
        self._lengths = np.arange(1, min(longest, 2 * high) + 1)
        self.curves = (
            Curve(
                "eao_curve", "Expected overlap", "Sequence length", "Expected overlap", self._lengths, "eao"
            ),
            Curve("success_curve", "Success while tracking", *SUCCESS_AXES, OVERLAPS, ""),
            Curve("precision_curve", "Precision while tracking", *PRECISION_AXES, DISTANCES, ""),
        )
        self._interval_text = (
            f"EAO averages the expected overlap over lengths {low} to {self.eao_interval[1]}"
        )
        if longest < low:
            self._interval_text = (
                f"EAO is undefined: no sequence reaches its interval of {low} to {high} frames"
            )
        elif longest < high:
            self._interval_text += f" (cut from {high}: no sequence is longer)"

    def _tally_fragments(self, fragments: Iterable[tuple[np.ndarray, bool]], weight: float = 1) -> Tally:
        """Tally fragments, each given as its overlaps from the start frame on and whether it failed."""
        total, count = np.zeros((2, 1, len(self._lengths)))
        for overlaps, failed in fragments:
            later = overlaps[1 : len(self._lengths)]
            means = ratio(np.nancumsum(later), np.cumsum(~np.isnan(later)))
            if failed:
                # Scaling the mean, rather than appending zeros, is right under sparse annotation too.
                reached = np.nan_to_num(means[-1:]).sum() * len(means)
                padded = np.arange(len(means) + 1, len(self._lengths)) - self.lag
                means = np.append(means, reached / np.maximum(padded, 1))
            total[0, 1 : len(means) + 1] += np.nan_to_num(means)
            count[0, 1 : len(means) + 1] += ~np.isnan(means)
        return {"expected": weight * total, "fragments": weight * count}

    def _hits(
        self,
        sequence: AnnotatedSequence,
        trajectory: Trajectory,
        frames: np.ndarray,
        overlap: np.ndarray,
        counted: np.ndarray,
    ) -> np.ndarray:
        """Count the `counted` frames that meet each threshold of overlap, then of distance, then all."""
        boxes, truth = (
            bounding_boxes(trajectory.regions[counted]),
            bounding_boxes(sequence.truth[frames[counted]]),
        )
        distance = np.hypot(*centre_shifts(boxes, truth).T)
        met = (
            (overlap[counted, None] > OVERLAPS).sum(0),
            (distance[:, None] <= DISTANCES).sum(0),
            [len(boxes)],
        )
        return np.concatenate(met, dtype=float)[None]

    def _summarise_fragments(self, tally: Tally) -> Tally:
        curve = ratio(tally["expected"], tally["fragments"])
        inside = curve[..., self.eao_interval[0] - 1 + self.lag : self.eao_interval[1]]
        eao = ratio(np.nansum(inside, -1, keepdims=True), (~np.isnan(inside)).sum(-1, keepdims=True))
        success, precision = np.split(
            ratio(tally["hits"][..., :-1], tally["hits"][..., -1:]), [len(OVERLAPS)], -1
        )
        return {"eao": eao, "eao_curve": curve, "success_curve": success, "precision_curve": precision}
