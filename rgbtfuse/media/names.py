"""The files of a folder: their order, and their partners in other folders."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from pathlib import Path

from rgbtfuse.core.errors import InputError

IMAGE_SUFFIXES = frozenset((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm"))
VIDEO_SUFFIXES = frozenset((".mp4", ".mkv", ".mov", ".avi", ".m4v", ".webm", ".mpg", ".wmv", ".ts", ".mts"))

# Words that tell which source a file is from, rather than which scene it shows.
_SOURCE_WORD = re.compile(
    r"v|vi|vis|visible|rgb|colou?r|i|ir|inf|infrared|t|tir|thermal|[lm]wir|nir|f|fused|ct|mri?|pet|spect"
)
_FRACTION = re.compile(r"\d\.0\d")
_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")

Words = tuple[str | int, ...]

_log = logging.getLogger("rgbtfuse")


def _in_natural_order(names: list[str]) -> list[str]:
    # Names such as 10.05 and 10.1 are times. Where no digits after a point start with 0, they are counters.
    times = any(_FRACTION.search(name) for name in names) and all(name.count(".") <= 2 for name in names)
    number, value = (re.compile(r"(\d+(?:\.\d+)?)"), Decimal) if times else (re.compile(r"(\d+)"), int)

    def key(name: str) -> tuple[list[object], str]:
        pieces = number.split(name.rpartition(".")[0].casefold() or name)
        return [value(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name

    return sorted(names, key=key)


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Return the files with one of `suffixes`, in natural order (2 before 10), hidden ones aside."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    wanted = [name for name in names if name[0] != "." and name[name.rfind(".") :].lower() in suffixes]
    return [folder / name for name in _in_natural_order(wanted)]


def list_images(folder: str | Path) -> list[Path]:
    """Return a folder's images in natural order. A folder without any is an `InputError`."""
    if paths := list_files(Path(folder), IMAGE_SUFFIXES):
        return paths
    raise InputError(f"{folder} holds no images (PNG, JPEG, TIFF, BMP, WebP or PGM).")


def _words(path: Path) -> Words:
    return tuple(int(word) if word.isdecimal() else word.casefold() for word in _WORD.findall(path.stem))


def _stems(paths: Sequence[Path]) -> list[Words]:
    return [(path.stem.casefold(),) for path in paths]


def scene_words(path: Path) -> Words:
    """Return the words and numbers in a file's name, without those that tell its source, such as ``ir``."""
    return tuple(word for word in _words(path) if not _SOURCE_WORD.fullmatch(str(word)))


def _without_source_words(paths: Sequence[Path]) -> list[Words]:
    return [scene_words(path) for path in paths]


def _without_shared_ends(paths: Sequence[Path]) -> list[Words]:
    """Drop the words that start or end every name. A single name keeps its numbers."""
    names = [_words(path) for path in paths]
    if len(names) == 1:
        return [tuple(word for word in names[0] if isinstance(word, int)) or names[0]]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while all(len(name) > 1 and name[end] == names[0][end] for name in names):
            names = [name[rest] for name in names]
    return names


def _match(
    listings: Sequence[Sequence[Path]], keys_of: Callable[[Sequence[Path]], list[Words]]
) -> list[tuple[Path, ...]]:
    tables = []
    for paths in listings:
        keys = keys_of(paths)
        uses = Counter(keys)
        tables.append({key: path for key, path in zip(keys, paths, strict=True) if uses[key] == 1})
    return [tuple(table[key] for table in tables) for key in tables[0] if all(key in t for t in tables)]


def match_names(*listings: Sequence[Path]) -> tuple[list[tuple[Path, ...]], list[Path]]:
    """Group one file from each listing by name; return the groups, and the files left without one.

    Names match if they are equal, or equal but for words such as ``ir`` and ``vis``, or but for what
    starts or ends every name of their listing. The rule that matches most files is used for all.
    """
    groups: list[tuple[Path, ...]] = []
    for rule in (_stems, _without_source_words, _without_shared_ends):
        if len(groups) < min(map(len, listings)):
            groups = max(groups, _match(listings, rule), key=len)
    matched = {path for group in groups for path in group}
    return groups, [path for paths in listings for path in paths if path not in matched]


def describe_unmatched(paths: Sequence[Path], shown: int = 10) -> str:
    """Return the sentence that names files without a partner."""
    more = f" and {len(paths) - shown} more" if len(paths) > shown else ""
    return f"No single partner by name for {', '.join(map(str, paths[:shown]))}{more}."


def pair_folders(folders: Sequence[Path], pair: str | None = None) -> list[tuple[Path, ...]]:
    """Return groups of one image from each folder, by ``"order"``, by ``"name"``, or by both if they agree.

    By name, a file without a partner is left out, with a warning that names it. See `match_names`.
    """
    listings = [list_images(folder) for folder in folders]
    counts = " and ".join(
        f"{folder} has {len(paths)}" for folder, paths in zip(folders, listings, strict=True)
    )
    even = len(set(map(len, listings))) == 1
    if pair == "order" and not even:
        raise InputError(f"{counts} images, so they cannot pair by order. Even them up, or pass --pair name.")
    by_order = list(zip(*listings, strict=False))
    if pair == "order":
        return by_order
    by_name, unmatched = match_names(*listings)
    if unmatched:
        message = f"{counts} images. {describe_unmatched(unmatched)}"
        if not (pair and by_name):
            remedies = ["--pair order to ignore names, as for a benchmark's frames"] if even else []
            remedies += ["--pair name to leave these out"] if by_name else []
            remedy = f"Pass {', or '.join(remedies)}." if remedies else "Check the folders."
            raise InputError(f"{message} {remedy}")
        _log.warning("%s These are left out.", message)
    if not pair and by_name != by_order:
        group = next(ordered for ordered, named in zip(by_order, by_name, strict=True) if ordered != named)
        raise InputError(
            f"Order and names disagree: by order, {' goes with '.join(map(str, group))}. "
            "Pass --pair order or --pair name."
        )
    return by_name
