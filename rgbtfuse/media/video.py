"""Frames to H.264 video that browsers play."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import check_output, writing
from rgbtfuse.core.parallel import thread_count
from rgbtfuse.core.pixels import to_uint8

# With the look-ahead, superfast gives about the size and quality of veryfast in half the time.
X264_OPTIONS = {"preset": "superfast", "crf": "20", "x264-params": "mbtree=1:rc-lookahead=10"}

_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}
_MP4_FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "250000"}
_FRAGMENTS = {"mp4": _MP4_FRAGMENTS, "mov": _MP4_FRAGMENTS, "matroska": {"cluster_time_limit": "250"}}
_TICK = Fraction(1, 90_000)
_SMPTE_170M = 6  # FFmpeg's code for BT.601


class H264Encoder:
    """Encodes frames into a container that the caller opens and closes.

    With `live`, each frame leaves the encoder at once and there is a keyframe every second.
    """

    def __init__(self, container: OutputContainer, fps: float, *, live: bool = False) -> None:
        options = dict(X264_OPTIONS)
        if live:
            options = {
                "preset": "ultrafast",
                "crf": "20",
                "tune": "zerolatency",
                "g": str(max(1, round(fps))),
            }
        self._rate = Fraction(fps).limit_denominator(1001)
        self._container = container
        self._stream = container.add_stream("libx264", self._rate, options)
        self._last_pts = -1
        self._origin: float | None = None
        codec = self._stream.codec_context
        codec.pix_fmt = "yuv420p"
        codec.colorspace, codec.color_range = _SMPTE_170M, ColorRange.MPEG  # or players guess from the size
        codec.thread_type, codec.thread_count = "SLICE" if live else "FRAME", 1 if live else thread_count()
        # AVI has no timestamps: it would fill every tick with an empty frame.
        self._tick = codec.time_base = 1 / self._rate if container.format.name == "avi" else _TICK

    def write(self, frame: np.ndarray, timestamp: float | None = None) -> None:
        """Add a grey or BGR frame, `timestamp` seconds into any clock or else one period after the last.

        Deeper frames are reduced to 8 bits. H.264 needs even sizes, so an odd one repeats its last row
        or column.
        """
        image = to_uint8(frame)
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = cv2.copyMakeBorder(
                image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE
            )
        if self._last_pts < 0:
            codec = self._stream.codec_context
            codec.height, codec.width = image.shape[:2]
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        # BT.601 at limited range, in an eighth of the time that FFmpeg's converter takes.
        planes: np.ndarray = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        picture.colorspace, picture.color_range = _SMPTE_170M, ColorRange.MPEG
        picture.pts, picture.time_base = self._next_pts(timestamp), self._tick
        self._mux(picture)

    def _next_pts(self, timestamp: float | None) -> int:
        if timestamp is None:
            pts = self._last_pts + round(1 / self._rate / self._tick) if self._last_pts >= 0 else 0
        else:
            self._origin = timestamp if self._origin is None else self._origin
            pts = round((timestamp - self._origin) / self._tick)
        self._last_pts = max(pts, self._last_pts + 1)
        return self._last_pts

    def _mux(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = round(1 / self._rate / self._tick)
            self._container.mux(packet)

    def flush(self) -> None:
        """Write the frames that the encoder still holds. None can follow."""
        if self._last_pts >= 0:
            self._mux(None)


def check_video_output(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that `VideoWriter` would."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path} is not the name of a video that can be written. End it in .mp4 or .mkv.")
    check_output(path, overwrite=overwrite, inputs=inputs)


class VideoWriter:
    """A context manager that writes an H.264 file: ``.mp4``, ``.mov``, ``.mkv`` or ``.avi``.

    The file appears, whole, when the block ends without an error. With `live` it is written in place
    in self-contained fragments instead, so that it stays playable however the program ends.
    `description` is stored as the file's comment.
    """

    def __init__(
        self,
        path: Path,
        fps: float,
        *,
        overwrite: bool,
        inputs: Iterable[Path] = (),
        live: bool = False,
        description: str = "",
    ) -> None:
        check_video_output(path, overwrite=overwrite, inputs=inputs)
        self._path, self._fps, self._overwrite, self._live = path, fps, overwrite, live
        self._format, self._description = _FORMATS[path.suffix.lower()], description
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack, self._naming_the_file():
            if self._live:
                target = self._path
                target.parent.mkdir(parents=True, exist_ok=True)
                options = {"flush_packets": "1", **_FRAGMENTS.get(self._format, {})}
            else:
                target = stack.enter_context(writing(self._path, overwrite=self._overwrite))
                target.touch()  # FFmpeg opens it only for the first packet
                options = {"movflags": "faststart"} if self._format in ("mp4", "mov") else {}
            container = av.open(target, "w", self._format, options)
            container.metadata["comment"] = self._description
            self._container, self._encoder = container, H264Encoder(container, self._fps, live=self._live)
            self._stack = stack.pop_all()
        return self

    def write(self, frame: np.ndarray, timestamp: float | None = None) -> None:
        """Add a frame. See `H264Encoder.write`."""
        with self._naming_the_file():
            self._encoder.write(frame, timestamp)

    def __exit__(self, *error: Any) -> None:
        if error[0] is None:
            with self._stack, self._naming_the_file(), self._container:
                self._encoder.flush()
        else:
            with suppress(av.FFmpegError):  # the first error is the one to report
                self._container.close()
            self._stack.__exit__(*error)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from error
