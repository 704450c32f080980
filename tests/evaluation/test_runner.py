import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import pytest

from rgbtfuse import Rig
from rgbtfuse.core.settings import read_yaml
from rgbtfuse.evaluation import provenance
from rgbtfuse.evaluation.datasets import read_dataset
from rgbtfuse.evaluation.experiments import plan_runs
from rgbtfuse.evaluation.runner import evaluate
from tests.evaluation.scenes import FOLLOWER, path_of, write_boxes, write_sequence

ROOT = Path(__file__).resolve().parents[2]
TROUBLED = "tests.evaluation.scenes:Troubled"


def trajectories(folder):
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*_001.txt")}


def written(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def wait_for(find):
    deadline = time.monotonic() + 240
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def start(stack, *arguments, **environment):
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def test_eval_and_report_agree(cli, evaluate_cli, dataset, tmp_path):
    result = evaluate_cli(
        dataset, "--input", "visible,thermal,fused", "--method", "average", "--eao-interval", "10,80"
    )
    assert result.returncode == 0
    assert sorted(row["input"] for row in result.runs) == ["fused", "thermal", "visible"]
    for row in result.runs:
        assert (row["tracker"], row["failures"], row["eao_interval"]) == (FOLLOWER, 2, [10, 50])
        assert 0 < row["eao"] < row["accuracy"] < 1 < row["fps"]
    again = cli("report", tmp_path / "runs", "--dataset", dataset, "--eao-interval", "10,80", "--json")
    by_name = [{row["name"]: row for row in rows} for rows in (result.runs, json.loads(again.stdout)["runs"])]
    assert by_name[0] == by_name[1]
    folder = tmp_path / "runs" / "Follower-fused" / "baseline"
    assert (folder / "leaps" / "leaps_001.txt").read_text().split()[15:21] == [*"200001"]
    record = json.loads((folder / "run.json").read_text())
    assert (record["protocol"], record["settings"]["method"]) == ("supervised", "average")
    assert record["versions"]["numpy"] == np.__version__


def test_a_stochastic_tracker_is_repeated(evaluate_cli, dataset, tmp_path):
    evaluate_cli(dataset / "calm", "--tracker", "tests.evaluation.scenes:Jittery")
    assert len(list(tmp_path.glob("runs/*/baseline/calm/calm_0??.txt"))) == 15


def test_one_modality(cli, tmp_path):
    folder = write_sequence(tmp_path / "one", path_of(12), "OTB")
    usual = "eval", folder, "--tracker", FOLLOWER, "--workers", 1, "-o", tmp_path / "runs"
    assert "visible" in cli(*usual).stdout
    refused = cli(*usual, "--input", "fused")
    assert (refused.returncode, "one has only one kind" in refused.stderr) == (2, True)
    (run,) = json.loads(cli("eval", folder, "--workers", 1, "-o", tmp_path / "runs", "--json").stdout)["runs"]
    assert (run["tracker"], run["input"]) == ("ladcf", "visible")


@pytest.mark.parametrize(("table", "tracker"), [("table2", "ladcf"), ("table3", "gfsdcf")])
def test_the_papers_experiments(dataset, table, tracker):
    settings = read_yaml(ROOT / "configs" / f"{table}.yaml")
    assert (settings.pop("protocol"), settings["tracker"]) == ("supervised", f"{tracker}-deep")
    plans = plan_runs(settings | {"tracker": tracker}, read_dataset(dataset))
    inputs = ["visible", "thermal", *(f"fused-levels_{level}" for level in (1, 2, 3, 4))]
    assert [plan.name for plan in plans] == [f"{tracker}-{input}" for input in inputs]
    assert {plan.identity["settings"]["precision"] for plan in plans[2:]} == {"exact"}


def test_settings_cross_only_where_they_apply(dataset):
    settings = {
        "tracker": FOLLOWER,
        "method": "mdlatlrr,average",
        "levels": "1,2",
        "base_weights": [0.3, 0.7],
    }
    assert [plan.variant for plan in plan_runs(settings, read_dataset(dataset))] == [
        {"method": "mdlatlrr", "levels": 1},
        {"method": "mdlatlrr", "levels": 2},
        {"method": "average"},
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input", "termal"], "Did you mean 'thermal'"),
        (["--tracker", "ladfc"], "Did you mean 'ladcf'"),
        (["--levels", "1,9"], "levels cannot be '9'"),
        (["--eao-interval", "30,10"], "eao_interval"),
        (["--tags", "occlusion"], "Unknown tag"),
        (["--sequences", "clam"], "Did you mean 'calm'"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(evaluate_cli, dataset, tmp_path, flags, message):
    result = evaluate_cli(dataset, *flags)
    assert (result.returncode, message in result.stderr, (tmp_path / "runs").exists()) == (2, True, False)


def test_resuming_runs_only_what_is_unfinished(evaluate_cli, dataset, tmp_path):
    evaluate_cli(dataset)
    folder = tmp_path / "runs" / "Follower-thermal" / "baseline"
    whole, kept = trajectories(folder), written(folder / "calm")
    (folder / "leaps" / "done.json").unlink()
    (folder / "leaps" / "leaps_001.txt").write_text("1\n")
    moved = shutil.copytree(dataset, tmp_path / "moved", copy_function=shutil.copy)
    result = evaluate_cli(moved, "--levels", 3)  # which a thermal run does not use
    assert (result.returncode, "Resumed: 1 " in result.stderr) == (0, True)
    assert (trajectories(folder), written(folder / "calm")) == (whole, kept)


@pytest.mark.parametrize(
    "change", ["setting", "repetitions", "truth", "frame", "code", "plug-in", "rig", "record"]
)
def test_other_results_are_never_reused(evaluate_cli, dataset, tmp_path, monkeypatch, change):
    module = f"own_{change.replace('-', '_')}"
    (plugin := tmp_path / f"{module}.py").write_text(
        "from tests.evaluation import scenes\nclass Own(scenes.Follower): ...\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    flags = ["--tracker", f"{module}:Own"]
    if change == "rig":
        Rig(np.eye(3)).save(tmp_path / "rig.yaml")
        flags += ["--rig", tmp_path / "rig.yaml"]
    assert evaluate_cli(dataset, *flags).returncode == 0
    if change == "setting":
        flags, message = [*flags, "--thermal-gain", "off"], "thermal_gain was auto, and is now off"
    elif change == "repetitions":
        flags, message = [*flags, "--repetitions", 2], "repetitions was 1"
    elif change == "truth":
        write_boxes(dataset / "calm" / "groundtruth.txt", path_of(30) + 1)
        message = "the ground truth changed"
    elif change == "frame":
        cv2.imwrite(str(dataset / "leaps" / "ir" / "00000040.png"), np.zeros((64, 96), np.uint8))
        message = "the frames changed"
    elif change == "code":
        versions = provenance._versions() | {"rgbtfuse_code": "newer"}
        monkeypatch.setattr(provenance, "_versions", lambda: versions)
        message = "rgbtfuse_code was"
    elif change == "plug-in":
        plugin.write_text(plugin.read_text() + "GAIN = 2\n")
        message = "tracker_code was"
    elif change == "rig":
        Rig(np.diag([1.01, 1, 1])).save(tmp_path / "rig.yaml", overwrite=True)
        message = "the content of rig"
    else:
        next(tmp_path.rglob("run.json")).unlink()
        message = "no record"
    before = written(tmp_path / "runs")
    refused = evaluate_cli(dataset, *flags)
    assert (refused.returncode, message in refused.stderr, written(tmp_path / "runs")) == (2, True, before)
    assert evaluate_cli(dataset, *flags, "--overwrite").returncode == 0
    assert "Resumed: 2 " in evaluate_cli(dataset, *flags).stderr


def test_overwriting_with_other_settings_leaves_no_old_sequence(evaluate_cli, dataset, tmp_path):
    evaluate_cli(dataset)
    evaluate_cli(dataset / "calm", "--thermal-gain", "off", "--overwrite")
    assert [path.name for path in trajectories(tmp_path / "runs")] == ["calm_001.txt"]


def test_a_damaged_frame_is_named_and_the_rest_go_on(evaluate_cli, dataset):
    (dataset / "calm" / "ir" / "00000009.png").write_bytes(b"")
    result = evaluate_cli(dataset)
    assert (result.returncode, "00000009.png is empty" in result.stderr) == (2, True)
    assert result.runs[0]["missing"] == ["calm"]


def test_a_frame_of_another_size_is_named(evaluate_cli, dataset):
    cv2.imwrite(str(dataset / "calm" / "ir" / "00000009.png"), np.zeros((8, 8), np.uint8))
    result = evaluate_cli(dataset / "calm")
    assert (result.returncode, "ir/00000009.png: " in result.stderr, result.runs) == (2, True, [])


def test_crashes_are_reported_and_the_rest_go_on(cli, evaluate_cli, dataset, tmp_path):
    write_sequence(dataset / "raises", path_of(5), level=1)
    write_sequence(dataset / "dies", path_of(5), level=2)
    result = evaluate_cli(dataset, "--tracker", f"{TROUBLED},{FOLLOWER}", "--workers", 2)
    assert result.returncode == 1
    assert "Troubled-thermal failed on raises: " in result.stderr
    assert "RuntimeError: out of luck" in result.stderr
    assert "failed on dies: The worker process died with status 9" in result.stderr
    assert [(row["missing"], row["failures"]) for row in result.runs] == [([], 2), (["dies", "raises"], 2)]
    later = cli("report", tmp_path / "runs" / "Troubled-thermal", "--dataset", dataset)
    assert (later.returncode, "only 2 of 4 sequences" in later.stdout) == (2, True)


def test_a_killed_run_resumes(evaluate_cli, dataset, tmp_path, monkeypatch):
    write_sequence(dataset / "held", path_of(20), level=3)
    monkeypatch.setenv("GATE", str(gate := tmp_path / "gate"))
    gate.touch()
    with ExitStack() as stack:
        start(
            stack,
            "rgbtfuse",
            "eval",
            dataset,
            "--tracker",
            TROUBLED,
            "--input",
            "thermal",
            "--workers",
            1,
            "-o",
            tmp_path / "runs",
        )
        wait_for(lambda: list(tmp_path.glob("waiting-*")))
    gate.unlink()
    assert "Resumed: 1 " in evaluate_cli(dataset, "--tracker", TROUBLED).stderr
    evaluate(dataset, tmp_path / "whole", tracker=TROUBLED, input="thermal", workers=1)
    assert trajectories(tmp_path / "runs") == trajectories(tmp_path / "whole")


def test_a_cluster_that_loses_a_worker_gives_the_local_results(dataset, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    write_sequence(dataset / "held", path_of(20), level=3)
    monkeypatch.setenv("GATE", str(gate := tmp_path / "gate"))
    gate.touch()
    with ExitStack() as stack:
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
        cluster = distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback)
        address = stack.enter_context(cluster).scheduler_address
        options = (
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
            "--no-dashboard",
            "--no-nanny",
            "--nthreads",
            1,
        )
        workers = [
            start(stack, "distributed.cli.dask_worker", address, *options, "--local-directory", tmp_path)
            for _ in range(2)
        ]
        wait_for(lambda: len(cluster.scheduler.workers) == 2)
        flags = "--tracker", TROUBLED, "--input", "thermal", "--scheduler", address, "-o", tmp_path / "runs"
        run = start(stack, "rgbtfuse", "eval", dataset, *flags)
        (waiting,) = wait_for(lambda: list(tmp_path.glob("waiting-*")))
        victim = next(worker for worker in workers if waiting.name == f"waiting-{worker.pid}")
        victim.kill()
        victim.wait()
        gate.unlink()
        assert run.wait(240) == 0
    evaluate(dataset, tmp_path / "local", tracker=TROUBLED, input="thermal", workers=1)
    assert len(trajectories(tmp_path / "runs")) == 3
    assert trajectories(tmp_path / "runs") == trajectories(tmp_path / "local")
