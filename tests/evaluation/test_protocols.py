import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbtfuse import create_tracker
from rgbtfuse.evaluation.datasets import read_dataset
from rgbtfuse.evaluation.protocols.base import ScoringSettings
from rgbtfuse.evaluation.protocols.registry import create_protocol
from rgbtfuse.evaluation.regions import overlaps, touches
from rgbtfuse.evaluation.results import score_folder, score_section
from rgbtfuse.evaluation.scores import Run, score_runs, score_tracker
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.evaluation.store import find_runs
from rgbtfuse.evaluation.trajectories import FAILURE, SKIPPED, START, TRACKED, Trajectory
from tests.evaluation.scenes import FOLLOWER, path_of, picture


def in_memory(boxes, absent=(), **extras):
    truth = boxes.copy()
    truth[list(absent)] = np.nan
    return AnnotatedSequence("scene", truth, thermal=[*map(picture, boxes)], **extras)


def run(sequence, tracker=FOLLOWER, repetitions=1, **settings):
    protocol = create_protocol(ScoringSettings.parse(settings), [sequence])
    return protocol.run(create_tracker(tracker, "thermal"), sequence, repetitions)


def where(trajectory, code):
    return np.flatnonzero(trajectory.codes == code).tolist()


def test_a_restart_comes_five_frames_after_the_failure():
    trajectory = run(in_memory(path_of(40, [15, 37])))["001"]
    assert (where(trajectory, START), where(trajectory, FAILURE)) == ([0, 20], [15, 37])
    assert where(trajectory, SKIPPED) == [16, 17, 18, 19, 38, 39]


def test_unannotated_frames_never_fail_and_delay_a_start():
    trajectory = run(in_memory(path_of(40, [15]), absent=[0, 1, 8, 15, 16, 22, 23]))["001"]
    assert (where(trajectory, START), where(trajectory, FAILURE)) == ([2, 24], [17])


def test_repetitions_stop_after_three_identical_runs():
    sequence = in_memory(path_of(12))
    assert len(run(sequence, repetitions=6)) == 3
    assert len(run(sequence, "tests.evaluation.scenes:Jittery", repetitions=6)) == 6


def by_hand(codes):
    """A trajectory whose every box overlaps the truth [0, 0, 10, 10] by a half."""
    codes = np.array([{"s": START, "t": TRACKED, "f": FAILURE, "-": SKIPPED}[code] for code in codes])
    return Trajectory(
        codes, np.where(codes[:, None] == TRACKED, [0, 0, 10, 5], np.nan), np.full(len(codes), 0.1)
    )


def scores(*codes, tags=None, **settings):
    sequence = AnnotatedSequence("a", np.tile([0, 0, 10, 10], (len(codes[0]), 1)), tags=tags or {})
    trajectories = {f"{number:03d}": by_hand(one) for number, one in enumerate(codes, 1)}
    protocol = create_protocol(ScoringSettings.parse(settings), [sequence])
    return score_runs(protocol, [sequence], [Run("run", "run", None, {"a": trajectories})])[0]


def test_scores_small_enough_to_check_by_hand():
    tags = {"early": np.arange(12) < 4, "middle": np.isin(np.arange(12), [3, 4])}
    row = scores("sttf----sttt", tags=tags, eao_interval=(4, 5), burn_in=2, sensitivity=6)
    # At length 4 the failed fragment has 1 / 3 and the other 1 / 2; at 5 only the failed one counts.
    assert row["eao"] == pytest.approx(((1 / 3 + 1 / 2) / 2 + 1 / 4) / 2)
    assert (row["accuracy"], row["failures"], row["fps"]) == (0.5, 1, 10)
    assert row["robustness"] == pytest.approx(math.exp(-6 / 12))
    assert row["failures_tag_weighted"] == pytest.approx((4 + 2) / (4 + 2 + 7))
    assert [row["tags"][tag]["failures"] for tag in ("early", "middle", "empty")] == [1, 1, 0]


def test_repetitions_are_averaged():
    assert scores("sttf--", "sttttt")["failures"] == 0.5


def test_the_interval_is_cut_to_the_longest_sequence():
    cut, short = scores("s" + "t" * 149), scores("s" + "t" * 107)
    assert (cut["eao"], cut["eao_interval"]) == (0.5, [109, 150])
    assert (short["eao"], short["eao_interval"], short["accuracy"]) == (None, [109, 322], 0.5)


def test_sparse_annotation_scores_as_dense_does():
    boxes = path_of(120)
    sparse = in_memory(boxes, absent=[frame for frame in range(120) if frame % 10])
    rows = [score_tracker(create_tracker(FOLLOWER, "thermal"), [one]) for one in (sparse, in_memory(boxes))]
    assert rows[0]["failures"] == 0
    assert rows[0]["eao"] == pytest.approx(rows[1]["eao"], abs=0.03)


def test_anchors_are_made_where_the_set_has_none():
    passes = run(in_memory(path_of(110)), protocol="multistart")
    assert {int(number): len(one) for number, one in passes.items()} == {0: 110, 50: 60, 100: 101, 109: 110}


EDGES, SIDES = st.integers(-40, 140).map(lambda n: n / 4), st.integers(1, 80).map(lambda n: n / 4)
BOXES = st.tuples(EDGES, EDGES, SIDES, SIDES)


@given(st.lists(st.tuples(BOXES, BOXES), min_size=20, max_size=20))
def test_the_quick_failure_test_agrees_with_overlap(pairs):
    first, second = np.array(pairs).swapaxes(0, 1)
    quick = [touches(box, region, (24, 20)) for box, region in zip(first, second, strict=True)]
    assert quick == (overlaps(first, second, (24, 20)) > 0).tolist()


def test_published_trajectories(shared):
    results = score_folder(shared / "data/VOT-RGBT2019-results", shared / "data/RGBT234-annotations")
    rows = results.as_json()["runs"]
    assert [(row["tracker"], row["failures"]) for row in rows] == [("JMMAC", 39), ("DFAT", 48), ("TAAT", 52)]
    assert [row["eao"] for row in rows] == pytest.approx([0.4726, 0.4162, 0.4159], abs=1e-4)
    assert [row["accuracy"] for row in rows] == pytest.approx([0.6533, 0.6832, 0.6503], abs=1e-4)
    assert [row["distinct"] for row in rows] == [None, False, False]
    assert all(row["intervals"]["eao"][0] < row["eao"] < row["intervals"]["eao"][1] for row in rows)


def test_continuous_overlap_differs_little_from_the_toolkits(shared):
    plain = read_dataset(shared / "data/RGBT234-annotations", need_frames=False)
    stored = find_runs(shared / "data/VOT-RGBT2019-results", [sequence.name for sequence in plain])
    protocol = create_protocol(ScoringSettings(), plain)
    continuous, counted = (
        {row["name"]: row for row in score_section(stored, protocol, sequences).rows}
        for sequences in (plain, [replace(sequence, size=(630, 460)) for sequence in plain])
    )
    for name, row in continuous.items():
        assert row["eao"] == pytest.approx(counted[name]["eao"], abs=0.002)
        assert row["accuracy"] == pytest.approx(counted[name]["accuracy"], abs=0.01)
