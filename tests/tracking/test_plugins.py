import numpy as np
import pytest

import rgbtfuse
from rgbtfuse import InputError, RgbtfuseError
from rgbtfuse.tracking.contract import PairTracker, TrackResult
from tests.tracking.scenes import BOX, follow, moving_target


class Parrot:
    """Gives the answer that it is told to, and keeps the images that it sees."""

    answer = image = None

    def init(self, image, box):
        pass

    def update(self, image):
        Parrot.image = image.copy()
        image[:] = 0
        if isinstance(Parrot.answer, Exception):
            raise Parrot.answer
        return Parrot.answer


class TwoEyes(PairTracker):
    def init(self, visible, thermal, box):
        pass

    def update(self, visible, thermal):
        return TrackResult((visible.ndim, thermal.ndim, 1, 1))


def parrot(answer, input="visible"):
    Parrot.answer = answer
    return follow(rgbtfuse.create_tracker(f"{__name__}:Parrot", input), 2)[0][0]


def test_the_example_follows_the_target():
    results, boxes = follow(rgbtfuse.create_tracker("trackers.template_matcher:TemplateMatcher"))
    assert [result.box for result in results] == boxes


def test_a_class_sees_whole_bgr_frames_of_each_input():
    _, (visible, thermal, _) = moving_target(2)
    inputs = {
        "visible": visible,
        "thermal": np.dstack([thermal] * 3),
        "fused": rgbtfuse.Fuser()(visible, thermal),
    }
    for input, image in inputs.items():
        parrot(None, input)
        np.testing.assert_array_equal(Parrot.image, image)


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (np.array([1, 2, 3, 4]), ((1, 2, 3, 4), 1, False)),
        (((1, 2, 3, 4), 0.5), ((1, 2, 3, 4), 0.5, False)),
        (((1, 2, 3, 4), 7), ((1, 2, 3, 4), 1, False)),
        (((1, 2, 3, 4), np.nan), ((1, 2, 3, 4), 0, False)),
        ((True, (1, 2, 3, 4)), ((1, 2, 3, 4), 1, False)),
        (TrackResult((1, 2, 3, 4), 0.2, True), ((1, 2, 3, 4), 0.2, True)),
        ((False, (0, 0, 0, 0)), (BOX, 0, True)),
        (None, (BOX, 0, True)),
        ((np.nan, 2, 3, 4), (BOX, 0, True)),
        ((1, 2, 0, 0), (BOX, 0, True)),
    ],
)
def test_the_usual_answers_are_understood(answer, result):
    assert parrot(answer) == result


def test_a_fault_in_a_class_is_located():
    with pytest.raises(InputError, match=r"Parrot\.update returned"):
        parrot((1, 2, 3))
    with pytest.raises(RgbtfuseError, match=r"Parrot failed at .*test_plugins\.py, line \d+: KeyError"):
        parrot(KeyError("scale"))


@pytest.mark.parametrize("reference", ["no_such_module:Tracker", "json:Nothing", "json:JSONDecoder", "a b:c"])
def test_what_is_no_tracker_is_refused(reference):
    with pytest.raises(InputError, match=reference):
        rgbtfuse.create_tracker(reference)


def test_a_pair_tracker_reads_both_frames():
    tracker = rgbtfuse.create_tracker(f"{__name__}:TwoEyes", "thermal")
    assert tracker.input == "both"
    assert follow(tracker, 2)[0][0].box == (3, 2, 1, 1)


def test_an_entry_point_gives_a_name(tmp_path, monkeypatch, cli):
    (package := tmp_path / "example-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: example\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[rgbtfuse.trackers]\nTemplate = trackers.template_matcher:TemplateMatcher\nbroken = absent:Tracker\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    results, boxes = follow(rgbtfuse.create_tracker("template", "thermal"))
    assert results[-1].box == boxes[-1]
    listing = cli("trackers").stdout
    assert "Looks near the last box" in listing
    assert "broken: Cannot load the tracker absent:Tracker" in listing
