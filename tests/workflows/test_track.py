import csv
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rgbtfuse
from rgbtfuse.media.images import read_image
from rgbtfuse.tracking.contract import TrackResult, WindowTracker
from rgbtfuse.workflows.drawing import FOUND, LOST, draw_result
from rgbtfuse.workflows.track import parse_box
from tests.media.clips import read_clip, texture, write_folder

SCRIPTED = ("--tracker", "tests.workflows.test_track:Scripted")
START = ("track", "v", "i", "--box", "40,40,32,24")


class Scripted(WindowTracker):
    """Stays put, and loses its target in frames 2 and 3."""

    def init(self, view, box):
        self.box, self.frame = box, 0

    def update(self, view):
        self.frame += 1
        return TrackResult(self.box, 0.5, self.frame in (2, 3))


def scene(index):
    frame = np.full((120, 160), 60, np.uint8)
    frame[40:64, 40 + 2 * index : 72 + 2 * index] = texture(size=(32, 24))[..., 0]
    return frame


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RGBTFUSE_THREADS", "2")
    write_folder(tmp_path / "v", [f"{n}.png" for n in range(6)], scene)
    write_folder(tmp_path / "i", [f"{n}.png" for n in range(6)], lambda n: scene(n).astype(np.uint16) + 7000)
    return tmp_path


def test_boxes_follow_the_target_and_equal_the_library(cli):
    printed = [json.loads(line)["box"] for line in cli(*START).stdout.splitlines()]
    assert np.abs(np.array(printed) - [(40 + 2 * n, 40, 32, 24) for n in range(6)]).max() < 3
    tracker = rgbtfuse.create_tracker()
    with rgbtfuse.open_pairs("v", "i") as pairs:
        tracker.init(*next(pairs)[:2], (40, 40, 32, 24))
        boxes = [tracker.update(pair.visible, pair.thermal).box for pair in pairs]
    assert np.allclose(printed[1:], boxes, atol=0.006)


def test_every_box_format_holds_every_frame(cli, here):
    for name in ("b.txt", "b.csv", "b.json", "b.jsonl"):
        assert cli(*START, *SCRIPTED, "--boxes", name).returncode == 0
    assert np.loadtxt("b.txt", delimiter=",").tolist() == [[40, 40, 32, 24]] * 6
    assert json.loads((here / "b.txt.json").read_text())["settings"]["precision"] == "fast"
    assert [row["lost"] for row in csv.DictReader((here / "b.csv").read_text().splitlines())] == list(
        "001100"
    )
    records = json.loads((here / "b.json").read_text())
    assert records == [json.loads(line) for line in (here / "b.jsonl").read_text().splitlines()]
    assert [(record["frame"], record["lost"]) for record in records] == [(n, n in (2, 3)) for n in range(6)]


def test_a_lost_target_is_shown_as_lost(cli):
    assert "lost in 2" in cli(*START, *SCRIPTED, "-o", "frames").stderr
    assert cli(*START, *SCRIPTED, "-o", "out.mp4").returncode == 0
    for index, (_, decoded) in enumerate(read_clip("out.mp4")):
        lost = index in (2, 3)
        assert tuple(read_image(f"frames/{index}.png")[63, 40]) == (LOST if lost else FOUND)
        _, green, red = decoded[44:60, 71].mean(axis=0)
        assert (red - green if lost else green - red) > 40


@given(st.tuples(*[st.floats(-1e9, 1e9)] * 2, *[st.floats(1e-3, 1e9)] * 2), st.booleans(), st.integers(1, 40))
def test_any_box_can_be_drawn_on_any_frame(box, lost, side):
    assert draw_result(np.zeros((side, side), np.uint16), TrackResult(box, 0.5, lost)).shape == (
        side,
        side,
        3,
    )


@pytest.mark.parametrize(
    "text", ["1,2.5,3,4", "1 2.5 3 4", "(1, 2.5, 3, 4)", "1;2.5;3;4", "1\t2.5\t3\t4\r\n"]
)
def test_boxes_as_people_write_them(text):
    assert parse_box(text) == (1, 2.5, 3, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("v i --box 1,2,3", "not four numbers"),
        ("v i --box 900,2,3,4 -o out.mp4 --boxes out.csv", "outside the frame"),
        ("v i --box 1,2,nan,4", "finite"),
        ("v gone --box 1,2,9,9", "gone: there is no such file"),
        ("v i --box 1,2,9,9 --tracker ladfc", "Did you mean 'ladcf'"),
        ("v i --box 1,2,9,9 --boxes v/3.png --overwrite", "3.png is an input"),
        ("v i --box 1,2,9,9 -o v --overwrite", "v is an input"),
        ("v i --box 1,2,9,9 -o x.mp4 --boxes x.mp4", "named for both"),
        (
            "v i --box 1,2,9,9 --config c.yaml --boxes c.yaml --overwrite",
            "c.yaml is not the name of a file of boxes",
        ),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, here, arguments, message):
    (here / "c.yaml").write_text("levels: 2")
    before = {path: path.is_file() and path.read_bytes() for path in here.rglob("*")}
    done = cli("track", *arguments.split())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert {path: path.is_file() and path.read_bytes() for path in here.rglob("*")} == before


def test_a_bad_frame_leaves_neither_video_nor_boxes(cli, here):
    cv2.imwrite("v/4.png", scene(0)[:50])
    done = cli(*START, *SCRIPTED, "-o", "out.mp4", "--boxes", "out.txt")
    assert "4.png is 160 x 50" in done.stderr
    assert sorted(path.name for path in here.iterdir()) == ["i", "v"]


def test_grey_and_colour_files_may_mix(cli):
    cv2.imwrite("v/4.png", cv2.cvtColor(scene(4), cv2.COLOR_GRAY2BGR))
    assert len(cli(*START, *SCRIPTED).stdout.splitlines()) == 6
