import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbtfuse import InputError
from rgbtfuse.evaluation.annotations import read_truth
from rgbtfuse.evaluation.trajectories import read_trajectory

BOXES = [[10, 20.5, 30, 40], [11, 21, 31.25, 41]]


@pytest.mark.parametrize(
    "text",
    [
        "10,20.5,30,40\n11,21,31.25,41",
        "10\t20.5\t30\t40\r\n11\t21\t31.25\t41\r\n\r\n\r\n",
        "\ufeff10;20.5;30;40\n11;21;31.25;41\n",
        "10  20.5 30 40 \n\n 11 21 31.25 41\n",
        "10, 20.5, 30, 40,\n11, 21, 31.25, 41,\n,,,\n",
        "10;20,5;30;40\n11;21;31,25;41\n",
        '"10","20.5","30","40"\n"11","21","31.25","41"\n',
        "\ufeffX,Y,Width,Height\r\n10,20.5,30,40\r\n11,21,31.25,41\r\n",
        "# boxes of run 1\n1e1 20.5 30 40\n11 21 31.25 41\n",
        "x1,y1,x2,y2\n10,20.5,40,60.5\n11,21,42.25,62\n",
        "y,x,h,w\n20.5,10,40,30\n21,11,41,31.25\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (path := tmp_path / "boxes.txt").write_bytes(text.encode())
    assert read_truth(path).tolist() == BOXES


@pytest.mark.parametrize(
    "absent", ["NaN,NaN,NaN,NaN", "nan", "0,0,0,0", "0", "5,5,0,0", "-1,-1,-1,-1", ",,,", "NA,NA,NA,NA"]
)
@pytest.mark.parametrize("row", [0, 1])
def test_an_absent_target_keeps_its_row(tmp_path, absent, row):
    lines = ["1,2,3,4", "5,6,7,8"]
    lines.insert(row, absent)
    (path := tmp_path / "boxes.txt").write_text("\n".join(lines))
    truth = read_truth(path)
    assert np.isnan(truth[row]).all()
    assert np.delete(truth, row, axis=0).tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no boxes"),
        (b"1,2,3,4\n1,2,3\n", "line 2 has 3 numbers"),
        (b"1,2,3,4\n21", "cut short"),
        (b"1,2,3,4\n1,two,3,4\n", "'two' is not a number"),
        (b"1,2,3,inf\n", "too large"),
        (b"1,5 2,5 3,5 4,5\n", "mixes commas and spaces"),
        (b"\xff\xd8\xff\xe0", "not UTF-8"),
    ],
)
def test_bad_files_are_named(tmp_path, content, cause):
    (path := tmp_path / "boxes.txt").write_bytes(content)
    with pytest.raises(InputError, match=rf"boxes\.txt.*{cause}"):
        read_truth(path)


@given(st.lists(st.sampled_from([*'0123,,;. \t\n\n-"#x', "nan", "1e400", "1,2,3,4\n"])).map("".join))
def test_any_text_gives_boxes_or_a_message(tmp_path_factory, text):
    (path := tmp_path_factory.mktemp("fuzz") / "boxes.txt").write_text(text)
    with contextlib.suppress(InputError):
        assert not np.isinf(read_truth(path)).any()
    with contextlib.suppress(InputError):
        trajectory = read_trajectory(path, np.empty(0))
        assert len(trajectory.codes) == len(trajectory.regions)
