import csv
import json
import shutil

import pytest

from rgbtfuse.evaluation.results import score_folder
from tests.evaluation.scenes import path_of, write_boxes, write_sequence

HOSTILE = "=1+2 <img src=x onerror=alert(1)> $a_b$ & 50%"


@pytest.fixture
def runs(evaluate_cli, dataset, tmp_path):
    evaluate_cli(dataset)
    return tmp_path / "runs"


@pytest.fixture
def page(cli, evaluate_cli, dataset, tmp_path):
    """A report of two protocols, in which a sequence, a tag and a tracker have a hostile name."""
    folder = write_sequence(dataset / HOSTILE, path_of(20, [12]))
    (folder / f"{HOSTILE}.tag").write_text("1\n" * 20)
    evaluate_cli(dataset)
    evaluate_cli(dataset, "--protocol", "onepass")
    shutil.copytree(tmp_path / "runs/Follower-thermal/baseline", tmp_path / "runs" / HOSTILE / "baseline")
    (tmp_path / "runs" / HOSTILE / "baseline" / "run.json").unlink()
    assert (
        cli("report", tmp_path / "runs", "--dataset", dataset, "-o", tmp_path / "page", "--pdf").returncode
        == 0
    )
    return tmp_path / "page"


def test_names_stay_text_in_every_format(page):
    assert "<img src=x" not in (page / "report.html").read_text()
    assert "&lt;img src=x onerror=alert(1)&gt; $a_b$" in (page / "supervised_eao.svg").read_text()
    assert r"\$a\_b\$ \& 50\%" in (page / "report.tex").read_text()
    for name, column in ("report.csv", "name"), ("sequences.csv", "sequence"), ("tags.csv", "tag"):
        assert f"'{HOSTILE}" in [
            row[column] for row in csv.DictReader((page / name).read_text().splitlines())
        ]
    rows = json.loads((page / "report.json").read_text())["runs"]
    assert sorted(row["name"] for row in rows) == [HOSTILE, "Follower-thermal", "Follower-thermal"]
    assert (page / "onepass_success.pdf").read_bytes().startswith(b"%PDF")


def test_the_page_stands_alone_in_a_browser(page, tmp_path):
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev group")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    alone = shutil.copyfile(page / "report.html", tmp_path / "alone.html").as_uri()
    events = []
    with api.sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        tab.on("request", lambda request: events.append(request.url))
        tab.on("pageerror", events.append)
        tab.goto(alone, timeout=120_000)
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert (tab.locator(".plots img").count(), tab.locator(".failures img").count()) == (4 + 3, 2 * 3)
        assert HOSTILE in tab.locator("table").first.inner_text()
    assert events == [alone]


def test_a_report_replaces_only_its_own_files(cli, runs, dataset, tmp_path):
    (folder := tmp_path / "page").mkdir()
    (folder / "report.tex").write_text("my paper")
    usual = "report", runs, "--dataset", dataset, "-o", folder
    assert (cli(*usual).returncode, [path.read_text() for path in folder.iterdir()]) == (2, ["my paper"])
    (folder / "report.tex").rename(folder / "paper.tex")
    assert [cli(*usual).returncode for _ in range(2)] == [0, 0]
    assert (folder / "paper.tex").read_text() == "my paper"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("calm/calm_001.txt", "1\n1,2,3,4\n", "has 2 frames, but the ground truth has 30"),
        ("calm/calm_001.txt", "", "no boxes"),
        ("calm/calm_001.txt", "1\n" + "7\n" * 29, "neither a box"),
        ("calm/calm_001.txt", "1,2,3,4\n" * 30, "--protocol onepass"),
        ("calm/done.json", '{"format": 1', "damaged"),
        ("run.json", '{"format": 1}', "damaged"),
        ("run.json", '{"format": 2}', "has format 2"),
    ],
)
def test_damaged_results_are_named(cli, runs, dataset, name, content, message):
    (path := runs / "Follower-thermal" / "baseline" / name).write_text(content)
    result = cli("report", runs, "--dataset", dataset)
    assert (result.returncode, result.stdout) == (2, "")
    assert str(path) in result.stderr
    assert message in result.stderr


def test_partial_cover_and_other_truth_are_pointed_out(runs, dataset):
    write_sequence(dataset / "later", path_of(3))
    write_boxes(dataset / "calm" / "groundtruth.txt", path_of(30) + 1)
    cover, truth = score_folder(runs, dataset).notes
    assert "2 of the 3 sequences. No run has later" in cover
    assert "other ground truth than this for calm" in truth


def test_a_folder_without_results(cli, dataset, tmp_path):
    result = cli("report", tmp_path, "--dataset", dataset)
    assert (result.returncode, "holds no trajectories" in result.stderr) == (2, True)
