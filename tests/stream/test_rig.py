import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rgbtfuse
from rgbtfuse import InputError, Rig

MATRIX = [[2, 0, 80], [0, 2, 60], [1e-5, 0, 1]]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "rig.yaml"
    Rig(MATRIX, 0.9, (320, 240), (80, 60)).save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "matrix: [[2, 0, 80], [0, 2, 60], [1e-5, 0, 1]]",
        "\ufeff# garage\r\nMatrix:\r\n- [2, 0, 80]\r\n\r\n"
        "- [0, 2, 60]\r\n- [0.00001, 0, 1]\r\nVisible-Size: 320x240\r\n",
        "matrix: [2, 0, 80, 0, 2, 60, 1.0e-5, 0, 1]\nthermal_size: 80, 60",
        "matrix:\n  2 0 80\n  0 2 60\n  1E-5 0 1\n",
        '{"version": 1, "matrix": [[2, 0, 80], [0, 2, 60], [1e-05, 0, 1]]}',
    ],
)
def test_a_rig_as_people_save_it(tmp_path, text):
    (tmp_path / "rig.yaml").write_bytes(text.encode())
    assert Rig.load(tmp_path / "rig.yaml").matrix.tolist() == MATRIX


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no settings"),
        ("confidence: 1", "'matrix' is missing"),
        (f"matirx: {MATRIX}", "Did you mean 'matrix'"),
        (f"matrix: {MATRIX[:2]}", "three rows of three"),
        ("matrix: 5", "three rows of three"),
        ("matrix: [[1, 0, 0], [0, .nan, 0], [0, 0, 1]]", "finite"),
        ("matrix: [[1, 2, 0], [2, 4, 0], [0, 0, 1]]", "no inverse"),
        ("matrix: [[0, 0, 0], [0, 0, 0], [0, 0, 0]]", "no inverse"),
        (f"version: 2\nmatrix: {MATRIX}\nlens: 1", "Upgrade"),
        (f"matrix: {MATRIX}\nvisible_size: [0, 5]", "visible_size"),
        ("matrix: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_damaged_rig_is_named(tmp_path, text, message):
    (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"rig\.yaml.*{message}"):
        rgbtfuse.Fuser(rig=tmp_path / "rig.yaml")


def test_a_saved_rig_loads_whole_or_not_at_all(saved, tmp_path):
    assert Rig.load(saved).as_dict() == Rig(MATRIX, 0.9, (320, 240), (80, 60)).as_dict()
    text = saved.read_text().rstrip()
    for length in range(len(text)):
        (tmp_path / "cut.yaml").write_text(text[:length])
        with pytest.raises(InputError, match=r"cut\.yaml"):
            Rig.load(tmp_path / "cut.yaml")


@given(st.integers(0, 140), st.binary(max_size=3) | st.text("-.e9[],: \n", max_size=4).map(str.encode))
def test_any_damage_gives_a_picture_or_a_message(saved, place, junk):
    content, damaged = saved.read_bytes(), saved.with_name("damaged.yaml")
    damaged.write_bytes(content[:place] + junk + content[place + 1 :])
    try:
        warped, coverage = Rig.load(damaged).warp(np.ones((60, 80), np.uint8), (240, 320))
    except InputError:
        return
    assert warped.shape == coverage.shape == (240, 320)
    assert np.isfinite(coverage).all()


def test_frames_that_the_rig_is_not_for_are_refused(saved):
    thermal = np.zeros((60, 80), np.uint8)
    with pytest.raises(
        InputError, match=r"rig\.yaml is for visible frames of 320 x 240, but these are 640 x 480"
    ):
        Rig.load(saved).warp(thermal, (480, 640))
    for matrix in ([[1, 0, 900], [0, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 0], [-0.02, 0, 1]]):
        with pytest.raises(InputError, match="outside the visible one, or folds it"):
            Rig(matrix).warp(thermal, (240, 320))


def test_the_matrix_takes_thermal_pixels_to_visible_ones():
    thermal = np.zeros((60, 80), np.uint16)
    thermal[10, 30] = 1000
    warped, _ = Rig([[2, 0, 80], [0, 2, 60], [0, 0, 1]]).warp(thermal, (240, 320))
    assert warped[80, 140] == warped.max() == 1000


def test_an_identity_rig_changes_nothing():
    visible, thermal = np.random.default_rng(0).integers(0, 256, (2, 48, 64), np.uint8)
    fused = rgbtfuse.Fuser(rig=Rig(np.eye(3)))(visible, thermal)
    np.testing.assert_array_equal(fused, rgbtfuse.Fuser()(visible, thermal))


@pytest.mark.parametrize("levels", [1, 4])
def test_beyond_the_thermal_view_the_visible_picture_shows_with_no_edge(levels):
    rig = Rig([[2, -0.2, 90], [0.2, 2, 50], [0, 0, 1]])
    fuser, hot = rgbtfuse.Fuser(rig=rig, levels=levels), np.full((60, 80), 250, np.uint8)
    outside = cv2.warpPerspective(hot, rig.matrix, (320, 240)) == 0
    visible = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    np.testing.assert_array_equal(fuser(visible, hot)[outside], visible[outside])
    flat = fuser(np.full((240, 320), 50, np.uint8), hot).astype(int)
    steepest = max(np.abs(np.diff(flat, axis=axis)).max() for axis in (0, 1))
    assert np.ptp(flat) > 90
    assert steepest < np.ptp(flat) / 10
