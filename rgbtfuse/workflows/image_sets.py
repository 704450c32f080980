"""Sets of stills that show one scene: finding them, reading them, and working through many."""

import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.core.progress import Progress
from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.images import check_image, check_same_size
from rgbtfuse.media import names
from rgbtfuse.media.images import read_image
from rgbtfuse.workflows.outputs import naming

ImageSet = tuple[Path, ...]
Result = TypeVar("Result")

_VISIBLE = re.compile(r"(?<![a-z])(v|vi|vis|visible|rgb|colou?r)(?![a-z])", re.IGNORECASE)
_SHOT_LETTERS = set("abcde")  # as in clock_A and clock_B


class PairChoice(Settings):
    """How folders pair."""

    pair: Literal["order", "name"] | None = Field(
        None, description="How folders pair, where order and names disagree."
    )


def find_sets(sources: Sequence[str | Path], pair: str | None = None) -> list[ImageSet]:
    """Return the sets in some images, in one folder for each source, or in one folder that holds them all."""
    paths = list(map(Path, sources))
    for path in paths:
        if not path.exists():
            raise InputError(f"Cannot read {path}: there is no such file or folder.")
    folders = [path for path in paths if path.is_dir()]
    if len(paths) < 2 and not folders:
        raise InputError("Give two or more images, a folder for each source, or one folder of whole sets.")
    if not folders:
        return [tuple(paths)]
    if len(folders) < len(paths):
        raise InputError(f"{', '.join(map(str, paths))} mix files and folders. Give only one kind.")
    return names.pair_folders(folders, pair) if len(folders) > 1 else _sets_within(folders[0])


def _sets_within(folder: Path) -> list[ImageSet]:
    scenes: dict[names.Words, list[Path]] = {}
    for path in names.list_images(folder):
        words = names.scene_words(path)
        scenes.setdefault(words[:-1] if words and words[-1] in _SHOT_LETTERS else words, []).append(path)
    alone = [paths[0] for paths in scenes.values() if len({path.stem for path in paths}) < max(len(paths), 2)]
    if alone:
        raise InputError(
            f"{names.describe_unmatched(alone)} Name them as IR7 and VIS7 are, or give each source a folder."
        )
    return [tuple(sorted(paths, key=lambda path: not _is_visible(path))) for paths in scenes.values()]


def _is_visible(path: Path) -> bool:
    return bool(_VISIBLE.search(path.stem))


def map_sets(
    function: Callable[[ImageSet, list[np.ndarray]], Result], sets: Sequence[ImageSet], progress: Progress
) -> list[Result]:
    """Return ``function(paths, images)`` for each set, computed on every core. Errors name the files."""
    finished = itertools.count(1)

    def work(paths: ImageSet) -> Result:
        images = map_threads(lambda path: check_image(read_image(path), str(path)), paths)
        check_same_size(dict(zip(map(str, paths), images, strict=True)))
        with naming(", ".join(map(str, paths))):
            result = function(paths, images)
        progress(next(finished), len(sets))
        return result

    return map_threads(work, sets)
