"""Duet beside CSRT, LADCF and GFS-DCF under the supervised protocol. It takes about five minutes.

CSRT gets, for each sequence, the input on which it fails least, and among those the most accurate.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.harness import Row, median_seconds
from benchmarks.stress_suite import PARTS, TWO_CAMERAS, Case, cases
from rgbtfuse import create_tracker
from rgbtfuse.core.workers import map_jobs
from rgbtfuse.evaluation.protocols.base import ScoringSettings
from rgbtfuse.evaluation.protocols.supervised import Supervised
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.tracking.adapter import Tracker

BEST_CSRT = "CSRT, best input"


class Score(NamedTuple):
    """Sums, which add up over sequences."""

    overlap: float
    scored_frames: float
    failures: float
    seconds: float
    timed_frames: float

    @property
    def accuracy(self) -> float:
        return self.overlap / max(self.scored_frames, 1)

    @property
    def fps(self) -> float:
        return self.timed_frames / self.seconds


def total(scores: Iterable[Score]) -> Score:
    return Score(*np.sum(list(scores), axis=0))


def supervise(tracker: Tracker, sequence: AnnotatedSequence) -> Score:
    """Score one run. Its first two calls may load kernels, and are not timed."""
    protocol = Supervised(ScoringSettings.parse({}), [sequence])
    trajectories = protocol.run(tracker, sequence)
    overlap, scored, failures, _ = protocol.tally(sequence, trajectories, np.ones((1, len(sequence))))[
        "sums"
    ][0]
    seconds = trajectories["001"].seconds[2:]
    return Score(overlap, scored, failures, np.nansum(seconds), np.isfinite(seconds).sum())


def contest(case: Case) -> dict[str, Score]:
    """Run every tracker on one sequence."""
    sequence = case.sequence()
    scores = {name: supervise(create_tracker(name), sequence) for name in ("duet", "ladcf", "gfsdcf")}
    inputs = [
        name for name, camera in zip(("visible", "thermal"), case.footage.cameras, strict=True) if camera
    ]
    csrt = {f"CSRT, {name}": supervise(create_tracker("csrt", name), sequence) for name in [*inputs, "fused"]}
    return (
        scores | csrt | {BEST_CSRT: min(csrt.values(), key=lambda score: (score.failures, -score.accuracy))}
    )


def rows(part: str, results: list[dict[str, Score]]) -> Iterator[Row]:
    """Compare Duet with the others over one set of sequences."""
    duet, best = (total(result[name] for result in results) for name in ("duet", BEST_CSRT))
    targets = {BEST_CSRT: "a third at most", "ladcf": "fewer", "gfsdcf": "fewer"}
    if part == "real":
        targets = dict.fromkeys(targets, "") | {"CSRT, visible": "no more"}
    for name, target in targets.items():
        theirs = sum(result[name].failures for result in results)
        share = f"{duet.failures / theirs:.2f} of its" if theirs else ""
        yield Row(f"{part}: failures", f"{duet.failures:g}", f"{name} {theirs:g}", share, target)
    gain = f"{duet.accuracy - best.accuracy:+.3f}"
    yield Row(
        f"{part}: accuracy", f"{duet.accuracy:.3f}", f"{BEST_CSRT} {best.accuracy:.3f}", gain, "no less"
    )
    case = f"{part}: frames a second, {'every core' if part == 'real' else 'a process on each core'}"
    ratio = f"{duet.fps / best.fps:.1f}x faster"
    yield Row(case, f"{duet.fps:.0f}", f"{BEST_CSRT} {best.fps:.0f}", ratio, "2x faster, and 100")


def _full_hd(magnification: int) -> Row:
    """Time the same target, magnified, in frames of 1920 x 1080."""
    clip = next(case for case in cases("real") if case.footage is TWO_CAMERAS[0]).make()
    box = clip.truth[0] * magnification
    matrix = np.column_stack([magnification * np.eye(2), (960, 400) - box[:2]])
    visible, thermal = (
        [cv2.warpAffine(frame, matrix, (1920, 1080), borderMode=cv2.BORDER_REFLECT) for frame in frames[:30]]
        for frames in clip.frames
    )

    def follow(tracker: Tracker) -> None:
        tracker.init(visible[0], thermal[0], (960, 400, *box[2:]))
        for pair in zip(visible[1:], thermal[1:], strict=True):
            tracker.update(*pair)

    duet, csrt = create_tracker("duet"), create_tracker("csrt", "visible")
    ours, theirs = median_seconds(lambda: follow(duet), lambda: follow(csrt), rounds=3)
    case = f"1920 x 1080, target {box[2]:g} x {box[3]:g}: frames a second"
    return Row(
        case, f"{30 / ours:.0f}", f"CSRT, visible {30 / theirs:.0f}", f"{theirs / ours:.1f}x faster", ""
    )


def run() -> Iterator[Row]:
    yield from rows("real", [contest(case) for case in cases("real")])
    yield from map(_full_hd, (1, 5))
    for part in PARTS:
        yield from rows(part, map_jobs(contest, cases(part)))
