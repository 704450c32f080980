"""The metrics, compare, train and reproduce commands."""

import csv
import io
import json

import cv2
import numpy as np
import pytest

import rgbtfuse
from rgbtfuse.fusion.latlrr.projection import projection_path
from rgbtfuse.fusion.matrix_files import load_matrix
from rgbtfuse.media.images import read_image, write_image
from rgbtfuse.workflows import reproduce, reproduce_ablations, train
from rgbtfuse.workflows.image_sets import find_sets

SMALL_TRAINING = (
    "--patch-size",
    4,
    "--detail-patches",
    40,
    "--smooth-patches",
    40,
    "--detail-threshold",
    0.2,
)


def picture(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(48, 64)), (0, 0), 1.5)
    return cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def save(path, image):
    write_image(path, image, overwrite=True)


@pytest.fixture
def scenes(tmp_path, monkeypatch):
    """Three scenes in the folders fused, vis and ir of the working folder; their images by number."""
    monkeypatch.chdir(tmp_path)
    images = {n: (picture(n) // 2 + picture(50 + n) // 2, picture(n), picture(50 + n)) for n in (1, 2, 10)}
    for number, triple in images.items():
        for name, image in zip(("fused/F{}.png", "vis/VIS{}.png", "ir/IR{}.tif"), triple, strict=True):
            save(tmp_path / name.format(number), image)
    return images


def assert_refused(result, *words):
    assert result.returncode == 2
    assert not result.stdout
    assert all(word in result.stderr for word in words), result.stderr


def test_metrics_of_folders_as_json_csv_and_a_table(cli, scenes, tmp_path):
    expected = [rgbtfuse.measure(*images) for images in scenes.values()]
    report = json.loads(cli("metrics", "fused", "vis", "ir", "--json", "-o", "scores.csv").stdout)
    assert report["images"] == [
        {"image": f"F{n}.png", "sources": [f"VIS{n}.png", f"IR{n}.tif"], **scores}
        for n, scores in zip(scenes, expected, strict=True)
    ]
    assert report["mean"] == pytest.approx({key: np.mean([s[key] for s in expected]) for key in expected[0]})
    written = (tmp_path / "scores.csv").read_bytes().decode()
    *rows, mean = csv.DictReader(io.StringIO(written))
    assert [float(row["vif"]) for row in rows] == [scores["vif"] for scores in expected]
    assert (mean["image"], float(mean["en"])) == ("mean", report["mean"]["en"])
    assert cli("metrics", "fused", "vis", "ir", "--csv").stdout.splitlines() == written.splitlines()
    table = cli("metrics", "fused", "vis", "ir", "--metrics", "qabf").stdout.split()
    assert table[-2:] == ["mean", f"{report['mean']['qabf']:.4f}"]


def test_metrics_of_files_with_three_sources_and_a_name_like_a_formula(cli, scenes, tmp_path):
    save(tmp_path / "=é.png", scenes[1][0])
    result = cli(
        "metrics", "=é.png", "vis/VIS1.png", "ir/IR1.tif", "vis/VIS2.png", "--csv", "--metrics", "mi"
    )
    expected = rgbtfuse.measure(*scenes[1], scenes[2][1], metrics=["mi"])["mi"]
    assert result.stdout.splitlines()[1] == f"'=é.png,{expected}"


def test_metrics_never_pairs_a_file_with_its_neighbour(cli, scenes, tmp_path):
    (tmp_path / "ir/IR2.tif").rename("ir/IR3.tif")
    assert_refused(cli("metrics", "fused", "vis", "ir"), "IR3.tif", "VIS2.png")
    report = json.loads(cli("metrics", "fused", "vis", "ir", "--pair", "name", "--json").stdout)
    assert [row["image"] for row in report["images"]] == ["F1.png", "F10.png"]


@pytest.mark.parametrize("command", [("metrics", "fused"), ("compare",), ("reproduce", "idle")])
@pytest.mark.parametrize("damage", ["empty", "half", "size", "nan"])
def test_a_bad_image_is_named_and_nothing_is_written(cli, scenes, tmp_path, command, damage):
    path = tmp_path / "ir/IR2.tif"
    if damage in ("empty", "half"):
        path.write_bytes(path.read_bytes()[: 0 if damage == "empty" else 1500])
    else:
        save(path, scenes[2][2][1:] if damage == "size" else np.full((48, 64), np.nan, np.float32))
    assert_refused(cli(*command, "vis", "ir"), "IR2.tif")
    assert {entry.name for entry in tmp_path.iterdir()} == {"fused", "vis", "ir"}


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("metrics fused vis", "two or more sources"),
        ("metrics fused vis nowhere", "nowhere"),
        ("metrics fused vis ir/IR1.tif", "mix files and folders"),
        ("metrics fused vis ir --metrics sssim", "'ssim'"),
        ("metrics fused vis ir -o vis/VIS1.png --overwrite", ".csv"),
        ("metrics fused vis ir --json --csv", "not both"),
        ("compare vis ir --methods idel", "'idle'"),
        ("compare vis ir --methods average --levels 3", "mdlatlrr"),
        ("compare vis ir -o vis/VIS1.png --overwrite", ".html"),
        ("compare vis", "VIS1.png"),
        ("compare vis/VIS1.png", "two or more"),
        ("train vis -o l.npz", "detail patches"),
        ("train vis -o l.mat", ".npz"),
        ("train vis nowhere.png -o l.npz", "nowhere.png"),
        ("train vis -o vis/VIS1.png --overwrite", "is an input"),
        ("train vis -o l.npz --atoms 64", "idle"),
        ("train vis -o d.npz --method idle --entropy-threshold 7", "informative blocks"),
        ("reproduce table vis ir --projection nowhere.npz", "nowhere.npz"),
        ("reproduce ablations vis ir -o out", "--training"),
        ("reproduce ablations vis ir -o out --only level", "'levels'"),
        ("reproduce ablations vis ir -o vis --only levels", "is an input"),
    ],
)
def test_bad_arguments(cli, scenes, tmp_path, arguments, word):
    assert_refused(cli(*arguments.split()), word)
    assert {entry.name for entry in tmp_path.iterdir()} == {"fused", "vis", "ir"}
    np.testing.assert_array_equal(read_image(tmp_path / "vis/VIS1.png"), scenes[1][1])


@pytest.mark.parametrize(
    "sets",
    [
        [("VIS1.png", "IR1.png"), ("VIS10.png", "IR10.png")],
        [("00537D_vis.png", "00537D_ir.png"), ("00537N_vis.jpg", "00537N_ir.jpg")],
        [("rgb_park.png", "ir_park.png"), ("rgb_river_view.png", "ir_river_view.png")],
        [("4901v.bmp", "4901i.bmp"), ("lab_A.tif", "lab_B.tif", "lab_C.tif")],
    ],
)
def test_sets_within_one_folder_put_visible_first(tmp_path, sets):
    for name in sum(sets, ()):
        (tmp_path / name).touch()
    assert [tuple(path.name for path in paths) for paths in find_sets([tmp_path])] == sets


def test_two_copies_of_one_source_are_not_a_set(tmp_path):
    for name in ("IR1.png", "IR1.jpg", "VIS1.png"):
        (tmp_path / name).touch()
    with pytest.raises(rgbtfuse.InputError, match="IR1"):
        find_sets([tmp_path])


def test_compare_writes_one_page_in_which_names_stay_text(cli, scenes, tmp_path):
    (tmp_path / "vis/VIS1.png").rename("vis/<b onclick=x>.png")
    arguments = ("compare", "vis", "ir", "--pair", "order", "--levels", 3, "--pictures", 2, "--json")
    means = json.loads(cli(*arguments).stdout)["means"]
    assert set(means) == {"average", "idle", "laplacian", "mdlatlrr"}
    scores = [rgbtfuse.measure(rgbtfuse.fuse(a, b, levels=3), a, b)["qabf"] for _, a, b in scenes.values()]
    assert means["mdlatlrr"]["qabf"] == pytest.approx(np.mean(scores))
    page = (tmp_path / "compare.html").read_text()
    assert page.count('<img src="data:image/jpeg') == 2 * (2 + 4)
    assert all(f">{score:.3f}<" in page for score in scores)
    assert "<b onclick" not in page
    assert "&lt;b onclick" in page
    assert_refused(cli(*arguments), "--overwrite")


def test_a_trained_projection_fuses_and_names_its_recipe(cli, scenes, tmp_path):
    assert cli("train", "vis", "ir/IR1.tif", "-o", "a.npz", *SMALL_TRAINING).returncode == 0
    assert cli("train", "ir/IR1.tif", "vis/VIS2.png", "vis", "-o", "b.npz", *SMALL_TRAINING).returncode == 0
    assert cli("train", "vis", "ir/IR1.tif", "-o", "c.npz", *SMALL_TRAINING, "--seed", 1).returncode == 0
    (first, recipe), (again, _), (other, _) = (
        load_matrix(tmp_path / f"{n}.npz", "projection") for n in "abc"
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert [image["name"] for image in recipe["images"]] == ["IR1.tif", "VIS1.png", "VIS10.png", "VIS2.png"]
    assert (recipe["settings"]["patch_size"], recipe["settings"]["seed"]) == (4, 0)
    _, a, b = scenes[1]
    assert not np.array_equal(*(rgbtfuse.fuse(a, b, projection=name) for name in ("a.npz", "c.npz")))


def test_a_trained_dictionary_is_the_one_that_idle_would_learn(cli, scenes):
    assert cli("train", "ir/IR1.tif", "vis/VIS1.png", "-o", "d.npz", "--method", "idle").returncode == 0
    _, visible, thermal = scenes[1]
    saved = rgbtfuse.fuse(thermal, visible, method="idle", dictionary="d.npz")
    np.testing.assert_array_equal(saved, rgbtfuse.fuse(thermal, visible, method="idle"))


def test_training_reads_no_more_images_than_it_needs(scenes, monkeypatch):
    monkeypatch.setattr(train, "ENOUGH_PIXELS", 2 * 48 * 64)
    assert len(train.train_files(["vis", "ir"], "d.npz", method="idle", iterations=1)["images"]) == 2


def test_training_maps_raw_thermal_counts_to_a_picture(tmp_path):
    save(tmp_path / "raw.png", picture(0).astype(np.uint16) + 8000)
    assert np.ptp(train.training_plane(tmp_path / "raw.png")) == pytest.approx(1)


@pytest.mark.parametrize("size", [16, 8])
def test_the_shipped_matrices_name_their_recipe(shared, size):
    recipe = load_matrix(projection_path(f"l{size}"), "projection")[1]
    assert recipe["settings"] == train.TrainingSettings(patch_size=size).model_dump()
    paths = train.training_paths([shared / "data/training"])
    assert [image["name"] for image in recipe["images"]] == [path.name for path in paths]


def test_the_table_says_how_far_it_is_from_the_paper(cli, scenes, monkeypatch):
    result = cli("reproduce", "table", "vis", "ir", "--json")
    row = json.loads(result.stdout)["levels"][2]
    entropy = np.mean(
        [rgbtfuse.measure(rgbtfuse.fuse(a, b, levels=3), a, b)["en"] for _, a, b in scenes.values()]
    )
    assert (row["level"], row["ours"]["en"]) == (3, pytest.approx(entropy))
    assert row["difference_percent"]["en"] == pytest.approx(100 * (entropy / 6.74064 - 1))
    assert (result.returncode, "need not match" in result.stderr) == (0, True)
    monkeypatch.setattr(reproduce, "TABLE_PAIRS", 3)
    result = cli("reproduce", "table", "vis", "ir")
    assert (result.returncode, "sd_paper at level 1" in result.stderr, "6.7406" in result.stdout) == (
        1,
        True,
        True,
    )


def test_the_first_row_of_table_1(shared, monkeypatch):
    monkeypatch.setattr(reproduce, "_TABLE", {1: reproduce._TABLE[1]})  # the command runs all four
    (row,) = reproduce.reproduce_table(find_sets([shared / "data/tno21"]))
    assert not row.misses, row.differences


@pytest.mark.parametrize("norm", ["nuclear", "l1"])
def test_levels_fused_one_on_another_equal_those_fused_alone(norm):
    planes = [picture(seed) / np.float32(255) for seed in (0, 1)]
    for levels, fused in enumerate(reproduce_ablations.fuse_levels(planes, 4, norm), 1):
        np.testing.assert_allclose(fused, rgbtfuse.fuse(*planes, levels=levels, norm=norm), atol=1e-4)


def test_ablations_write_a_table_and_a_plot_for_each_study(cli, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(reproduce_ablations, "PATCH_SIZES", (4,))
    monkeypatch.setattr(reproduce_ablations, "SMOOTH_PATCHES", (0, 10))
    monkeypatch.setattr(reproduce_ablations, "STRIDES", (2, 6))
    result = cli("reproduce", "ablations", "vis", "ir", "--training", "vis", "--pairs", 1, "-o", "out")
    assert result.returncode == 0, result.stderr
    tables = {}
    for name, count in {"patches": 4, "levels": 16, "strides": 8}.items():
        tables[name] = list(csv.DictReader(io.StringIO((tmp_path / f"out/{name}.csv").read_text())))
        assert len(tables[name]) == count
        assert read_image(tmp_path / f"out/{name}.png").std() > 5
    _, a, b = scenes[1]
    expected = rgbtfuse.measure(rgbtfuse.fuse(a, b, levels=4, stride=6), a, b)["qabf"]
    last = tables["strides"][-1]
    assert (last["curve"], last["stride"], float(last["qabf"])) == (
        "level 4",
        "6",
        pytest.approx(expected, abs=1e-3),
    )
