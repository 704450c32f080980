import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rgbtfuse
from rgbtfuse import InputError
from rgbtfuse.tracking.adapter import check_box
from rgbtfuse.tracking.contract import View
from rgbtfuse.tracking.registry import DEFAULT_TRACKER, tracker_class
from tests.tracking.scenes import BOX, ODD_BOXES, follow, moving_target

NAMES = ["ladcf", "gfsdcf", "duet", "csrt", "kcf", "mil"]


def create(name, *arguments, **settings):
    if needs := tracker_class(name).missing():
        pytest.skip(needs)
    return rgbtfuse.create_tracker(name, *arguments, **settings)


def assert_usable(result):
    assert all(type(number) is float and math.isfinite(number) for number in result.box)
    assert min(result.box[2:]) > 0
    assert 0 <= result.confidence <= 1


@pytest.mark.parametrize("name", NAMES)
def test_every_tracker_follows_and_starts_afresh(name):
    tracker = create(name)
    results, boxes = follow(tracker, 4)
    reach = 16 if name == "mil" else 4  # on its own too, MIL jitters by half a box
    np.testing.assert_allclose([result.box for result in results], boxes, atol=reach)
    follow(tracker, 2, size=(131, 97))
    assert follow(tracker, 4)[0] == results
    json.dumps(tracker.settings)


@pytest.mark.parametrize("name", NAMES)
def test_odd_boxes_give_finite_boxes(name):
    tracker = create(name, "visible")
    first, second = moving_target(2)
    for box in ODD_BOXES:
        tracker.init(*first[:2], box)
        assert_usable(tracker.update(*second[:2]))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("level", [0, 255])
def test_blank_frames_give_finite_boxes(name, level):
    tracker = create(name, "thermal")
    scene = next(moving_target(1))[:2]
    blank = [np.full_like(frame, level) for frame in scene]
    for start, then in ((blank, scene), (scene, blank)):
        tracker.init(*start, BOX)
        for frames in (then, start):
            assert_usable(tracker.update(*frames))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 90), (16, 16)])
def test_tiny_frames_give_a_box_or_a_message(name, shape):
    tracker = create(name, "visible")
    frame = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    if name in ("csrt", "kcf", "mil") and min(shape) < 16:
        with pytest.raises(InputError, match="at least 16 x 16"):
            tracker.init(frame, frame, (0, 0, 9, 9))
    else:
        tracker.init(frame, frame, (0, 0, 9, 9))
        assert_usable(tracker.update(frame, frame))


@pytest.mark.parametrize(
    "box",
    [(200, 0, 5, 5), (-9, 0, 9, 5), (0, 0, 0, 5), (0, 0, 5, -5), (0, np.nan, 5, 5), (1, 2, 3), "box", None],
)
def test_impossible_boxes_are_refused(box):
    with pytest.raises(InputError, match="The box"):
        check_box(box, (120, 160))


@given(st.tuples(*[st.floats(-200, 119)] * 2), st.tuples(*[st.floats(1e-6, 1e9)] * 2))
def test_a_box_that_touches_the_frame_is_cut_to_it(corner, reach):
    box = (*corner, *(length - min(start, 0) for start, length in zip(corner, reach, strict=True)))
    x, y, width, height = check_box(box, (120, 160))
    assert min(x, y, width - 1, height - 1) >= 0
    assert x + width <= 160 + 1e-9
    assert y + height <= 120 + 1e-9


@pytest.mark.parametrize("name", ["ladcf", "gfsdcf"])
@pytest.mark.parametrize("settings", [{}, {"levels": 4}, {"precision": "exact", "stride": 3}])
def test_fusing_only_the_window_gives_the_boxes_of_whole_frames(name, settings):
    size, fuser, whole = (331, 247), rgbtfuse.Fuser(**settings), create(name, "visible")
    first, *rest = [fuser(visible, thermal) for visible, thermal, _ in moving_target(5, size)]
    whole.init(first, None, BOX)
    assert follow(create(name, **settings), 5, size)[0] == [whole.update(frame, None) for frame in rest]


def test_the_cost_of_fusion_does_not_follow_the_frame(monkeypatch):
    areas = {}

    def spy(pair, window):
        pixels = pair.visible[window[1] : window[3], window[0] : window[2]]
        areas[pair.visible.shape[1]] = areas.get(pair.visible.shape[1], 0) + pixels.size
        return pixels

    monkeypatch.setattr("rgbtfuse.stream.fuser.PreparedPair.fused", spy)
    for size in ((640, 480), (1920, 1080)):
        follow(create("ladcf"), 3, size)
    assert areas[1920] == pytest.approx(areas[640], rel=0.1)
    assert areas[640] < 640 * 480 * 3


@pytest.mark.parametrize("input", ["visible", "thermal", "fused"])
def test_deeper_types_track_as_eight_bits_do(input):
    tracker = create("ladcf", input)
    for convert in (lambda frame: frame / 255, lambda frame: frame * np.uint16(257)):
        first, *_, (visible, thermal, box) = moving_target(3)
        tracker.init(convert(first[0]), convert(first[1]), BOX)
        assert tracker.update(convert(visible), convert(thermal)).box == pytest.approx(box, abs=2)


def test_thermal_input_with_a_rig_is_in_visible_pixels():
    rig = rgbtfuse.Rig([[2, 0, 0], [0, 2, 0], [0, 0, 1]])
    tracker = create("ladcf", "thermal", rig=rig)
    first, *_, (visible, thermal, box) = moving_target(3)
    tracker.init(first[0], first[1][::2, ::2], BOX)
    assert tracker.update(visible, thermal[::2, ::2]).box == pytest.approx(box, abs=2)
    with pytest.raises(InputError, match="visible"):
        tracker.init(None, thermal[::2, ::2], BOX)


def test_misuse_gets_a_message():
    tracker = create("ladcf")
    visible, thermal, box = next(moving_target(1))
    with pytest.raises(InputError, match="Call init"):
        tracker.update(visible, thermal)
    tracker.init(visible, thermal, box)
    with pytest.raises(InputError, match="changed shape"):
        tracker.update(visible[1:], thermal[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "ladfc"}, "Did you mean 'ladcf'"),
        ({"name": "ladcf", "input": "fusion"}, "Unknown input"),
        ({"name": "ladcf", "level": 2}, "Did you mean 'levels'"),
        ({"name": "ladcf", "vit_model": "x"}, "belongs to another tracker"),
    ],
)
def test_wrong_names_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        rgbtfuse.create_tracker(**arguments)


def test_a_view_hands_out_copies():
    image = np.zeros((4, 5, 3), np.uint8)
    View.of(image).whole_bgr()[:] = 1
    assert not image.any()


def test_the_list_says_what_is_missing(cli):
    listed = json.loads(cli("trackers", "--json").stdout)
    needs = {tracker["name"]: tracker["needs"] for tracker in listed["trackers"]}
    assert needs.keys() >= {*NAMES, "ladcf-deep", "gfsdcf-deep", "nano", "vit"}
    assert needs[DEFAULT_TRACKER] is None
    assert "--vit-model" in needs["vit"]
    assert needs["nano"] in cli("trackers").stdout
