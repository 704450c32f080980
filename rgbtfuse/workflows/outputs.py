"""Writing results, each with the settings that made it."""

import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import check_output
from rgbtfuse.core.parallel import map_threads, thread_count
from rgbtfuse.media.frames import ImageFiles
from rgbtfuse.media.images import encode_image
from rgbtfuse.media.names import VIDEO_SUFFIXES
from rgbtfuse.stream.pairs import FramePair, StoredPairs

Frames = Iterable[tuple[FramePair, np.ndarray]]
"""Each picture to write, with the pair that it was made from."""


def describe(settings: Mapping[str, Any]) -> str:
    """Return the JSON that a result stores as its description."""
    return json.dumps({"software": "rgbtfuse", "version": 1, "settings": settings})


def summarise(settings: Mapping[str, Any]) -> str:
    """Return the settings that have a value, on one line."""
    return "Settings: " + ", ".join(
        f"{name} {value}" for name, value in settings.items() if value is not None
    )


def sidecar(path: Path) -> Path:
    """Return where the description goes for a file whose format has no place for it."""
    return path.with_name(f"{path.name}.json")


@contextmanager
def naming(files: object) -> Iterator[None]:
    """Put the names of `files` before the message of code that knows only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{files}: {error}") from error


def check_outputs(paths: Iterable[Path], *, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Do `check_output` for many files, in time that grows with the outputs plus the inputs."""
    if existing := [path for path in paths if path.exists()]:
        by_inode: dict[int, list[Path]] = {}
        for source in filter(Path.exists, inputs):
            by_inode.setdefault(source.stat().st_ino, []).append(source)
        for path in existing:
            check_output(path, overwrite=overwrite, inputs=by_inode.get(path.stat().st_ino, ()))


def check_folder(folder: Path, sources: Iterable[Path]) -> None:
    """Refuse an output folder that is a file, is named like one, or is among the `sources`."""
    if not folder.is_dir():
        if folder.exists() or (folder.suffix[1:2].isalpha() and len(folder.suffix) <= 5):
            raise InputError(f"{folder} cannot hold several images. Name a folder, or a video in .mp4.")
    elif any(source.is_dir() and folder.samefile(source) for source in sources):
        raise InputError(f"{folder} is an input, and results would mix with it. Choose another output.")


def result_names(sources: Sequence[Path], suffix: str | None) -> list[str]:
    """Name results after their `sources`: with `suffix`, else as TIFF for a TIFF and PNG for the rest."""
    names: dict[str, tuple[str, Path]] = {}
    for source in sources:
        name = source.stem + (suffix or (".tif" if source.suffix.lower() in (".tif", ".tiff") else ".png"))
        if (first := names.setdefault(name.casefold(), (name, source))[1]) != source:
            raise InputError(f"{first} and {source} would both be written as {name}. Rename one.")
    return [name for name, _ in names.values()]


def is_video(output: Path) -> bool:
    """Return whether `output` names a video."""
    return output.suffix.lower() in VIDEO_SUFFIXES


def write_sequence(
    frames: Frames,
    pairs: StoredPairs,
    output: Path,
    *,
    overwrite: bool,
    description: str,
    suffix: str | None = None,
) -> None:
    """Write `frames` as a video or into a folder. Nothing appears unless all of them can be written.

    The output is checked before the first frame is taken. `suffix` is the format of a folder's images.
    """
    if is_video(output) and not output.is_dir():
        from rgbtfuse.media.video import VideoWriter

        writer = VideoWriter(
            output, pairs.fps, overwrite=overwrite, inputs=pairs.files, description=description
        )
        with writer:
            for pair, image in frames:
                writer.write(image, pair.timestamp)
    else:
        check_folder(output, (pairs.visible.path, pairs.thermal.path))
        _write_folder(frames, pairs, output, overwrite, description, suffix)


def _write_folder(
    frames: Frames, pairs: StoredPairs, folder: Path, overwrite: bool, description: str, suffix: str | None
) -> None:
    kept = result_names(pairs.visible.paths, suffix) if isinstance(pairs.visible, ImageFiles) else None

    def name(index: int) -> str:
        return kept[index] if kept else f"{index:06d}{suffix or '.png'}"

    def check(count: int) -> None:
        check_outputs(
            (folder / name(index) for index in range(count)), overwrite=overwrite, inputs=pairs.files
        )

    def write(frame: tuple[FramePair, np.ndarray]) -> None:
        path = Path(staging, name(frame[0].index))
        path.write_bytes(encode_image(frame[1], path.suffix, description))

    check(pairs.count or 1)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".", folder) as staging:
            count, remaining = 0, iter(frames)
            while batch := list(itertools.islice(remaining, 2 * thread_count())):
                count += len(map_threads(write, batch))
            check(count)
            for index in range(count):
                Path(staging, name(index)).replace(folder / name(index))
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
