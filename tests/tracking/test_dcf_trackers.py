"""LADCF and GFS-DCF as wholes: against their equations, their authors' boxes and changing targets."""

import cv2
import numpy as np
import pytest
from scipy.io import savemat

import rgbtfuse
from benchmarks.otb_overlap import mean_overlaps
from rgbtfuse import InputError
from rgbtfuse.tracking.contract import View
from rgbtfuse.tracking.dcf.features import intensity_channels, read_colour_names, soft_colour_bins
from rgbtfuse.tracking.dcf.ladcf import Ladcf
from tests.tracking import dcf_reference as reference
from tests.tracking.scenes import BOX, follow, moving_target

both = pytest.mark.parametrize("name", ["ladcf", "gfsdcf"])


def boxes(name, frames, box, **settings):
    tracker = rgbtfuse.create_tracker(name, "visible", **settings)
    tracker.init(frames[0], None, box)
    return np.array([tracker.update(frame, None).box for frame in frames[1:]])


@both
@pytest.mark.parametrize("grey", [False, True])
def test_boxes_follow_the_equations(name, grey):
    frames = [cv2.resize(pair[grey], None, fx=1.7, fy=1.7) for pair in moving_target(4)]
    box, palette = (68.3, 51.0, 41.0, 54.0), intensity_channels() if grey else soft_colour_bins()
    expected = list(reference.track(name, frames, box, palette.table[:, : palette.channels]))
    np.testing.assert_allclose(boxes(name, frames, box), expected, atol=0.02)


@pytest.mark.parametrize("sequence", ["Crossing", "DragonBaby"])
def test_ladcf_is_close_to_its_authors(shared, sequence):
    ours, authors = mean_overlaps("ladcf", shared / "data/OTB" / sequence)
    assert ours >= authors - 0.03


@pytest.mark.parametrize(("sequence", "least"), [("Crossing", 0.7), ("DragonBaby", 0.64)])
def test_gfsdcf_holds_its_target(shared, sequence, least):
    assert mean_overlaps("gfsdcf", shared / "data/OTB" / sequence)[0] >= least


@both
@pytest.mark.parametrize("rate", [0.99, 1.01])
def test_the_size_follows_a_zoom(name, rate):
    scene, (x, y, width, height) = next(moving_target(1))[0], BOX
    zooms = rate ** np.maximum(np.arange(28) - 8, 0)
    turns = (cv2.getRotationMatrix2D((x + width / 2, y + height / 2), 0, zoom) for zoom in zooms)
    frames = [cv2.warpAffine(scene, turn, (160, 120), borderMode=cv2.BORDER_REFLECT) for turn in turns]
    assert boxes(name, frames, BOX)[-1, 2] == pytest.approx(width * zooms[-1], rel=0.05)


@both
def test_a_still_target_stays_put(name):
    np.testing.assert_allclose(boxes(name, [next(moving_target(1))[0]] * 30, BOX)[-1], BOX, atol=0.5)


@both
def test_boxes_do_not_depend_on_threads(name, monkeypatch):
    runs = []
    for threads in "13":
        monkeypatch.setenv("RGBTFUSE_THREADS", threads)
        runs.append(follow(rgbtfuse.create_tracker(name))[0])
    assert runs[0] == runs[1]


@both
def test_grey_frames_track_alike_in_one_plane_or_three(name):
    frames = [thermal for _, thermal, _ in moving_target(3)]
    tripled = [np.dstack([frame] * 3) for frame in frames]
    np.testing.assert_array_equal(boxes(name, tripled, BOX), boxes(name, frames, BOX))


def test_colour_anywhere_in_the_first_frame_selects_colour_features():
    frame, tracker = np.dstack([next(moving_target(1, (400, 300)))[1]] * 3), Ladcf()
    for corner, channels in ((0, 37), (200, 43)):
        frame[-1, -1] = 0, 0, corner
        tracker.init(View.of(frame), BOX)
        assert tracker.blocks[0].features.channels == channels


@both
def test_blank_frames_are_reported_and_teach_nothing(name):
    first, second = (visible for visible, *_ in moving_target(2))
    tracker = rgbtfuse.create_tracker(name, "visible")
    tracker.init(first, None, BOX)
    assert tracker.update(np.zeros_like(first), None) == (BOX, 0, True)
    assert tracker.update(second, None).box == tuple(boxes(name, [first, second], BOX)[0])


def test_intensity_channels_keep_the_inner_products_of_their_splines():
    table = intensity_channels().table.astype(float)
    black, middle = np.array([3, 3, 0, 0, 0, 0]) / 6 - 1 / 6, np.array([0, 0.02, 0.66, 0.32, 0, 0]) - 1 / 6
    assert table[0] @ table[0] == pytest.approx(black @ black)
    assert table[255] @ table[0] == pytest.approx(black[::-1] @ black)
    assert table[115] @ table[115] == pytest.approx(middle @ middle, abs=0.005)


def test_soft_bins_name_their_prototypes():
    table = soft_colour_bins().table[:, :11]
    assert table[[0, 31 * 1024, 31, 32767, 31 + 31 * 32]].argmax(axis=1).tolist() == [0, 1, 8, 9, 10]
    np.testing.assert_allclose(table.sum(axis=1), 0, atol=1e-5)


@both
def test_a_colour_names_table_is_used(name, tmp_path):
    table = np.random.default_rng(0).uniform(-0.3, 0.3, (32768, 10)).astype(np.float32)
    np.save(tmp_path / "names.npy", np.asfortranarray(table))
    savemat(tmp_path / "names.MAT", {"note": 1, "CNnorm": table}, appendmat=False)
    frames = [visible for visible, *_ in moving_target(2)]
    expected = list(reference.track(name, frames, BOX, table))
    for file in ("names.npy", "names.MAT"):
        np.testing.assert_allclose(
            boxes(name, frames, BOX, colour_names=tmp_path / file), expected, atol=0.02
        )


def test_probabilities_are_centred(tmp_path):
    np.save(tmp_path / "names.npy", np.eye(11)[np.arange(32768) % 11])
    np.testing.assert_allclose(
        read_colour_names(tmp_path / "names.npy").table[:11, :11], np.eye(11) - 1 / 11, 1e-6
    )


@pytest.mark.parametrize(
    "table",
    [
        np.zeros((100, 10)),
        np.full((32768, 10), np.nan),
        np.full((32768, 10), 9.0),
        np.array([print]),
        b"",
        None,
    ],
    ids=["short", "nan", "range", "pickle", "empty", "missing"],
)
def test_a_bad_table_is_named(table, tmp_path):
    path = tmp_path / "names.npy"
    if isinstance(table, bytes):
        path.write_bytes(table)
    elif table is not None:
        np.save(path, table)
    with pytest.raises(InputError, match=r"names\.npy"):
        rgbtfuse.create_tracker("ladcf", colour_names=path)
