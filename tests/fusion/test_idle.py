import cv2
import numpy as np
import pytest
from scipy import ndimage

from rgbtfuse import Fuser, InputError, fuse, measure
from rgbtfuse.fusion.matrix_files import save_matrix
from rgbtfuse.fusion.methods import idle
from rgbtfuse.fusion.sparse.learning import cosine_atoms
from rgbtfuse.media.images import read_image
from rgbtfuse.workflows.image_sets import find_sets


def scene(seed=0, shape=(72, 96)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1)
    return cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def focused_in_parts(sharp, parts):
    shots = [cv2.GaussianBlur(sharp, (0, 0), 2) for _ in range(parts)]
    for shot, columns in zip(shots, np.array_split(np.arange(sharp.shape[1]), parts), strict=True):
        shot[:, columns] = sharp[:, columns]
    return shots


def qabf(images, **settings):
    return measure(fuse(*images, **settings), *images, metrics=["qabf"])["qabf"]


@pytest.fixture
def learnings(monkeypatch):
    """What each attempt to learn a dictionary gave."""
    results, learn = [], idle.learn_atoms
    monkeypatch.setattr(idle, "learn_atoms", lambda *given: results.append(learn(*given)) or results[-1])
    return results


@pytest.mark.parametrize("method", ["idle", "laplacian"])
@pytest.mark.parametrize("parts", [2, 3])
def test_shots_focused_in_parts_give_the_sharp_scene(method, parts):
    shots = focused_in_parts(scene(), parts)
    assert (
        cv2.PSNR(fuse(*shots, method=method), scene()) > cv2.PSNR(fuse(*shots, method="average"), scene()) + 8
    )


def test_the_seed_alone_decides_the_result(monkeypatch):
    images = scene(1) / 255, scene(2) / 255
    monkeypatch.setenv("RGBTFUSE_THREADS", "1")
    first = fuse(*images, method="idle")
    monkeypatch.setenv("RGBTFUSE_THREADS", "3")
    np.testing.assert_array_equal(fuse(*images, method="idle"), first)
    assert not np.array_equal(fuse(*images, method="idle", seed=1), first)


@pytest.mark.parametrize("low_weights", ["local", "image"])
def test_low_frequencies_follow_equation_13(low_weights):
    planes = np.array([scene(1) / 255, scene(2) / 900])
    lows = ndimage.gaussian_filter(planes, (0, 3, 3), mode="mirror")
    energy = (planes - lows) ** 2
    local = ndimage.uniform_filter(energy, (1, 9, 9), mode="mirror")
    weights = np.sqrt(local if low_weights == "local" else energy.sum(axis=(1, 2), keepdims=True))
    no_details = fuse(*planes, method="idle", coding_tolerance=16, low_weights=low_weights)
    np.testing.assert_allclose(no_details, (weights * lows).sum(axis=0) / weights.sum(axis=0), atol=1e-5)


def test_without_a_tolerance_an_image_fused_with_itself_is_unchanged():
    np.testing.assert_array_equal(
        fuse(scene(), scene(), method="idle", coding_tolerance=0, iterations=1), scene()
    )


def test_12_bit_scans_in_16_bit_files_keep_their_detail():
    shots = [shot.astype(np.uint16) * 16 for shot in focused_in_parts(scene(), 2)]
    assert cv2.PSNR(fuse(*shots, method="idle") / 16, scene() * 1.0) > 30


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["idle", "laplacian"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (7, 5), (33, 47)])
def test_flat_and_tiny_images(method, shape):
    dark, bright = np.full(shape, 10, np.uint8), np.full(shape, 200, np.uint8)
    np.testing.assert_array_equal(fuse(dark, bright, method=method), np.full(shape, 105))
    assert np.isfinite(fuse(scene(1, shape) / 255, scene(2, shape) / 255, method=method)).all()


def test_a_stream_learns_once_from_its_first_frames_with_detail(learnings):
    fuser = Fuser(method="idle")
    fuser(scene(1) // 32, scene(2) // 32)
    assert not learnings
    first = fuser(scene(1), scene(2))
    fuser(scene(3), scene(4))
    np.testing.assert_array_equal(fuser(scene(1), scene(2)), first)
    assert len(learnings) == 1
    fuser.reset()
    fuser(scene(3), scene(4))
    assert len(learnings) == 2


def test_a_saved_dictionary_replaces_learning(tmp_path, learnings):
    save_matrix(tmp_path / "d.npz", "dictionary", cosine_atoms(6), {})
    fuser = Fuser(method="idle", dictionary=tmp_path / "d.npz")
    assert cv2.PSNR(fuser(*focused_in_parts(scene(), 2)), scene()) > 30
    assert (fuser.settings["block_size"], fuser.settings["atoms"]) == (6, 36)
    assert not learnings


@pytest.mark.parametrize(
    ("kind", "matrix", "message"),
    [
        ("projection", np.eye(64), "holds a projection"),
        ("dictionary", np.ones((8, 63)), "8 x 63"),
        ("dictionary", np.ones((0, 64)), "0 x 64"),
        ("dictionary", np.ones((1025, 64)), "1025 x 64"),
        ("dictionary", np.zeros((8, 64)), "empty atom"),
        ("dictionary", np.full((8, 64), np.nan), "finite"),
    ],
)
def test_a_wrong_dictionary_is_named(tmp_path, kind, matrix, message):
    save_matrix(tmp_path / "d.npz", kind, matrix, {})
    with pytest.raises(InputError, match=rf"d\.npz.*{message}"):
        fuse(scene(), scene(), method="idle", dictionary=tmp_path / "d.npz")


@pytest.mark.parametrize("setting", [{"block_step": 9}, {"weight_window": 8}, {"sigma": 0}, {"levels": 2}])
def test_bad_settings(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        fuse(scene(), scene(), method="idle", **setting)


def test_the_pyramid_returns_an_image_fused_with_itself_and_fuses_a_window_alike():
    a, b = scene(1, (701, 333)), scene(2, (701, 333))
    np.testing.assert_array_equal(fuse(a, a, method="laplacian"), a)
    fuser = Fuser(method="laplacian")
    window = fuser.prepare(a, b).fused((144, 480, 190, 541))
    assert cv2.absdiff(window, fuser(a, b)[480:541, 144:190]).max() == 0


def test_the_classic_ct_and_mri_pair(shared):
    images = [read_image(shared / f"data/medical/classic/med1_{kind}.tif") for kind in ("ct", "mri")]
    assert qabf(images, method="idle") >= 0.66


@pytest.mark.parametrize("name", ["classic", "ct_mri", "mri_pet", "mri_spect", "five_modalities"])
def test_idle_beats_the_average_on_every_medical_set(shared, name):
    folder = shared / "data/medical" / name
    for paths in [sorted(folder.iterdir())] if name == "five_modalities" else find_sets([folder]):
        images = [read_image(path) for path in paths]
        assert qabf(images, method="idle") > qabf(images, method="average") + 0.1, paths


def test_pet_keeps_its_colours(shared):
    mri, pet = (read_image(shared / f"data/medical/mri_pet/25022_{kind}.png") for kind in ("mri", "pet"))
    wanted, found = (
        cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb) for image in (pet, fuse(mri, pet, method="idle"))
    )
    for channel in (1, 2):
        assert np.corrcoef(wanted[..., channel].ravel(), found[..., channel].ravel())[0, 1] > 0.95
