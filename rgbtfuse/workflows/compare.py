"""Fusing a set of scenes with several methods, and showing them side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.files import check_output, write_file
from rgbtfuse.core.pixels import to_uint8
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.core.settings import Settings
from rgbtfuse.evaluation.pages import data_uri, render_page
from rgbtfuse.fusion.methods import method_class, method_names
from rgbtfuse.fusion.stills import Fusion, fuse
from rgbtfuse.media.images import encode_image
from rgbtfuse.metrics.scores import METRICS, as_pictures, measure, metric_keys
from rgbtfuse.workflows.image_sets import ImageSet, find_sets, map_sets
from rgbtfuse.workflows.metrics import MetricSettings, Scores, mean_scores
from rgbtfuse.workflows.outputs import summarise

_PICTURE_SIDE = 1024


class CompareSettings(MetricSettings):
    """What is compared."""

    methods: tuple[str, ...] | str | None = Field(
        None, description=f"Methods, with commas; all by default: {', '.join(method_names())}."
    )
    pictures: int = Field(50, ge=0, description="Scenes shown as pictures. All are scored.")


class _Scene(NamedTuple):
    names: list[str]
    pictures: dict[str, str]
    """Addresses by caption: the sources, then the results."""
    scores: dict[str, Scores]
    """By method."""


def settings_models() -> list[type[Settings]]:
    """Return every group of settings that `compare_files` takes."""
    return [CompareSettings, *(method_class(name).settings_model for name in method_names())]


def compare_files(
    sources: Sequence[str | Path],
    output: str | Path,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> dict[str, Scores]:
    """Write the page of ``rgbtfuse compare``; return each method's mean scores.

    `sources` are images, a folder for each source, or one folder of whole sets. Each of `settings` (those
    of `settings_models`) goes to the method that it belongs to.
    """
    chosen, settings = CompareSettings.take(settings)
    keys, fusions, output = metric_keys(chosen.metrics), _resolve(chosen.methods, settings), Path(output)
    sets = find_sets(sources, chosen.pair)
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output} is not the name of a page. End it in .html.")
    check_output(output, overwrite=overwrite, inputs=(path for paths in sets for path in paths))
    shown = set(sets[: chosen.pictures])

    def compare(paths: ImageSet, images: list[np.ndarray]) -> _Scene:
        names = [path.name for path in paths]
        if len(set(names)) < len(names):
            names = [f"{path.parent.name}/{path.name}" for path in paths]
        seen = as_pictures(images)
        scene = _Scene(names, {}, {})
        if paths in shown:
            scene.pictures.update(zip(names, map(_picture, seen), strict=True))
        for name, resolved in fusions.items():
            fused = fuse(*images, **resolved)
            scene.scores[name] = measure(fused, *seen, metrics=keys)
            if paths in shown:
                scene.pictures[name] = _picture(fused)
        return scene

    scenes = map_sets(compare, sets, progress)
    means = {name: mean_scores([scene.scores[name] for scene in scenes]) for name in fusions}
    page = render_page(
        "compare.html",
        title="Fusion methods side by side",
        scenes=scenes,
        means=means,
        metrics={key: METRICS[key] for key in keys},
        settings=[summarise(resolved) for resolved in fusions.values()],
    )
    write_file(output, page, overwrite=overwrite)
    return means


def _resolve(methods: Sequence[str] | str | None, settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Give each method its own settings, check them, and fill in its defaults."""
    owners = {key: name for name in method_names() for key in method_class(name).settings_model.model_fields}
    for key in settings.keys() - owners.keys():
        raise unknown_name("setting", key, [*owners, *CompareSettings.model_fields])
    resolved = {}
    for name in methods.split(",") if isinstance(methods, str) else methods or method_names():
        own = method_class(name.strip()).settings_model.model_fields
        fusion = Fusion({key: settings[key] for key in settings.keys() & own} | {"method": name.strip()})
        resolved[fusion.name] = fusion.settings
    for key in settings.keys() - {key for used in resolved.values() for key in used}:
        raise InputError(f"The setting {key} belongs to the method {owners[key]}. Add that, or remove it.")
    return resolved


def _picture(image: np.ndarray) -> str:
    image = to_uint8(image)
    if (scale := _PICTURE_SIDE / max(image.shape[:2])) < 1:
        size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return data_uri(encode_image(image, ".jpg"))
