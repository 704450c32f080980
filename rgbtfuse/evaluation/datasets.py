"""Reading a benchmark as it was downloaded, and finding what is wrong with it."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.evaluation import layouts
from rgbtfuse.evaluation.annotations import read_numbers, read_truth
from rgbtfuse.evaluation.layouts import Channel, Layout, SequenceFiles
from rgbtfuse.evaluation.sequences import AnnotatedSequence, load_frame

_SHOWN_CHARACTERS = 400
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")


@dataclass
class Findings:
    """The sequences that could be read, the `faults` that stop a run, and `remarks` that do not."""

    sequences: list[AnnotatedSequence] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def read_dataset(
    root: str | Path, names: Collection[str] | None = None, *, need_frames: bool = True
) -> list[AnnotatedSequence]:
    """Read a data set, or one sequence, recognised by its layout.

    Parameters
    ----------
    root : path
    names : collection of str, optional
        The sequences to read. By default, all.
    need_frames : bool
        If false, a sequence whose frames are absent or incomplete is read without them.

    Raises
    ------
    InputError
        If a file is missing or malformed, or the counts of frames and boxes differ.
    """
    found = survey(Path(root), names, need_frames=need_frames)
    if found.faults:
        first = found.faults[0]
        if len(found.faults) > 1 or len(first) > _SHOWN_CHARACTERS:
            first = f"{first[:_SHOWN_CHARACTERS]} [...] For every fault, run: rgbtfuse dataset check {root}"
        raise InputError(first)
    return found.sequences


def survey(root: Path, names: Collection[str] | None = None, *, need_frames: bool = True) -> Findings:
    """Read what can be read of a data set, comparing its counts but opening only each first frame."""
    listed, faults = layouts.find_sequences(root)
    known = [files.name for files in listed]
    for name in sorted(set(names or ()) - set(known)):
        raise InputError(f"{root}: {unknown_name('sequence', name, known)}")
    found = Findings(faults=[] if names else faults)
    for files in listed:
        if not names or files.name in names:
            try:
                _read_sequence(files, found, need_frames)
            except InputError as error:
                found.faults.append(str(error))
    return found


def check_dataset(root: Path, *, decode: bool = True, progress: Progress = no_progress) -> Findings:
    """Return every fault of a data set. With `decode`, each frame is read, as a run would read it."""
    found = survey(root)
    for done, sequence in enumerate(found.sequences if decode else (), 1):
        sizes = set()
        for frames in filter(len, (sequence.visible, sequence.thermal)):
            shapes = map_threads(_shape_or_fault, frames)
            usual = max(set(shapes), key=lambda shape: (isinstance(shape, tuple), shapes.count(shape)))
            for frame, shape in zip(frames, shapes, strict=True):
                if isinstance(shape, str):
                    found.faults.append(shape)
                elif shape != usual:
                    found.faults.append(f"{frame} is {_size(shape)}, but the others are {_size(usual)}.")
            sizes |= {_size(usual)} if isinstance(usual, tuple) else set()
        if len(sizes) > 1:
            found.remarks.append(
                f"{sequence.name} has frames of {' and '.join(sorted(sizes))}. Fusion needs --rig."
            )
        progress(done, len(found.sequences))
    found.faults = list(dict.fromkeys(found.faults))
    return found


def _shape_or_fault(frame: Path | np.ndarray) -> tuple[int, ...] | str:
    try:
        return load_frame(frame).shape[:2]
    except InputError as error:
        return str(error)


def _size(shape: Sequence[object]) -> str:
    return f"{shape[1]} x {shape[0]}"


def _read_sequence(files: SequenceFiles, found: Findings, need_frames: bool) -> None:
    properties = layouts.read_properties(files)
    boxes = read_truth(files.truth, corners=files.layout.corners)
    layout, channels = layouts.refine(files, layouts.list_channels(files, properties), len(boxes))
    counts = [len(channel.frames) for channel in channels.values()]
    spacing = 1 if len(boxes) in counts else layout.spacing
    fitting = [count for count in counts if math.ceil(count / spacing) == len(boxes)]
    if fitting and spacing > 1:  # sparse boxes do not reveal a frame that both cameras lack
        spans = [_span(channel.frames) for channel in channels.values()]
        fitting += [span for span in spans if math.ceil(span / spacing) <= len(boxes) + 1]
    length = max(fitting, default=(len(boxes) - 1) * spacing + 1)
    faults = [
        _mismatch(files, channel, length, len(boxes))
        for channel in channels.values()
        if len(channel.frames) != length
    ]
    for channel in channels.values():
        if len(channel.frames) == length and (gaps := _name_missing(channel.frames, 0)):
            found.remarks.append(f"{channel.folder} has a frame for each box, but its numbers skip.{gaps}")
    others = {}
    for key, name in ("visible", layout.visible_truth), ("init", "init.txt"):
        if layout.visible_truth and (path := files.entries.get(name)):
            other = read_truth(path, corners=layout.corners and key == "visible")
            if len(other) == len(boxes):
                others[key] = _on_frames(other, layout, spacing, length)
            elif key == "visible" or len(other) > 1:
                found.faults.append(f"{path} has {len(other)} boxes, but {files.truth} has {len(boxes)}.")
    found.faults += faults if need_frames else []
    # Incomplete frames cannot be paired with boxes, but a check still opens them, and they give the size.
    frames = {key: channel.frames for key, channel in channels.items() if need_frames or not faults}
    anchors = files.entries.get("anchor.value")
    sequence = AnnotatedSequence(
        files.name,
        _on_frames(boxes, layout, spacing, length),
        visible=frames.get("visible", ()),
        thermal=frames.get("thermal", ()),
        size=_frame_size(channels, properties, found.faults if need_frames else []),
        tags=dict(_read_tags(files, length, found.remarks)),
        other_truths=others,
        anchors=_padded(anchors, length, found.remarks) if anchors else None,
        layout=layout.name,
        spare_frames=0 if fitting else spacing - 1,
    )
    if not sequence.annotated.any():
        found.faults.append(f"{files.truth} has no box inside the frame.")
    found.sequences.append(sequence)


def _on_frames(boxes: np.ndarray, layout: Layout, spacing: int, length: int) -> np.ndarray:
    regions = np.full((length, boxes.shape[1]), np.nan)
    regions[::spacing] = boxes
    regions[:, :2] -= layout.origin
    return regions


def _frame_size(
    channels: dict[str, Channel], properties: dict[str, str], faults: list[str]
) -> tuple[int, int] | None:
    for channel in channels.values():
        if channel.frames:
            from rgbtfuse.media.images import image_size

            try:
                return image_size(channel.frames[0])
            except InputError as error:
                faults.append(str(error))
    width, height = properties.get("width", ""), properties.get("height", "")
    return (int(width), int(height)) if width.isdecimal() and height.isdecimal() else None


def _read_tags(files: SequenceFiles, length: int, remarks: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    for name, path in files.entries.items():
        if name.endswith((".tag", ".label")):
            yield path.stem, _padded(path, length, remarks) > 0


def _padded(path: Path, length: int, remarks: list[str]) -> np.ndarray:
    """Read a number for each frame. Published files stop early where the rest are 0."""
    values = np.nan_to_num(read_numbers(path))
    if len(values) != length:
        outcome = "The rest count as 0" if len(values) < length else "The rest are ignored"
        remarks.append(f"{path} has {len(values)} values for {length} frames. {outcome}.")
    return np.pad(values[:length], (0, max(0, length - len(values))))


def _mismatch(files: SequenceFiles, channel: Channel, length: int, boxes: int) -> str:
    if not channel.frames:
        return f"{channel.folder} is missing, or holds no frames."
    needed = "" if boxes == length else f", for {length} frames"
    counts = (
        f"{channel.folder} has {len(channel.frames)} frames, but {files.truth} has {boxes} boxes{needed}."
    )
    return counts + _name_missing(channel.frames, length - len(channel.frames))


def _span(frames: list[Path]) -> int:
    """Return how many frames there would be if their numbers skipped none."""
    ends = [int(path.stem) for path in frames[:1] + frames[-1:] if path.stem.isdecimal()]
    return ends[1] - ends[0] + 1 if len(ends) == 2 else 0


def _name_missing(frames: list[Path], shortfall: int) -> str:
    """Name the frames that the numbering skips and, if those are too few, the ones at its ends."""
    parts = [match for path in frames if (match := _NUMBERED.fullmatch(path.stem))]
    if shortfall < 0 or len(parts) < len(frames):
        return ""
    numbers = sorted({int(match[2]) for match in parts})
    first, last = numbers[0], numbers[-1]
    skipped = last - first + 1 - len(numbers)
    if skipped > shortfall + len(frames) // 2:  # numbered by time, or in steps
        return ""

    def names(missing: Collection[int]) -> str:
        start, digits, end = parts[0].groups()
        return ", ".join(
            f"{start}{number:0{len(digits)}d}{end}{frames[0].suffix}" for number in sorted(missing)
        )

    text = f" Missing: {names(set(range(first, last)) - set(numbers))}." if skipped else ""
    if (rest := shortfall - skipped) > 0:
        before = f", or at the start: {names(range(max(0, first - rest), first))}" if first else ""
        text += f" Missing at the end: {names(range(last + 1, last + 1 + rest))}{before}."
    return text
