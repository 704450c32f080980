import json
import shutil

import cv2
import numpy as np
import pytest

from rgbtfuse import InputError
from rgbtfuse.evaluation.datasets import read_dataset
from tests.evaluation.scenes import LAYOUTS, SIZE, path_of, write_boxes, write_sequence


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes(tmp_path, layout):
    boxes = path_of(23)
    folder = write_sequence(tmp_path / "set" / "part" / "one", boxes, layout)
    for root in folder, tmp_path / "set":
        (sequence,) = read_dataset(root)
        assert (sequence.name, sequence.layout, sequence.size, len(sequence)) == ("one", layout, SIZE, 23)
        assert np.flatnonzero(sequence.annotated).tolist() == [*range(0, 23, 10 if layout == "VTUAV" else 1)]
        assert (sequence.truth == boxes)[sequence.annotated].all()
        assert (len(sequence.visible), len(sequence.thermal)) == (23, 0 if layout == "OTB" else 23)


@pytest.mark.parametrize(
    ("folder", "name", "layout", "length", "first_box"),
    [
        ("RGBT234", "elecbike3", "RGBT234", 144, [218, 145, 15, 22]),
        ("GTOT", "Quarreling", "GTOT", 219, [199, 108, 17, 46]),
        ("OTB", "Crossing", "OTB", 120, [204, 150, 17, 50]),
        ("PTB-TIR", "airplane", "PTB-TIR", 380, [420, 136, 53, 130]),
        ("VOT-TIR", "horse", "VOT", 348, [257.53, 218.89, 257.53, 159]),
    ],
)
def test_real_sets(shared, folder, name, layout, length, first_box):
    (sequence,) = read_dataset(shared / "data" / folder, [name])
    assert (sequence.layout, len(sequence), sequence.truth[0, :4].tolist()) == (layout, length, first_box)


def test_list_and_sequence_files_are_followed(dataset):
    (dataset / "list.txt").write_bytes(b"\xef\xbb\xbfleaps\r\n\r\n")
    (dataset / "leaps" / "ir").rename(dataset / "leaps" / "heat")
    (dataset / "leaps" / "sequence").write_text(
        "channels.color=color/%08d.png\nchannels.ir = heat/%08d.png\n"
    )
    (sequence,) = read_dataset(dataset)
    assert sequence.thermal[0] == dataset / "leaps" / "heat" / "00000001.png"


def test_otb_sequences_with_two_targets_or_spare_frames(tmp_path):
    boxes = path_of(81)
    jogging = write_sequence(tmp_path / "Jogging", boxes[:3], "OTB")
    (jogging / "groundtruth_rect.txt").rename(jogging / "groundtruth_rect.1.txt")
    write_boxes(jogging / "groundtruth_rect.2.txt", boxes[3:6])
    write_boxes(write_sequence(tmp_path / "Football1", boxes, "OTB") / "groundtruth_rect.txt", boxes[:74])
    found = {sequence.name: len(sequence.visible) for sequence in read_dataset(tmp_path)}
    assert found == {"Football1": 74, "Jogging.1": 3, "Jogging.2": 3}


def test_check_names_every_fault(cli, dataset):
    assert cli("dataset", "check", dataset).returncode == 0
    for name in (
        "calm/ir/00000007.png",
        "calm/ir/00000009.png",
        "calm/color/00000030.png",
        "leaps/ir/00000001.png",
    ):
        (dataset / name).unlink()
    cut = dataset / "leaps" / "color" / "00000020.png"
    cut.write_bytes(cut.read_bytes()[:80])
    cv2.imwrite(str(dataset / "leaps" / "color" / "00000021.png"), np.zeros((8, 8), np.uint8))
    (dataset / "calm" / "occlusion.tag").write_text("1\n0\n")
    write_sequence(dataset / "bare", path_of(2)).joinpath("groundtruth.txt").unlink()
    result = cli("dataset", "check", dataset)
    assert result.returncode == 2
    for text in (
        "has 28 frames, but",
        "Missing: 00000007.png, 00000009.png",
        "at the end: 00000030.png",
        "at the start: 00000001.png",
        "00000020.png is damaged",
        "00000021.png is 8 x 8",
        "occlusion.tag has 2 values for 30 frames",
        "bare has frames but no ground truth",
    ):
        assert text in result.stdout
    assert len(json.loads(cli("dataset", "check", dataset, "--quick", "--json").stdout)["faults"]) == 4


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("infrared/00002i.png", "00002i.png"),
        ("infrared", "infrared is missing"),
        ("infrared.txt", "infrared.txt is missing"),
    ],
)
def test_an_incomplete_sequence_is_refused(tmp_path, lost, message):
    path = write_sequence(tmp_path / "one", path_of(4), "RGBT234") / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path)


def test_sparse_boxes_do_not_hide_a_lost_pair(tmp_path):
    folder = write_sequence(tmp_path / "one", path_of(25), "VTUAV")
    for camera in "rgb", "ir":
        (folder / camera / "000004.png").unlink()
    with pytest.raises(InputError, match=r"Missing: 000004\.png"):
        read_dataset(folder)


def test_what_is_no_data_set(tmp_path):
    with pytest.raises(InputError, match="holds no sequence"):
        read_dataset(tmp_path)
    with pytest.raises(InputError, match="not a folder"):
        read_dataset(tmp_path / "absent")
    for part in "ab":
        write_sequence(tmp_path / part / "one", path_of(2))
    with pytest.raises(InputError, match="one name"):
        read_dataset(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'one'"):
        read_dataset(tmp_path / "a", ["onne"])
