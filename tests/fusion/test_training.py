import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbtfuse import InputError
from rgbtfuse.fusion.latlrr.projection import load_projection, projection_path
from rgbtfuse.fusion.matrix_files import load_matrix, save_matrix
from rgbtfuse.fusion.training import TrainingSettings, classify_patches, solve_latlrr, train_projection
from tests.fusion.plain_mdlatlrr import plain_latlrr_steps


@pytest.fixture(scope="module")
def training_planes(shared):
    return [cv2.imread(str(path), 0) / 255 for path in sorted((shared / "data/training").iterdir())]


def test_the_solver_agrees_with_the_full_iteration():
    x = np.random.default_rng(0).random((16, 60))
    *_, expected = plain_latlrr_steps(x, 0.4)
    np.testing.assert_allclose(solve_latlrr(x, 0.4), expected, atol=1e-4)


def test_patches_are_classed_as_in_the_paper(training_planes):
    assert [len(group) for group in classify_patches(training_planes, TrainingSettings())] == [2646, 7444]


@pytest.mark.parametrize("size", [8, 16])
def test_shipped_matrices_are_near_the_authors(shared, size):
    ours = load_projection(projection_path(f"l{size}"))
    theirs = load_projection(shared / f"reference/L_{size}.mat")
    assert np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) < 0.07


def test_the_recipe_of_l8_gives_l8(shared, cli, tmp_path):
    shipped, recipe = load_matrix(projection_path("l8"), "projection")
    result = cli("train", shared / "data/training", "--patch-size", 8, "-o", tmp_path / "again.npz")
    assert result.returncode == 0
    again, new_recipe = load_matrix(tmp_path / "again.npz", "projection")
    assert new_recipe == recipe
    np.testing.assert_allclose(again, shipped, atol=1e-4)


def test_too_few_patches_are_counted():
    with pytest.raises(InputError, match="hold 4 detail patches, and 1000 are needed"):
        train_projection([np.random.default_rng(0).random((32, 32))], TrainingSettings())


@given(at=st.floats(0, 1), cut=st.booleans())
def test_a_damaged_matrix_is_refused_or_unharmed(tmp_path_factory, at, cut):
    whole = projection_path("l8").read_bytes()
    index = int(at * (len(whole) - 1))
    path = tmp_path_factory.mktemp("matrix") / "damaged.npz"
    path.write_bytes(whole[:index] + (b"" if cut else bytes([whole[index] ^ 0x55]) + whole[index + 1 :]))
    try:
        outcome = np.array_equal(load_projection(path), load_projection(projection_path("l8")))
    except InputError as error:
        outcome = "damaged.npz" in str(error)
    assert outcome


def test_other_files_are_refused_by_name(tmp_path):
    save_matrix(tmp_path / "atoms.npz", "dictionary", np.eye(64), {})
    save_matrix(tmp_path / "oblong.npz", "projection", np.ones((64, 3)), {})
    save_matrix(tmp_path / "nan.npz", "projection", np.full((64, 64), np.nan), {})
    np.savez(tmp_path / "future.npz", version=2)
    np.savez(tmp_path / "pickled.npz", version=1, kind="projection", matrix=np.array([io.BytesIO()]))
    (tmp_path / "empty.mat").touch()
    causes = {
        "atoms.npz": "holds a dictionary",
        "oblong.npz": "64 x 3",
        "nan.npz": "finite",
        "future.npz": "version 2",
        "pickled.npz": "allow_pickle",
        "empty.mat": "damaged",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            load_projection(tmp_path / name)
