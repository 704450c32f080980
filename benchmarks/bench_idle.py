"""IDLE and its parts, beside scikit-learn, and the Laplacian pyramid."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import orthogonal_mp_gram

import rgbtfuse
from benchmarks.harness import DATA, Row, duration, median_seconds, run_command, speed_up
from rgbtfuse.fusion.colour import luminance
from rgbtfuse.fusion.sparse.learning import (
    DictionarySettings,
    high_frequencies,
    informative_blocks,
    learn_atoms,
)
from rgbtfuse.fusion.sparse.pursuit import Dictionary
from rgbtfuse.media.images import read_image

_CLASSIC = [DATA / f"medical/classic/med1_{kind}.tif" for kind in ("ct", "mri")]
_PET = [DATA / f"medical/mri_pet/25046_{kind}.png" for kind in ("mri", "pet")]
_STREET = [DATA / f"colour/00633D_{kind}.png" for kind in ("vis", "ir")]


def _parts(name: str, paths: list[Path]) -> Iterator[Row]:
    settings = DictionarySettings()
    highs = high_frequencies([luminance(read_image(path)) for path in paths], settings.sigma)[0]
    blocks = informative_blocks(highs, settings, np.random.default_rng(1))[:1000]
    atoms, tolerance = learn_atoms(highs, settings), settings.coding_tolerance
    dictionary = Dictionary(atoms)
    gram, products, energies = atoms @ atoms.T, atoms @ blocks.T, np.square(blocks).sum(axis=1)
    ours, peer = median_seconds(
        lambda: dictionary.code(blocks, tolerance),
        lambda: orthogonal_mp_gram(gram, products, tol=tolerance**2, norms_squared=energies),
        rounds=3,
    )
    yield speed_up(f"OMP, 1000 {name} blocks, one core", ours, "orthogonal_mp_gram", peer, 20)


def run() -> Iterator[Row]:
    for name, paths in (("CT-MRI", _CLASSIC), ("MRI-PET", _PET)):
        yield from _parts(name, paths)
        images = [read_image(path) for path in paths]
        (seconds,) = median_seconds(lambda images=images: rgbtfuse.fuse(*images, method="idle"))
        yield Row(f"IDLE, 256 x 256 {name}, learning included", duration(seconds), target="about 1 s")
    with tempfile.TemporaryDirectory() as folder:
        arguments = ("fuse", *_CLASSIC, "--method", "idle", "-o", Path(folder, "f.png"), "--overwrite")
        (seconds,) = median_seconds(lambda: run_command(*arguments), rounds=2)
        yield Row("`rgbtfuse fuse --method idle`, 256 x 256", duration(seconds))
        arguments = ("train", DATA / "medical/ct_mri", "--method", "idle", "-o", Path(folder, "d.npz"))
        (seconds,) = median_seconds(lambda: run_command(*arguments), rounds=1, warm_up=False)
        yield Row("`rgbtfuse train --method idle`, 10 images", duration(seconds))

    small = [read_image(path) for path in _STREET]
    large = [cv2.repeat(image, 5, 6)[:2160] for image in small]
    for method in ("idle", "laplacian"):
        fuser = rgbtfuse.Fuser(method=method)
        one, many = median_seconds(lambda f=fuser: f(*small), lambda f=fuser: f(*large), rounds=2)
        yield Row(f"{method} in a stream, 640 x 480", duration(one))
        yield Row(
            f"{method} in a stream, 3840 x 2160", duration(many), "", f"{many / one:.0f}x the time", "27x"
        )
