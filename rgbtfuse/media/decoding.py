"""Video files to frames."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.limits import MAX_PIXELS
from rgbtfuse.core.parallel import thread_count
from rgbtfuse.media.images import check_size

_MAX_FRAMING = 1024  # bytes between two packets
_PIXEL_LIMIT = {"max_pixels": str(MAX_PIXELS)}

_per_thread = threading.local()


def frame_to_array(frame: av.VideoFrame) -> np.ndarray:
    """Return a decoded frame upright: grey if its format is, else BGR; uint16 if it has over 8 bits."""
    if not hasattr(_per_thread, "converter"):
        _per_thread.converter = VideoReformatter()  # setting one up costs more than converting a frame
    layout = frame.format
    deep = layout.components[0].bits > 8 and not layout.is_bayer
    grey = layout.name.startswith(("gray", "ya", "mono"))
    target = ("gray16le" if deep else "gray") if grey else ("bgr48le" if deep else "bgr24")
    image = _per_thread.converter.reformat(frame, format=target, threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))


def _span(container: InputContainer) -> tuple[float, float] | None:
    stream, kind = container.streams.video[0], container.format.name
    # Other formats, and MP4 in fragments, start at an arbitrary time or after the decoder's delay.
    if stream.start_time is None or not ("matroska" in kind or ("mp4" in kind and stream.frames)):
        return None
    start = float(stream.start_time * stream.time_base)
    if stream.duration:
        return start, start + float(stream.duration * stream.time_base)
    return start, container.duration / av.time_base if container.duration else math.inf


class VideoFile:
    """A video file, which iterates as ``(seconds since its first frame, image)``.

    A file that is cut short, or has a frame that the decoder finds damaged, is an `InputError`.

    Attributes
    ----------
    fps : float
        The mean frame rate.
    count : int or None
        The number of frames that the file declares.
    span : (float, float) or None
        When it starts and ends, in seconds, if its format has a timeline that begins at 0.
    """

    def __init__(self, path: Path, fps: float) -> None:
        """Check the header. `fps` stands in where the file gives no rate."""
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            check_size(path, stream.codec_context.width, stream.codec_context.height)
            self.fps = float(stream.average_rate or stream.guessed_rate or fps)
            self.count = stream.frames or None
            self.span = _span(container)
            index = stream.index_entries
            if len(index) and index[-1].pos + index[-1].size > path.stat().st_size:
                raise self._cut_short()

    def _cut_short(self) -> InputError:
        return InputError(f"{self.path} is cut short: it ends before its last frame. Copy it again.")

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        # A playlist that poses as a video must not make FFmpeg fetch other files or addresses.
        try:
            container = av.open(self.path, options={"protocol_whitelist": "file", **_PIXEL_LIMIT})
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        except av.FFmpegError as error:
            cause = "is not a video or an image, or is cut short" if self.path.stat().st_size else "is empty"
            raise InputError(f"{self.path} {cause}. Check the name, or copy it again.") from error
        with container:
            streams = container.streams.video
            # FFmpeg would draw a text file as a terminal shows it.
            if not streams or streams[0].codec_context is None or container.format.name == "tty":
                raise InputError(f"{self.path} holds no video that can be decoded.")
            streams[0].codec_context.options = {"err_detect": "crccheck+explode", **_PIXEL_LIMIT}
            streams[0].codec_context.thread_count = thread_count()
            yield container

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        stream = container.streams.video[0]
        matroska = "matroska" in container.format.name
        end, position = 0.0, None
        for packet in container.demux():  # sound too, since the declared duration covers it
            if (start := packet.pts if packet.pts is not None else packet.dts) is not None:
                if matroska and packet.pos is not None:  # FFmpeg passes over a damaged cluster in silence
                    skipped = packet.pos - (position or packet.pos)
                    if skipped > _MAX_FRAMING and start * packet.time_base > end + 0.5 / self.fps:
                        raise av.InvalidDataError(0, "a gap in both bytes and time")
                    position = max(position or 0, packet.pos) + packet.size
                end = max(end, float((start + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream:
                if packet.is_corrupt:
                    raise av.InvalidDataError(0, "an incomplete packet")
                yield from cast("list[av.VideoFrame]", packet.decode())
        declared = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg scales this duration down to fit a cut file
            declared = stream.frames / self.fps
        if (matroska or container.format.name == "avi") and end < declared - 1.5 / self.fps:
            raise self._cut_short()

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        done, origin, timestamp = 0, None, -1 / self.fps
        with self._open() as container:
            try:
                for frame in self._decode(container):
                    if frame.is_corrupt:
                        raise av.InvalidDataError(0, "a frame with errors")
                    # AVI stores only decoding times, from which FFmpeg makes up wrong display times.
                    ticks = frame.dts if container.format.name == "avi" else frame.pts
                    time = None if ticks is None or not frame.time_base else float(ticks * frame.time_base)
                    if origin is None:
                        origin = time or 0.0
                    stamped = time is not None and time - origin > timestamp
                    timestamp = (time or 0.0) - origin if stamped else timestamp + 1 / self.fps
                    yield timestamp, frame_to_array(frame)
                    done += 1
            except av.FFmpegError as error:
                raise InputError(
                    f"{self.path} is damaged or cut short near frame {done}. Copy it again, or repair it."
                ) from error
        if not done:
            raise InputError(f"{self.path} holds no frames.")
