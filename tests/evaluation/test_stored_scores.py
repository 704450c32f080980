"""A drop in tracking quality on the generated sequences fails the check.

After a deliberate change, store the new scores with: python -m tests.evaluation.test_stored_scores
"""

import json
from pathlib import Path

import pytest

from rgbtfuse import create_tracker
from rgbtfuse.evaluation.datasets import read_dataset
from rgbtfuse.evaluation.scores import score_tracker

STORED = Path(__file__).with_name("stored_scores.json")
TRACKERS = "ladcf", "gfsdcf", "duet"
SLACK = 0.02  # processors round differently


def measure(tracker):
    row = score_tracker(
        create_tracker(tracker),
        read_dataset(Path(__file__).parents[2] / "sequences", ["crossover", "darkness"]),
    )
    return {key: round(row[key], 3) for key in ("eao", "accuracy", "failures")}


@pytest.mark.parametrize("tracker", TRACKERS)
def test_scores_have_not_dropped(tracker):
    stored, now = json.loads(STORED.read_text())[tracker], measure(tracker)
    assert now["eao"] >= stored["eao"] - SLACK
    assert now["accuracy"] >= stored["accuracy"] - SLACK
    assert now["failures"] <= stored["failures"]


if __name__ == "__main__":
    STORED.write_text(json.dumps({tracker: measure(tracker) for tracker in TRACKERS}, indent=2) + "\n")
