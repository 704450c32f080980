"""Learning a projection matrix or a dictionary from image files."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.files import check_output
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.colour import luminance
from rgbtfuse.fusion.images import check_image, outside_unit_range
from rgbtfuse.fusion.matrix_files import save_matrix
from rgbtfuse.fusion.sparse.learning import DictionarySettings, high_frequencies, learn_atoms
from rgbtfuse.fusion.thermal_gain import ThermalGain
from rgbtfuse.fusion.training import TrainingSettings, train_projection
from rgbtfuse.media.images import image_size, read_image
from rgbtfuse.media.names import list_images

ENOUGH_PIXELS = 64_000_000
_RAW_COUNTS = 1 << 14  # 16-bit pixels that span less are a sensor's counts, not a picture


class TrainingChoice(Settings):
    """What is learned."""

    method: Literal["mdlatlrr", "idle"] = Field(
        "mdlatlrr", description="Learn a projection matrix for mdlatlrr, or a dictionary for idle."
    )


def settings_models() -> list[type[Settings]]:
    """Return every group of settings that `train_files` takes."""
    return [TrainingChoice, TrainingSettings, DictionarySettings]


def train_files(
    images: Sequence[str | Path],
    output: str | Path,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> dict[str, Any]:
    """Learn from images and folders of images, as ``rgbtfuse train`` does; return the stored recipe.

    The result depends on the images and the settings, not on the order in which the images are named.
    """
    output = Path(output)
    choice, settings = TrainingChoice.take(settings)
    chosen = _parse(choice.method, settings)
    paths = training_paths(images)
    if output.suffix.lower() == ".mat":
        raise InputError(f"{output} would be read as a MATLAB file. End its name in .npz.")
    check_output(output, overwrite=overwrite, inputs=paths)
    paths = _enough(paths, chosen.seed)
    planes = map_threads(training_plane, paths)
    if isinstance(chosen, TrainingSettings):
        kind, matrix = "projection", train_projection(planes, chosen, progress)
    else:
        kind, matrix = "dictionary", _train_dictionary(planes, chosen, progress)
    recipe = {
        "method": choice.method,
        "settings": chosen.model_dump(mode="json"),
        "images": [
            {"name": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()} for path in paths
        ],
    }
    save_matrix(output, kind, matrix, recipe, overwrite=overwrite, inputs=paths)
    return recipe


def training_paths(images: Sequence[str | Path]) -> list[Path]:
    """Return each image that is named or in a named folder once, in the order of their names."""
    listed = (list_images(entry) if entry.is_dir() else [entry] for entry in map(Path, images))
    paths = {path.resolve(): path for listing in listed for path in listing}
    if not paths:
        raise InputError("There is nothing to learn from. Name images, or folders of images.")
    return [paths[full] for full in sorted(paths, key=lambda full: (paths[full].name, full))]


def training_plane(path: Path) -> np.ndarray:
    """Return an image's luminance in 0..1. Raw thermal data is mapped to a picture first, as for fusion."""
    image = check_image(read_image(path), str(path))
    if outside_unit_range(image) or (image.dtype == np.uint16 and np.ptp(image) < _RAW_COUNTS):
        return ThermalGain()(image, np.float32)
    return luminance(image)


def _parse(method: str, settings: dict[str, Any]) -> TrainingSettings | DictionarySettings:
    models: dict[str, type[Settings]] = {"mdlatlrr": TrainingSettings, "idle": DictionarySettings}
    owners = {name: owner for owner, model in models.items() for name in model.model_fields}
    for name in settings.keys() - models[method].model_fields.keys():
        if name not in owners:
            raise unknown_name("setting", name, owners)
        raise InputError(f"The setting {name} belongs to the method {owners[name]}, not {method}. Remove it.")
    return TrainingSettings.parse(settings) if method == "mdlatlrr" else DictionarySettings.parse(settings)


def _enough(paths: list[Path], seed: int) -> list[Path]:
    """Draw images until they hold far more patches than are learned from, so that memory stays bounded."""
    drawn, pixels = [], 0
    for index in np.random.default_rng(seed).permutation(len(paths)):
        if pixels < ENOUGH_PIXELS:
            width, height = image_size(paths[index])
            pixels += width * height
            drawn.append(index)
    return [paths[index] for index in sorted(drawn)]


def _train_dictionary(
    planes: Sequence[np.ndarray], settings: DictionarySettings, progress: Progress
) -> np.ndarray:
    atoms = learn_atoms(high_frequencies(planes, settings.sigma)[0], settings, progress)
    if atoms is None:
        raise InputError(
            f"The images hold fewer than {settings.atoms} informative blocks, one for each atom. "
            "Give images with more detail, or lower entropy_threshold."
        )
    return atoms
