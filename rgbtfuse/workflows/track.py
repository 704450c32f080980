"""Following a target through two recordings."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import write_file, writing
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.media.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from rgbtfuse.media.prefetch import prefetch
from rgbtfuse.stream.fuser import PreparedPair
from rgbtfuse.stream.pairs import FramePair, StoredPairs, StoredPairSettings
from rgbtfuse.tracking.adapter import Tracker, check_box
from rgbtfuse.tracking.contract import Box, TrackResult
from rgbtfuse.tracking.registry import create_tracker, default_tracker
from rgbtfuse.workflows.drawing import draw_result
from rgbtfuse.workflows.outputs import check_outputs, describe, naming, sidecar, write_sequence

Record = dict[str, Any]


class Tracked(NamedTuple):
    """What `track_files` did."""

    frames: int
    lost: int
    """Frames in which the target was lost."""
    settings: dict[str, Any]
    """The tracker, its input, and every setting with its value in effect."""


def parse_box(text: str) -> Box:
    """Read ``x,y,width,height``, with commas, semicolons or spaces between, in brackets or not."""
    try:
        x, y, width, height = map(float, re.split(r"\s*[,;\s]\s*", text.strip(" \t\r\n()[]")))
    except ValueError:
        raise InputError(
            f"The box {text!r} is not four numbers. Write X,Y,W,H, as in 120,80,40,60."
        ) from None
    return x, y, width, height


def box_record(pair: FramePair, result: TrackResult) -> Record:
    """Return one frame's result, ready for JSON."""
    return {
        "frame": pair.index,
        "time": round(pair.timestamp, 4),
        "box": [round(value, 2) for value in result.box],
        "confidence": round(result.confidence, 3),
        "lost": result.lost,
        "stale": pair.stale,
    }


def follow(
    tracker: Tracker, pairs: StoredPairs, box: Sequence[float]
) -> Iterator[tuple[FramePair, PreparedPair, TrackResult]]:
    """Start `tracker` on `box` in the first pair, and yield every pair with its result."""
    first = None
    for pair in pairs:
        first = first or pair
        with naming(pairs.name(pair)):
            visible, thermal = _like(first.visible, pair.visible), _like(first.thermal, pair.thermal)
            prepared = tracker.fuser.prepare(visible, thermal, stale=pair.stale)
            if pair.index == 0:
                tracker.init_prepared(prepared, box)
                result = TrackResult(check_box(box, pair.visible.shape), 1.0, False)
            else:
                result = tracker.update_prepared(prepared)
        yield pair, prepared, result


def _like(first: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Return `frame` in colour or grey as the `first` is: a folder may mix them, but a tracker cannot."""
    if frame.ndim == first.ndim:
        return frame
    return cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR if frame.ndim == 2 else cv2.COLOR_BGR2GRAY)


def track_files(
    visible: str | Path,
    thermal: str | Path,
    box: Sequence[float],
    *,
    tracker: str | None = None,
    input: str = "fused",
    output: str | Path | None = None,
    boxes: str | Path | None = None,
    on_record: Callable[[Record], None] | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> Tracked:
    """Track through two videos or folders, as ``rgbtfuse track`` does.

    Parameters
    ----------
    box
        ``(x, y, width, height)`` of the target in the first visible frame, 0-based.
    output
        A video, or a folder, for the frames that the tracker read, with its box drawn on them.
    boxes
        A file with a line for each frame: ``x,y,w,h`` in a ``.txt``, a table in a ``.csv``, an array
        in a ``.json``, and JSON lines under any other name.
    on_record
        Called with each frame's `box_record`.
    **settings
        Those of `create_tracker` and of `open_pairs`.
    """
    pairing, settings = StoredPairSettings.take(settings)
    output, boxes = (Path(path) if path else None for path in (output, boxes))
    frames = lost = 0

    def drawn_frames() -> Iterator[tuple[FramePair, np.ndarray]]:
        nonlocal frames, lost
        for pair, prepared, result in follow(method, pairs, box):
            record = box_record(pair, result) | {"precision": used.get("precision")}
            for listener in listeners:
                listener(record)
            frames, lost = frames + 1, lost + result.lost
            progress(frames, pairs.count)
            if output:
                seen = {"visible": prepared.visible, "thermal": prepared.thermal}.get(method.input)
                yield pair, draw_result(prepared.fused() if seen is None else seen, result)

    with ExitStack() as stack:
        pairs = stack.enter_context(StoredPairs(visible, thermal, **pairing.model_dump()))
        method = stack.enter_context(create_tracker(tracker or default_tracker(input), input, **settings))
        used = {"tracker": method.name, "input": method.input, **method.settings}
        listeners = [on_record] if on_record else []
        if boxes:
            if output and boxes.resolve() == output.resolve():
                raise InputError(f"{boxes} is named for both the frames and the boxes. Choose two names.")
            listeners.append(stack.enter_context(_box_file(boxes, describe(used), overwrite, pairs.files)))
        if output:
            ahead = stack.enter_context(closing(prefetch(drawn_frames())))
            write_sequence(ahead, pairs, output, overwrite=overwrite, description=describe(used))
        else:
            next(drawn_frames(), None)  # runs to the end, since there is nothing to draw
    return Tracked(frames, lost, used)


def _plain_line(record: Record) -> str:
    return ",".join(map(str, record["box"]))


def _csv_line(record: Record) -> str:
    flags = f"{record['lost']:d},{record['stale']:d},{record['precision'] or ''}"
    return f"{record['frame']},{record['time']},{_plain_line(record)},{record['confidence']},{flags}"


# What opens the file, how a record is written, what lies between two, and what closes the file.
_BOX_FORMATS: dict[str, tuple[str, Callable[[Record], str], str, str]] = {
    ".txt": ("", _plain_line, "\n", "\n"),
    ".csv": ("frame,time,x,y,width,height,confidence,lost,stale,precision\n", _csv_line, "\n", "\n"),
    ".json": ("[\n", json.dumps, ",\n", "\n]\n"),
    ".jsonl": ("", json.dumps, "\n", "\n"),
}
# Settings, rigs, matrices and models are inputs too.
_OTHER_FILES = {".yaml", ".yml", ".ini", ".npz", ".mat", ".onnx", ".py", *IMAGE_SUFFIXES, *VIDEO_SUFFIXES}


@contextmanager
def _box_file(
    path: Path, description: str, overwrite: bool, inputs: list[Path]
) -> Iterator[Callable[[Record], None]]:
    opening, line, between, ending = _BOX_FORMATS.get(path.suffix.lower(), _BOX_FORMATS[".jsonl"])
    described = [sidecar(path)] if line is _plain_line else []
    check_outputs([path, *described], overwrite=overwrite, inputs=inputs)
    if path.suffix.lower() in _OTHER_FILES:
        raise InputError(f"{path} is not the name of a file of boxes. End it in {', '.join(_BOX_FORMATS)}.")

    def write(record: Record) -> None:
        try:
            file.write((between if record["frame"] else opening) + line(record))
        except OSError as error:  # named here, or the frames' file would get the blame
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error

    with writing(path, overwrite=overwrite) as partial, partial.open("w", encoding="utf-8") as file:
        yield write
        file.write(ending)
    for beside in described:
        write_file(beside, description, overwrite=overwrite)
