import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rgbtfuse

RANDOM = np.random.default_rng(0)
VISIBLE = RANDOM.random((231, 317, 3), np.float32)
THERMAL = RANDOM.random((231, 317), np.float32) * np.linspace(0, 1, 317, dtype=np.float32)


def test_stream_defaults():
    settings = rgbtfuse.Fuser().settings
    assert (settings["precision"], settings["stride"], settings["levels"]) == ("fast", 4, 2)


def test_a_stream_equals_stills_at_the_same_settings():
    expected = rgbtfuse.fuse(VISIBLE, THERMAL, stride=4, precision="fast")
    assert np.array_equal(rgbtfuse.Fuser()(VISIBLE, THERMAL), expected)


@pytest.mark.parametrize("precision", ["fast", "exact"])
@given(
    xs=st.sets(st.integers(0, 317), min_size=2, max_size=2).map(sorted),
    ys=st.sets(st.integers(0, 231), min_size=2, max_size=2).map(sorted),
    levels=st.integers(1, 4),
    stride=st.sampled_from([4, 4, 4, 3, 6, 8, 13]),
)
def test_a_window_has_the_pixels_of_the_whole_frame(precision, xs, ys, levels, stride):
    fuser = rgbtfuse.Fuser(precision=precision, levels=levels, stride=stride)
    window = fuser.prepare(VISIBLE, THERMAL).fused((xs[0], ys[0], xs[1], ys[1]))
    assert np.array_equal(window, fuser(VISIBLE, THERMAL)[slice(*ys), slice(*xs)])


def test_results_are_not_overwritten_by_later_frames():
    fuser = rgbtfuse.Fuser()
    first = fuser(VISIBLE, THERMAL)
    kept = first.copy()
    fuser(VISIBLE / 2, THERMAL)
    assert np.array_equal(first, kept)


def test_a_stale_thermal_frame_leaves_the_visible_one():
    assert np.array_equal(rgbtfuse.Fuser().prepare(VISIBLE, THERMAL, stale=True).fused(), VISIBLE)


def test_changing_levels_keeps_the_gain():
    visible, raw = (VISIBLE * 255).astype(np.uint8), (THERMAL * 900 + 7000).astype(np.uint16)
    changed, steady = rgbtfuse.Fuser(), rgbtfuse.Fuser(levels=3)
    for fuser in (changed, steady):
        fuser(visible, raw)
    changed.set(levels=3)
    assert np.array_equal(changed(visible, raw + 300), steady(visible, raw + 300))


def test_unequal_frames_are_both_named():
    with pytest.raises(rgbtfuse.InputError, match=r"visible frame is 317 x 231.*thermal frame is 100 x 231"):
        rgbtfuse.Fuser()(VISIBLE, THERMAL[:, :100])
