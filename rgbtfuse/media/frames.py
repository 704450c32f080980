"""A video, a folder of images or one still, as a sequence of frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.media.images import read_image
from rgbtfuse.media.names import IMAGE_SUFFIXES, list_images

DEFAULT_FPS = 30.0

TimedFrame = tuple[float, np.ndarray]
"""Seconds since the first frame, and the image."""


class FrameSource(Protocol):
    """Stored frames. Each iteration starts again from the first."""

    path: Path
    fps: float
    count: int | None
    span: tuple[float, float] | None

    def __iter__(self) -> Iterator[TimedFrame]: ...


class ImageFiles:
    """Image files as the frames of a sequence, evenly spaced in time."""

    def __init__(self, paths: Sequence[Path], fps: float = DEFAULT_FPS) -> None:
        self.paths = paths
        self.path = paths[0].parent if len(paths) > 1 else paths[0]
        self.fps = fps
        self.count: int | None = len(paths)
        self.span: tuple[float, float] | None = None

    def __iter__(self) -> Iterator[TimedFrame]:
        return ((index / self.fps, read_image(path)) for index, path in enumerate(self.paths))


def open_frames(source: str | Path | Sequence[Path], fps: float = DEFAULT_FPS) -> FrameSource:
    """Open a video, a folder, one image or a list of images. `fps` is the rate of all but a video."""
    if not isinstance(source, str | Path):
        return ImageFiles(source, fps)
    path = Path(source)
    if path.is_dir():
        return ImageFiles(list_images(path), fps)
    if not path.is_file():
        raise InputError(f"Cannot read {path}: there is no such file or folder.")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFiles([path], fps)
    from rgbtfuse.media.decoding import VideoFile

    return VideoFile(path, fps)


def frame_name(source: FrameSource, index: int) -> str:
    """Return how a message refers to one frame."""
    return str(source.paths[index]) if isinstance(source, ImageFiles) else f"frame {index} of {source.path}"


def steady_frames(source: FrameSource) -> Iterator[TimedFrame]:
    """Yield the frames of `source`, refusing one whose size or type differs from the first's."""
    first = None
    for index, (timestamp, image) in enumerate(source):
        form = f"{image.shape[1]} x {image.shape[0]} ({image.dtype})"
        if form != (first := first or form):
            raise InputError(
                f"The frames change mid-stream: {frame_name(source, index)} is {form}, but "
                f"{frame_name(source, 0)} is {first}. Split the sequence where they change."
            )
        yield timestamp, image
