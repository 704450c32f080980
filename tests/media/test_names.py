from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbtfuse import InputError
from rgbtfuse.media.names import list_images, match_names, pair_folders


def folder_of(path, names):
    path.mkdir()
    for name in names.split():
        (path / name).touch()
    return path


def named(groups):
    return [" ".join(path.stem for path in group) for group in groups]


def test_natural_order_without_strays(tmp_path):
    folder = folder_of(tmp_path / "a", "f10.PNG F2.jpg f1.png ._f1.png Thumbs.db notes.txt png")
    assert [path.name for path in list_images(folder)] == ["f1.png", "F2.jpg", "f10.PNG"]


def test_decimal_timestamps_sort_by_value(tmp_path):
    names = ["9.95.png", "10.0.png", "10.05.png", "10.1.png", "10.15.png", "10.2.png"]
    assert [path.name for path in list_images(folder_of(tmp_path / "a", " ".join(names)))] == names


def test_dotted_counters_sort_by_number(tmp_path):
    names = [f"take1.{number}.png" for number in range(1, 13)]
    assert [path.name for path in list_images(folder_of(tmp_path / "a", " ".join(names)))] == names


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("VIS7 VIS10", "IR7 IR10"),
        ("00537D_vis 00537N_vis", "00537D_ir 00537N_ir"),
        ("Jeep_Vis 4901v Marne_01_Vis", "Jeep_IR 4901i Marne_01_IR"),
        ("lytro-01-A lytro-03-A", "lytro-01-B lytro-03-B"),
        ("cam0_001 cam0_002", "cam1_1 cam1_2"),
        ("010_MR-T2 011_MR-T2", "010_CT 011_CT"),
        ("可见1 可见2", "红外1 红外2"),
        ("visible", "thermal"),
    ],
)
def test_names_that_match(first, second):
    groups, unmatched = match_names(
        *([Path(f"{stem}.png") for stem in names.split()] for names in (first, second))
    )
    assert named(groups) == [f"{a} {b}" for a, b in zip(first.split(), second.split(), strict=True)]
    assert not unmatched


@given(
    st.sets(st.integers(0, 12), min_size=1), st.sets(st.integers(0, 12), min_size=1), st.sampled_from("0123")
)
def test_no_file_is_paired_with_its_neighbour(first, second, style):
    patterns = {
        "0": ("VIS{}", "IR{}"),
        "1": ("{:05d}D_vis", "{:05d}D_ir"),
        "2": ("left_{}", "right_{}"),
        "3": ("cam0_{}", "cam1_{}"),
    }[style]
    numbers = [
        {Path(pattern.format(n)): n for n in ns}
        for pattern, ns in zip(patterns, (first, second), strict=True)
    ]
    groups, unmatched = match_names(*map(list, numbers))
    assert all(numbers[0][a] == numbers[1][b] for a, b in groups)
    assert 2 * len(groups) + len(unmatched) == len(first) + len(second)
    assert style == "3" or len(groups) == len(first & second)


def test_a_missing_file_is_named_and_the_rest_pair_only_on_request(tmp_path, caplog):
    folders = [
        folder_of(tmp_path / "v", "VIS1.png VIS2.png VIS4.png"),
        folder_of(tmp_path / "i", "IR1.png IR3.png IR4.png"),
    ]
    with pytest.raises(InputError, match=r"VIS2\.png, .*IR3\.png"):
        pair_folders(folders)
    assert named(pair_folders(folders, "order")) == ["VIS1 IR1", "VIS2 IR3", "VIS4 IR4"]
    assert named(pair_folders(folders, "name")) == ["VIS1 IR1", "VIS4 IR4"]
    assert "VIS2.png" in caplog.text


def test_order_and_names_that_disagree_need_a_choice(tmp_path):
    folders = [
        folder_of(tmp_path / "v", "rgb_sea.png sky_rgb.png"),
        folder_of(tmp_path / "i", "ir_sky.png sea_ir.png"),
    ]
    with pytest.raises(InputError, match="Order and names disagree"):
        pair_folders(folders)
    assert named(pair_folders(folders, "name")) == ["rgb_sea sea_ir", "sky_rgb ir_sky"]


def test_unequal_folders_never_pair_by_order(tmp_path):
    folders = [folder_of(tmp_path / "v", "1.png 2.png"), folder_of(tmp_path / "i", "1.png")]
    with pytest.raises(InputError, match=r"v has 2 and .*i has 1"):
        pair_folders(folders, "order")
