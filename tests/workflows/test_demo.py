import functools
import itertools
from pathlib import Path

import av
import numpy as np
import pytest

from rgbtfuse.evaluation.datasets import read_dataset
from rgbtfuse.media.images import read_image
from rgbtfuse.workflows import demo
from rgbtfuse.workflows.synthetic.dataset import write_sequence
from rgbtfuse.workflows.synthetic.scenes import FRAMES, film

SAMPLE = Path(__file__).resolve().parents[2] / "sequences"


def test_the_demo_shows_fusion_helping_and_replaces_only_its_own_files(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "run_demo", functools.partial(demo.run_demo, scenes=["darkness"], workers=1))
    monkeypatch.setattr(demo, "write_sequence", functools.partial(write_sequence, step=3, scale=0.5))
    (tmp_path / "notes.txt").write_text("mine")
    for _ in range(2):
        done = cli("demo", "-o", tmp_path)
        assert done.returncode == 0
    assert "synthetic" in done.stdout
    failures = {row[1]: int(row[4]) for row in map(str.split, done.stdout.splitlines()) if row[0] == "ladcf"}
    assert failures["fused"] < failures["visible"]
    page = (tmp_path / "report.html").read_text()
    assert demo.CAVEAT in page
    assert 'src="demo.mp4"' in page
    with av.open(tmp_path / "demo.mp4") as video:
        assert (video.streams.video[0].frames, video.streams.video[0].codec_context.width) == (112, 3 * 192)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["demo.mp4", "report.html", "synthetic"])
def test_the_demo_refuses_to_replace_other_files(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = cli("demo", "-o", tmp_path)
    assert done.returncode == 2
    assert name in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_scenes_are_seeded_and_outlast_the_eao_interval():
    first, again, other = (next(itertools.islice(film("occlusion", seed), 2, None)) for seed in (0, 0, 1))
    assert np.array_equal(first.visible, again.visible)
    assert np.array_equal(first.thermal, again.thermal)
    assert not np.array_equal(first.visible, other.visible)
    assert FRAMES > 322


@pytest.mark.parametrize(("name", "blind"), [("darkness", 0), ("glare", 0), ("crossover", 1)])
def test_each_condition_hides_the_target_from_one_camera(name, blind):
    contrasts = []
    for frame in film(name, step=12):
        x, y, width, height = map(int, frame.box)
        if frame.hampered:
            crops = [np.atleast_3d(image)[y : y + height, x : x + width, -1] for image in frame[:2]]
            contrasts.append([crop.std() for crop in crops])
    contrast = np.median(contrasts, axis=0)
    assert contrast[blind] < 12
    assert contrast[1 - blind] > 35


def test_the_small_data_set_is_what_its_command_writes(tmp_path):
    stored = {sequence.name: sequence for sequence in read_dataset(SAMPLE, ["darkness", "crossover"])}
    write_sequence(tmp_path, "crossover", step=3, scale=0.5, quality=30)
    (fresh,) = read_dataset(tmp_path)
    assert np.array_equal(fresh.truth, stored["crossover"].truth)
    assert (
        np.abs(read_image(fresh.visible[60]).astype(int) - read_image(stored["crossover"].visible[60])).mean()
        < 2
    )
    assert sum(path.stat().st_size for name in stored for path in (SAMPLE / name).rglob("*.*")) < 2e6
