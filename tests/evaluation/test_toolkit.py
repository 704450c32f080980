"""The real vot-toolkit, with the network cut off, as the reference."""

import json
import socket
from pathlib import Path

import numpy as np
import pytest

from rgbtfuse.evaluation.regions import overlaps
from rgbtfuse.evaluation.results import score_folder
from rgbtfuse.evaluation.toolkit.workspace import STACK
from rgbtfuse.evaluation.trajectories import read_trajectory
from rgbtfuse.tracking import registry
from tests.evaluation.scenes import FOLLOWER, path_of, write_boxes, write_sequence

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise OSError("no network in tests")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setenv("VOT_PERSISTENT_CACHE", "false")
    monkeypatch.setenv("VOT_REGISTRY", "")  # the toolkit appends to it
    monkeypatch.chdir(ROOT)
    yield
    assert not attempts


def analysis(cli, workspace, experiment):
    assert cli("vot", "analysis", "--workspace", workspace, "--name", "scores").returncode == 0
    results = json.loads((workspace / "analysis" / "scores.json").read_text())["results"]
    return [each[0] for each in results[experiment]["results"]]


def test_overlap_is_the_toolkits():
    from vot.region import Polygon, Rectangle, calculate_overlap

    random = np.random.default_rng(0)
    boxes, others = (
        np.dstack([random.integers(-20, 60, (2, 300, 2)), random.integers(8, 70, (2, 300, 2))]) / 2
    )
    x, y, width, height = others.T
    upright = np.column_stack([x, y, x + width, y, x + width, y + height, x, y + height])
    for regions in others, upright, upright + random.uniform(-1.5, 1.5, upright.shape):
        shapes = [
            Rectangle(*row) if len(row) == 4 else Polygon(row.reshape(4, 2).tolist()) for row in regions
        ]
        expected = [
            calculate_overlap(Rectangle(*box), shape, (40, 30))
            for box, shape in zip(boxes, shapes, strict=True)
        ]
        np.testing.assert_allclose(overlaps(boxes, regions, (40, 30)), expected, atol=1e-6)


def test_the_stock_commands_give_our_trajectories_and_scores(cli, evaluate_cli, tmp_path):
    data = write_sequence(tmp_path / "leaps", path_of(130, [8]) + 0.3, "GTOT")
    workspace, flags = tmp_path / "workspace", ("--tracker", "ladcf", "--input", "fused", "--levels", 1)
    assert cli("vot", "init", workspace, "--dataset", data, *flags).stdout.split() == ["ladcf-fused"]
    (ours,) = evaluate_cli(data, *flags, "--eao-interval", "109,115").runs
    assert cli("vot", "evaluate", "--workspace", workspace, "ladcf-fused").returncode == 0
    own, stock = (
        read_trajectory(folder / "ladcf-fused/baseline/leaps" / name, np.empty(0))
        for folder, name in ((tmp_path / "runs", "leaps_001.txt"), (workspace / "results", "leaps_001.bin"))
    )
    np.testing.assert_array_equal(own.codes, stock.codes)
    np.testing.assert_array_equal(own.regions.astype(np.float32), stock.regions)
    averages, eao, curve, failures = analysis(cli, workspace, "baseline")
    assert (averages[0], averages[2][0]) == pytest.approx((ours["accuracy"], ours["robustness"]))
    assert failures[0] == ours["failures"] == 1
    assert np.mean(curve[0][108:115]) == pytest.approx(ours["eao"], abs=1e-6)
    # The toolkit's curve ends with the longest fragment, of 117 frames.
    (same,) = score_folder(workspace, data, eao_interval=(109, 117)).as_json()["runs"]
    assert eao[0] == pytest.approx(same["eao"], abs=1e-6)
    assert cli("vot", "report", "--workspace", workspace, "--name", "page").returncode == 0
    assert "ladcf-fused" in (workspace / "reports" / "page" / "report.html").read_text()


def test_multistart_matches_the_toolkits_analysis(cli, evaluate_cli, dataset, tmp_path):
    workspace = tmp_path / "workspace"
    cli("vot", "init", workspace, "--dataset", dataset, "--tracker", FOLLOWER, "--input", "thermal")
    for name, length, anchors in ("calm", 30, {0: 1, 29: -1}), ("leaps", 50, {0: 1, 20: 1, 35: 1, 49: -1}):
        values = [[anchors.get(frame, 0)] for frame in range(length)]
        write_boxes(workspace / "sequences" / name / "anchor.value", values)
    analyses = [{"type": "multistart_average_ar"}, {"type": "multistart_eao_score", "low": 8, "high": 45}]
    stack = {"title": "2020", "experiments": {"multistart": {"type": "multistart", "analyses": analyses}}}
    (workspace / "stack.yaml").write_text(json.dumps(stack))
    flags = "--protocol", "multistart", "--eao-interval", "8,45", "-o", workspace / "results"
    (ours,) = evaluate_cli(workspace / "sequences", *flags).runs
    averages, eao = analysis(cli, workspace, "multistart")
    assert [ours[key] for key in ("accuracy", "robustness", "eao")] == pytest.approx([*averages[:2], eao[0]])
    assert ours["robustness"] < 0.9


def test_the_checkouts_registry_serves_every_tracker(dataset):
    from vot.dataset import load_sequence
    from vot.tracker import ObjectStatus, Registry

    trackers = Registry([str(ROOT / "trackers")])
    assert {name.rpartition("-")[0] for name in trackers.identifiers()} == set(registry._BUILT_IN)
    assert (ROOT / "configs" / "vot-rgbt2019.yaml").read_text() == STACK.read_text()
    (dataset / "calm" / "sequence").write_text("channels.color=color/%08d.png\nchannels.ir=ir/%08d.png\n")
    sequence = load_sequence(str(dataset / "calm"))
    with trackers["ladcf-thermal"].runtime() as runtime:
        runtime.initialize(sequence.frame(0), [ObjectStatus(sequence.groundtruth(0), {})])
        (status,), _ = runtime.update(sequence.frame(1), [])
    assert status.region.x == pytest.approx(sequence.groundtruth(1).x, abs=4)


def test_refusals(cli, dataset, tmp_path):
    flags = "--tracker", FOLLOWER
    assert "not an empty folder" in cli("vot", "init", dataset, "--dataset", dataset, *flags).stderr
    write_sequence(dataset / "sparse", path_of(12), "VTUAV")
    workspace = tmp_path / "workspace"
    assert "failures: sparse" in cli("vot", "init", workspace, "--dataset", dataset, *flags).stderr
    assert (
        cli("vot", "analysis", "--workspace", workspace, "Follower-fused").returncode == 1
    )  # no results yet
    (workspace / "sequences" / "list.txt").unlink()
    (workspace / "config.yaml").write_text("stack: vot2019/rgbtir\nregistry: []\n")
    assert cli("vot", "analysis", "--workspace", workspace).returncode == 1  # that stack would download
