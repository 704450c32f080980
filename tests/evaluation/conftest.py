import json

import pytest

from tests.evaluation.scenes import FOLLOWER, path_of, write_sequence


@pytest.fixture
def dataset(tmp_path):
    """Two VOT sequences. The follower fails on frames 15 and 30 of `leaps`, counted from 0."""
    write_sequence(tmp_path / "data" / "calm", path_of(30))
    write_sequence(tmp_path / "data" / "leaps", path_of(50, [15, 30]))
    return tmp_path / "data"


@pytest.fixture
def evaluate_cli(cli, tmp_path):
    """Run `eval` with the follower, in this process, into tmp_path/runs. Later flags override these."""

    def run(dataset, *flags):
        usual = "--tracker", FOLLOWER, "--input", "thermal", "--workers", 1, "-o", tmp_path / "runs", "--json"
        result = cli("eval", dataset, *usual, *flags)
        result.runs = json.loads(result.stdout)["runs"] if result.stdout else None
        return result

    return run
