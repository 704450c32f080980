"""Text files with a row of numbers for each frame, as benchmarks and people save them."""

import math
import re
from pathlib import Path

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_text
from rgbtfuse.evaluation.regions import MAX_COORDINATE, bounding_boxes

MAX_COLUMNS = 128
MAX_ROWS = 1_000_000

_SEPARATORS = str.maketrans(dict.fromkeys(",;\"'", " ") | {"\u2212": "-"})
_NO_VALUE = {"na", "n/a", "#n/a", "none", "null"}
_DECIMAL_COMMA = re.compile(r"\d,\d")
_OTHER_SEPARATOR = re.compile(r"\d\"?( *[;\t] *|\",\"?|,\")\"?-?\d")
_SPACE_SEPARATOR = re.compile(r"\d +-?\d")
_EMPTY_CELLS = re.compile(r"^[,;]{3,}(?=\r?$)", re.MULTILINE)
_BOX_COLUMNS = {
    "x": ("x", "x1", "xmin", "left"),
    "y": ("y", "y1", "ymin", "top"),
    "w": ("w", "width"),
    "h": ("h", "height"),
    "r": ("x2", "xmax", "right"),
    "b": ("y2", "ymax", "bottom"),
}


def _number(word: str) -> float | None:
    try:
        return float(word)
    except ValueError:
        return math.nan if word.lower() in _NO_VALUE else None


def _without_decimal_commas(line: str, place: str) -> str:
    if _DECIMAL_COMMA.search(line):
        if _OTHER_SEPARATOR.search(line):
            return re.sub(r"(?<=\d),(?=\d)", ".", line)
        if _SPACE_SEPARATOR.search(line):
            raise InputError(f"{place}: {line!r:.60} mixes commas and spaces. Use one, and decimal points.")
    return line


def _read_rows(path: Path) -> tuple[list[str], dict[int, list[float]]]:
    """Return the words of the header, if any, and the numbers on each line, by line number."""
    text = read_text(path)
    if "," in text and any(mark in text for mark in ';\t "'):
        numbered = enumerate(text.splitlines(), 1)
        text = "\n".join(_without_decimal_commas(line, f"{path}, line {at}") for at, line in numbered)
    # A row of empty cells is how tables store NaN. At the end of a file it is only blank.
    lines = _EMPTY_CELLS.sub("nan", text.rstrip(",; \t\r\n")).translate(_SEPARATORS).splitlines()
    if len(lines) > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} lines.")
    header: list[str] = []
    rows: dict[int, list[float]] = {}
    for at, line in enumerate(lines, 1):
        if not (words := line.split()):
            continue
        try:
            rows[at] = [*map(float, words)]
        except ValueError:
            numbers = [number for word in words if (number := _number(word)) is not None]
            if len(numbers) == len(words):
                rows[at] = numbers
            elif not rows and 2 * len(numbers) <= len(words) and words[0][0] not in "-0123456789":
                header = words
            elif not words[0].startswith("#"):
                word = next(word for word in words if _number(word) is None)
                raise InputError(f"{path}, line {at}: {word!r:.40} is not a number.") from None
    return header, rows


def read_numbers(path: Path) -> np.ndarray:
    """Read every number in a file, in order."""
    return np.array([number for row in _read_rows(path)[1].values() for number in row])


def read_regions(path: Path, *, corners: bool = False) -> np.ndarray:
    """Read a box, a polygon or one number from each line, as rows padded with NaN.

    Boxes are ``x, y, width, height``, or ``x1, y1, x2, y2`` with `corners`, unless a header names the
    columns otherwise. A line with a NaN becomes a row of NaN.
    """
    header, rows = _read_rows(path)
    if not rows:
        raise InputError(f"{path} holds no boxes. Write x,y,width,height on a line for each frame.")
    counts = np.array([*map(len, rows.values())])
    faulty = (counts != 1) & ((counts < 4) | (counts % 2 == 1) | (counts > MAX_COLUMNS))
    if faulty.any():
        at = list(rows)[faulty.argmax()]
        raise InputError(
            f"{path}, line {at} has {len(rows[at])} numbers: a box has 4, and a polygon 6 or more."
        )
    regions = np.full((len(rows), max(4, counts.max())), np.nan)
    regions[np.arange(regions.shape[1]) < counts[:, None]] = [x for row in rows.values() for x in row]
    if (faulty := (np.abs(regions) > MAX_COORDINATE).any(axis=1)).any():
        raise InputError(f"{path}, line {list(rows)[faulty.argmax()]} has a number too large for a pixel.")
    regions[(~np.isnan(regions)).sum(axis=1) < counts] = np.nan
    return _in_box_order(regions, header, corners) if regions.shape[1] == 4 else regions


def _in_box_order(boxes: np.ndarray, header: list[str], corners: bool) -> np.ndarray:
    names = [word.lower().replace("_", "") for word in header if word != "#"]
    order = [key for name in names for key, spellings in _BOX_COLUMNS.items() if name in spellings]
    for known in ("xywh", "xyrb"):
        if sorted(order) == sorted(known):
            boxes, corners = boxes[:, [order.index(key) for key in known]], known == "xyrb"
    if corners:
        boxes[:, 2:] -= boxes[:, :2]
    return boxes


def read_truth(path: Path, *, corners: bool = False) -> np.ndarray:
    """Read ground truth. Where the target is absent (NaN, a lone 0, or no area) the row is NaN."""
    regions = read_regions(path, corners=corners)
    if (cut := (regions[:, 0] > 2) & np.isnan(regions[:, 1])).any():  # 0 to 2 are the toolkit's marks
        raise InputError(f"{path}: box {cut.argmax() + 1} is a single number. The file may be cut short.")
    regions[~(bounding_boxes(regions)[:, 2:] > 0).all(axis=1)] = np.nan
    return regions
