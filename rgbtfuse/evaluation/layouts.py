"""Where each benchmark keeps a sequence's frames and boxes."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_text
from rgbtfuse.media.names import IMAGE_SUFFIXES, list_files

MAX_DEPTH = 3

# OTB's boxes for these cover only part of the frames.
_OTB_SPANS = {
    "david": (299, 770),
    "diving": (0, 215),
    "football1": (0, 74),
    "freeman3": (0, 460),
    "freeman4": (0, 283),
}
_OTB_TARGET = re.compile(r"groundtruth_rect(\.\d+)\.txt")


class Layout(NamedTuple):
    """The names in a sequence's folder, in lower case. Of several, the first that exists is used."""

    name: str
    truth: tuple[str, ...]
    visible: tuple[str, ...]
    thermal: tuple[str, ...]
    visible_truth: str = ""
    corners: bool = False
    """Whether boxes are ``x1 y1 x2 y2``."""
    spacing: int = 1
    """Frames from one box to the next."""
    origin: int = 0
    """The coordinate of the first pixel."""


LAYOUTS = (
    Layout("GTOT", ("groundtruth_i.txt",), ("v",), ("i",), "groundtruth_v.txt", corners=True),
    Layout("RGBT234", ("infrared.txt",), ("visible",), ("infrared",), "visible.txt"),
    Layout("VTUAV", ("ir.txt",), ("rgb",), ("ir", "ir_gray"), "rgb.txt", spacing=10),
    Layout("OTB", ("groundtruth_rect.txt",), ("img",), (), origin=1),
    Layout("VOT", ("groundtruth.txt",), ("color",), ("ir",)),
    Layout("RGBT210", ("init.txt",), ("visible", "v"), ("infrared", "i")),
)


class Channel(NamedTuple):
    """The frames of one camera, and where they should be."""

    folder: Path
    frames: list[Path]


class SequenceFiles(NamedTuple):
    """What a sequence's folder holds. Nothing but names has been read."""

    name: str
    folder: Path
    layout: Layout
    truth: Path
    entries: Mapping[str, Path]
    """The folder's files and folders, by their names in lower case."""


def find_sequences(root: Path) -> tuple[list[SequenceFiles], list[str]]:
    """Return the sequences in or under `root`, and a sentence for each that lacks its ground truth."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the folder of a data set, or of one sequence.")
    found = list(_search(Path(os.path.abspath(root)), MAX_DEPTH))  # noqa: PTH100 (a link keeps its own name)
    sequences = [item for item in found if isinstance(item, SequenceFiles)]
    faults = [item for item in found if isinstance(item, str)]
    if not found:
        names = ", ".join(layout.truth[0] for layout in LAYOUTS)
        raise InputError(f"{root} holds no sequence: no folder in it has ground truth ({names}).")
    first: dict[str, Path] = {}
    for files in sequences:
        if first.setdefault(files.name, files.folder) != files.folder:
            raise InputError(
                f"{first[files.name]} and {files.folder} have one name. Give a folder with only one."
            )
    return list({files.name: files for files in sequences}.values()), faults


def _search(folder: Path, depth: int) -> Iterator[SequenceFiles | str]:
    try:
        entries = {path.name.lower(): path for path in sorted(folder.iterdir()) if path.name[0] != "."}
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for layout in LAYOUTS:
        if truth := _first(entries, layout.truth):
            yield SequenceFiles(folder.name, folder, layout, truth, entries)
            return
        if layout.visible_truth in entries:  # init.txt must not stand in for a thermal file that is lost
            yield f"{folder / layout.truth[0]} is missing."
            return
    if targets := [
        (match[1], path) for name, path in entries.items() if (match := _OTB_TARGET.fullmatch(name))
    ]:
        otb = next(layout for layout in LAYOUTS if layout.name == "OTB")
        for suffix, truth in targets:
            if truth.stat().st_size:
                yield SequenceFiles(folder.name + suffix, folder, otb, truth, entries)
    elif "list.txt" in entries:
        for name in filter(None, map(str.strip, read_text(entries["list.txt"]).splitlines())):
            inside = list(_search(folder / name, 0)) if (folder / name).is_dir() else []
            yield from inside or [
                f"{entries['list.txt']} names {name}, which is missing or has no ground truth."
            ]
    elif any(_first(entries, layout.visible) and _first(entries, layout.thermal) for layout in LAYOUTS):
        yield f"{folder} has frames but no ground truth."
    elif depth:
        for path in sorted(folder.iterdir(), key=lambda path: path.name.casefold()):
            if path.name[0] != "." and path.name != "__MACOSX" and path.is_dir():
                yield from _search(path, depth - 1)


def _first(entries: Mapping[str, Path], names: tuple[str, ...]) -> Path | None:
    return next((entries[name] for name in names if name in entries), None)


def read_properties(files: SequenceFiles) -> dict[str, str]:
    """Return the keys and values of a VOT ``sequence`` file, if there is one."""
    lines = read_text(files.entries["sequence"]).splitlines() if "sequence" in files.entries else []
    return {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}


def list_channels(files: SequenceFiles, properties: Mapping[str, str]) -> dict[str, Channel]:
    """Return the ``visible`` and ``thermal`` channels that the sequence should have."""
    layout, channels = files.layout, {}
    for modality, key, names in ("visible", "color", layout.visible), ("thermal", "ir", layout.thermal):
        if pattern := properties.get(f"channels.{key}"):
            channels[modality] = _patterned(files.folder / pattern.replace("\\", "/"))
        elif folder := _first(files.entries, names):
            channels[modality] = Channel(folder, list_files(folder, IMAGE_SUFFIXES))
        elif names and layout.name != "VOT":
            channels[modality] = Channel(files.folder / names[0], [])
    if not channels:
        channels["visible"] = Channel(files.folder, list_files(files.folder, IMAGE_SUFFIXES))
    return channels


def _patterned(pattern: Path) -> Channel:
    start, number, end = (
        match.groups() if (match := re.fullmatch(r"(.*)(%\d*d)(.*)", pattern.name)) else ("", "", "")
    )
    folder = pattern.parent if number else pattern
    frames = list_files(folder, IMAGE_SUFFIXES) if folder.is_dir() else []
    return Channel(
        folder, [path for path in frames if path.name.startswith(start) and path.name.endswith(end)]
    )


def refine(
    files: SequenceFiles, channels: dict[str, Channel], boxes: int
) -> tuple[Layout, dict[str, Channel]]:
    """Tell apart the benchmarks that share a layout, by the names of their folders and frames."""
    layout, place = files.layout, str(files.folder).lower()
    visible = channels.get("visible", Channel(files.folder, []))
    stem = visible.frames[0].stem if visible.frames else ""
    if layout.name.startswith("RGBT") and (
        re.search("lasher|(test|train)ingset", place) or re.fullmatch(r"v\d+", stem)
    ):
        return layout._replace(name="LasHeR"), channels
    if layout.name == "OTB" and ("ptb-tir" in place or re.fullmatch(r"\d{8}", stem)):
        return layout._replace(name="PTB-TIR", origin=0), {"thermal": visible}
    if layout.name == "OTB" and len(visible.frames) != boxes and (span := _OTB_SPANS.get(files.name.lower())):
        return layout, {"visible": visible._replace(frames=visible.frames[slice(*span)])}
    return layout, channels
