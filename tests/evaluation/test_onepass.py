"""One-pass scores against the `rgbt` package, on the benchmarks' own ground truth that it ships."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from rgbtfuse.evaluation.results import score_folder
from tests.evaluation.scenes import path_of, write_boxes, write_sequence

rgbt = pytest.importorskip("rgbt", reason="needs the rgbt package, from the dev group")
TRUTH = Path(rgbt.__file__).parent / "gt_file"


@pytest.mark.parametrize(
    ("benchmark", "source", "measures"),
    [
        ("RGBT234", "rgbt234_gt", {"precision": "MPR", "success": "MSR"}),
        ("RGBT210", "groundtruth", {"precision": "PR", "success": "SR"}),
        ("GTOT", "groundtruth", {"precision": "MPR_GTOT", "success": "MSR_GTOT"}),
        (
            "LasHeR",
            "lasher_gt",
            {"precision": "PR_LasHeR", "success": "SR_LasHeR", "normalised_precision": "NPR"},
        ),
    ],
)
def test_scores_match_the_rgbt_package(tmp_path, monkeypatch, benchmark, source, measures):
    from rgbt import metrics, utils
    from rgbt.dataset.basedataset import BaseRGBTDataet

    monkeypatch.setattr(utils, "_strict", benchmark != "GTOT")  # as its RGBT_start() does for GTOT
    # It computes in float32, where an overlap of exactly 0.6 exceeds the threshold 0.6.
    monkeypatch.setattr(utils.load_text, "__defaults__", (np.float64,))
    source, data, random = TRUTH / benchmark / source, tmp_path / benchmark, np.random.default_rng(0)
    if benchmark == "LasHeR":
        small = [path for path in sorted(source.iterdir()) if path.stat().st_size < 4000]
        void = [path for path in small if (utils.load_text(path) <= 0).any()]
        names = [path.stem for path in dict.fromkeys(small[:2] + void[:2])]
        assert void
        for name in names:
            (data / name).mkdir(parents=True)
            for file in "init.txt", "visible.txt", "infrared.txt":
                shutil.copy(source / f"{name}.txt", data / name / file)
    else:
        names = sorted(path.name for path in source.iterdir())[:3]
        for name in names:
            shutil.copytree(source / name, data / name)
    for name in names:
        boxes = utils.load_text(data / name / "init.txt").astype(float)
        boxes += random.normal(0, 1, boxes.shape) * np.linspace(0, 15, len(boxes))[:, None]
        boxes[:, 2:] = boxes[:, 2:].clip(2)
        boxes[5::17, 2:] *= benchmark != "LasHeR"  # which has a rule for empty boxes
        write_boxes(tmp_path / "results" / "noisy" / f"{name}.txt", boxes)

    files = {
        "RGBT234": ("ltwh", "visible.txt", "infrared.txt"),
        "RGBT210": ("ltwh", "init.txt", "init.txt"),
        "GTOT": ("ltrb", "groundTruth_v.txt", "groundTruth_i.txt"),
        "LasHeR": ("ltwh",),
    }[benchmark]
    reference = BaseRGBTDataet(str(source), names, *files)
    (row,) = score_folder(tmp_path / "results", data).as_json()["runs"]
    for key, metric in measures.items():
        result = reference("noisy", str(tmp_path / "results" / "noisy"))
        expected = getattr(metrics, metric)()(reference, result, names)[0]
        assert 0.1 < expected < 0.95
        assert row[key] == pytest.approx(expected, abs=1e-6)


def test_one_pass_never_restarts_and_skips_unannotated_frames(evaluate_cli, tmp_path):
    write_sequence(tmp_path / "uav", path_of(35, [15]), "VTUAV")
    (row,) = evaluate_cli(tmp_path / "uav", "--protocol", "onepass").runs
    assert row["precision"] == 0.5  # frames 0 and 10, but not 20 and 30
    for camera in "rgb", "ir":
        shutil.rmtree(tmp_path / "uav" / camera)
    assert score_folder(tmp_path / "runs", tmp_path / "uav").as_json()["runs"][0]["success"] == row["success"]


def test_plain_otb_results_count_from_one(tmp_path):
    folder = write_sequence(tmp_path / "one", path_of(5), "OTB")
    (tmp_path / "perfect").mkdir()
    shutil.copy(folder / "groundtruth_rect.txt", tmp_path / "perfect" / "perfect_one.txt")
    assert score_folder(tmp_path / "perfect", folder).as_json()["runs"][0]["success"] == pytest.approx(
        20 / 21
    )
