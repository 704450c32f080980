"""Rerunning and plotting the ablations of the MDLatLRR paper (its Figures 8, 11 and 12)."""

import io
import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.files import write_file
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.evaluation.tables import csv_text
from rgbtfuse.fusion.colour import luminance
from rgbtfuse.fusion.matrix_files import save_matrix
from rgbtfuse.fusion.stills import decompose, fuse
from rgbtfuse.fusion.training import TrainingSettings, train_projection
from rgbtfuse.metrics.scores import as_pictures, measure
from rgbtfuse.workflows.image_sets import ImageSet, map_sets
from rgbtfuse.workflows.metrics import Scores, mean_scores
from rgbtfuse.workflows.outputs import check_folder, check_outputs
from rgbtfuse.workflows.train import training_paths, training_plane

NORMS = ("nuclear", "l1")
PATCH_SIZES = (16, 8)
SMOOTH_PATCHES = (0, 500, 1000, 1500, 2000)
STRIDES = (1, 2, 4, 6, 8, 10, 12, 14)

Results = Iterator[tuple[str, int, np.ndarray]]
"""Fused images, each with the name of its curve and its place along that."""
Curves = dict[tuple[str, int], Scores]


class Study(NamedTuple):
    """One of the paper's figures."""

    title: str
    axis: str
    metrics: tuple[str, ...]


STUDIES = {
    "patches": Study(
        "Patch size and training patches, at 2 levels",
        "smooth patches among 2000",
        ("en", "mi", "qabf", "fmi_p", "fmi_w", "ms_ssim"),
    ),
    "levels": Study(
        "Levels and norm",
        "levels",
        ("en", "mi", "qabf", "fmi_p", "fmi_w", "fmi_dct", "scd", "ssim", "ms_ssim"),
    ),
    "strides": Study("Stride", "stride", ("qabf", "fmi_p", "fmi_w", "fmi_dct", "scd", "ms_ssim")),
}


def reproduce_ablations(
    sets: Sequence[ImageSet],
    training: Path | None,
    output: Path,
    *,
    studies: Sequence[str] = tuple(STUDIES),
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Write a plot and a table for each study as it ends; return the files.

    `training` is the folder of images from which the ``patches`` study learns its ten matrices.
    """
    for name in set(studies) - STUDIES.keys():
        raise unknown_name("study", name, STUDIES)
    studies = [name for name in STUDIES if name in studies]
    if "patches" in studies and training is None:
        raise InputError(
            "The patches study learns matrices. Pass --training FOLDER, or --only levels,strides."
        )
    check_folder(output, {path.parent for paths in sets for path in paths})
    files = [output / f"{name}{suffix}" for name in studies for suffix in (".png", ".csv")]
    check_outputs(files, overwrite=overwrite, inputs=())
    recipes = list(itertools.product(PATCH_SIZES, SMOOTH_PATCHES)) if "patches" in studies else []
    steps, finished = len(recipes) + len(studies) * len(sets), itertools.count(1)

    def advance(*_: object) -> None:
        progress(next(finished), steps)

    with tempfile.TemporaryDirectory() as scratch:
        matrices = _train(training, recipes, Path(scratch), advance) if training and recipes else {}
        runs: dict[str, Callable[[list[np.ndarray]], Results]] = {
            "patches": lambda planes: _vary_patches(planes, matrices),
            "levels": _vary_levels,
            "strides": _vary_strides,
        }
        for name in studies:
            study = STUDIES[name]
            curves = _score(runs[name], sets, study.metrics, advance)
            rows = [[*place, *scores.values()] for place, scores in curves.items()]
            table = csv_text(["curve", study.axis, *study.metrics], rows)
            write_file(output / f"{name}.csv", table, overwrite=overwrite)
            write_file(output / f"{name}.png", _plot(study, curves, len(sets)), overwrite=overwrite)
    return files


def fuse_levels(planes: list[np.ndarray], levels: int, norm: str) -> Iterator[np.ndarray]:
    """Yield the fusion of float planes at 1 to `levels` levels, in time that is linear in `levels`."""
    details = amplified = np.zeros_like(planes[0])
    for _ in range(levels):
        fused = fuse(*planes, levels=1, norm=norm, thermal_gain="off")
        planes = [decompose(plane, levels=1).base for plane in planes]
        base = np.mean(planes, axis=0)
        # The published gains add each level's detail once more for every level below it.
        details = details + fused - base
        amplified = amplified + details
        yield base + amplified


def _train(
    folder: Path, recipes: list[tuple[int, int]], scratch: Path, advance: Callable[[], None]
) -> dict[tuple[int, int], Path]:
    planes = [training_plane(path) for path in training_paths([folder])]
    matrices = {}
    for size, smooth in recipes:
        detail = SMOOTH_PATCHES[-1] - smooth
        settings = TrainingSettings(patch_size=size, detail_patches=detail, smooth_patches=smooth)
        matrices[size, smooth] = scratch / f"{size}-{smooth}.npz"
        matrix = train_projection(planes, settings)
        save_matrix(matrices[size, smooth], "projection", matrix, settings.model_dump())
        advance()
    return matrices


def _vary_patches(planes: list[np.ndarray], matrices: dict[tuple[int, int], Path]) -> Results:
    for norm, (size, smooth) in itertools.product(NORMS, matrices):
        yield f"L{size}, {norm}", smooth, fuse(*planes, projection=matrices[size, smooth], norm=norm)


def _vary_levels(planes: list[np.ndarray]) -> Results:
    for norm in NORMS:
        for level, fused in enumerate(fuse_levels(planes, 8, norm=norm), 1):
            yield norm, level, fused


def _vary_strides(planes: list[np.ndarray]) -> Results:
    for level, stride in itertools.product(range(1, 5), STRIDES):
        yield f"level {level}", stride, fuse(*planes, levels=level, stride=stride)


def _score(
    run: Callable[[list[np.ndarray]], Results],
    sets: Sequence[ImageSet],
    keys: Sequence[str],
    progress: Progress,
) -> Curves:
    def score(_: ImageSet, images: list[np.ndarray]) -> Curves:
        planes = [luminance(image) for image in as_pictures(images)]
        return {(curve, x): measure(fused, *planes, metrics=keys) for curve, x, fused in run(planes)}

    scenes = map_sets(score, sets, progress)
    return {place: mean_scores([scene[place] for scene in scenes]) for place in scenes[0]}


def _plot(study: Study, curves: Curves, scenes: int) -> bytes:
    from matplotlib.figure import Figure

    rows = len(study.metrics) // 3
    figure = Figure(figsize=(11, 2.7 * rows + 0.8), layout="constrained")
    figure.suptitle(f"{study.title}: means over {scenes} pairs")
    for axes, key in zip(figure.subplots(rows, 3).flat, study.metrics, strict=True):
        for name, marker in zip(dict.fromkeys(curve for curve, _ in curves), "osD^", strict=False):
            points = {x: scores[key] for (curve, x), scores in curves.items() if curve == name}
            axes.plot(list(points), list(points.values()), marker=marker, markersize=4, label=name)
            axes.set(title=key, xlabel=study.axis, xticks=list(points))
        axes.grid(color="#e2e6ec")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()
