"""Cameras, network streams and recordings, each as a source of timed frames."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.limits import MAX_PIXELS
from rgbtfuse.core.settings import Settings
from rgbtfuse.media import cameras
from rgbtfuse.media.frames import DEFAULT_FPS, open_frames
from rgbtfuse.media.live_urls import check_url, is_url, redact
from rgbtfuse.media.profiles import PROFILES

if TYPE_CHECKING:
    import av

SourceName = str | os.PathLike[str] | int | Iterable[np.ndarray]
Frames = Generator[tuple[float | None, np.ndarray], None, None]

_Size = Annotated[str, Field(pattern=r"^[1-9][0-9]{1,3}x[1-9][0-9]{1,3}$")]
# FFmpeg invents 25 Hz timestamps for a run of JPEGs.
_UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe"}
_PIXEL_LIMIT = {"max_pixels": str(MAX_PIXELS)}

_log = logging.getLogger("rgbtfuse")


class SourceSettings(Settings):
    """What to ask of cameras and streams."""

    timeout: float = Field(5.0, gt=0, le=600, description="Seconds to wait for a stream to open or to send.")
    fps: float | None = Field(
        None,
        ge=0.01,
        le=1000,
        description="Rate to ask of a visible camera, or at which to play folders (30).",
    )
    thermal_fps: float | None = Field(
        None, ge=0.01, le=1000, description="Rate to ask of a thermal camera, or of a thermal folder (fps)."
    )
    visible_size: _Size | None = Field(None, description="Size to ask of a visible camera, as in 640x480.")
    thermal_size: _Size | None = Field(None, description="Size to ask of a thermal camera, as in 320x256.")
    visible_format: str | None = Field(None, description="Format to ask of a visible camera, as in mjpeg.")
    thermal_format: str | None = Field(None, description="Format to ask of a thermal camera, as in gray16le.")
    thermal_profile: Literal["auto", "none", "lepton", "boson", "p2pro", "tc001"] = Field(
        "auto", description="How to read raw thermal frames. auto goes by the camera's USB id."
    )
    thermal_units: Literal["counts", "celsius"] = Field(
        "counts", description="What a profile delivers: uint16 counts, or float degrees."
    )
    telemetry: Literal["auto", "top", "bottom"] = Field(
        "auto", description="Where telemetry rows lie. auto is bottom for a Lepton and top for a Boson."
    )


class SourceLost(InputError):
    """A failure that trying again may cure."""


class Outage:
    """Whether a connection is down, and how long to wait before trying it again."""

    def __init__(self, name: str) -> None:
        self.fault: str | None = None
        self.recoveries = 0
        self._name, self._delay = name, 0.0

    def failed(self, lost: SourceLost) -> float:
        """Note a failure; return the seconds to wait, which double from 0.25 up to 2."""
        if self.fault is None:
            _log.warning("%s Reconnecting.", lost)
        self.fault, self._delay = str(lost), min(max(2 * self._delay, 0.25), 2.0)
        return self._delay

    def over(self) -> None:
        """Note that a frame got through."""
        if self.fault is not None:
            _log.warning("%s is back.", self._name)
            self.fault, self._delay, self.recoveries = None, 0.0, self.recoveries + 1


class LiveSource(ABC):
    """Frames in the order they come, with the source's own timestamps in seconds if it has any."""

    name: str
    """Safe to show."""
    fps = DEFAULT_FPS
    recorded = False
    """Whether frames must be paced by their timestamps. Known once the first has been read."""
    can_wait = True
    """Whether reading may pause at the first frame. A camera or stream would build a backlog."""
    folder_length: int | None = None

    @abstractmethod
    def frames(self) -> Frames:
        """Open the source and read it to its end, or until `SourceLost`."""


def is_live(source: object) -> bool:
    """Return whether `source` is a camera or a URL."""
    return is_url(source) or cameras.is_camera(source)


def open_source(source: SourceName, role: str, settings: SourceSettings) -> LiveSource:
    """Return the source for the `role` ``"visible"`` or ``"thermal"``. Nothing is read yet."""
    if not isinstance(source, str | os.PathLike | int):
        return _Arrays(source)
    if is_live(source) or (role == "thermal" and settings.thermal_profile in PROFILES):
        return _Stream(str(source).strip(), role, settings)
    fps = (role == "thermal" and settings.thermal_fps) or settings.fps or DEFAULT_FPS
    return _Recording(Path(str(source)), fps)


class _Arrays(LiveSource):
    name = "iterable"

    def __init__(self, images: Iterable[np.ndarray]) -> None:
        self._images = images

    def frames(self) -> Frames:
        # Camera libraries reuse their buffers.
        return ((None, np.array(image)) for image in self._images)


class _Recording(LiveSource):
    recorded = True

    def __init__(self, path: Path, fps: float) -> None:
        self.name = str(path)
        self._frames = open_frames(path, fps=fps)
        self.fps = self._frames.fps
        self.folder_length = self._frames.count if path.is_dir() else None

    def frames(self) -> Frames:
        yield from self._frames


class _Stream(LiveSource):
    """What FFmpeg opens directly: a URL, a camera, or a raw capture of a camera."""

    def __init__(self, source: str, role: str, settings: SourceSettings) -> None:
        self.name, self._source, self._settings = redact(source), source, settings
        self._size, self._format = getattr(settings, f"{role}_size"), getattr(settings, f"{role}_format")
        self._fps = settings.fps if role == "visible" else settings.thermal_fps
        profile: str | None = settings.thermal_profile if role == "thermal" else None
        if is_url(source):
            check_url(source, ("rtsp", "rtsps", "http", "https"))
        elif cameras.is_camera(source):
            detected = cameras.find_camera(source).profile
            if profile == "auto":
                profile = source.lower() if source.lower() in PROFILES else detected
        self._profile = PROFILES.get(profile or "")
        self._sizes = (self._size,) if self._size else ()
        if self._profile:
            self._format, self._sizes = self._profile.pixel_format, self._sizes or self._profile.sizes
            if self._size and self._size not in self._profile.sizes:
                raise InputError(f"A {profile} has no size {self._size}: {', '.join(self._profile.sizes)}.")

    def frames(self) -> Frames:
        import av

        try:
            with av.open(
                **self._request(), timeout=self._settings.timeout, metadata_errors="ignore"
            ) as opened:
                yield from self._read(opened)
        except av.FFmpegError as error:  # its text holds the whole URL
            cause = "no answer in time" if isinstance(error, av.ExitError) else error.strerror
            refused = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.PermissionError)
            curable = is_live(self._source) and not self.recorded and not isinstance(error, refused)
            failure = (SourceLost if curable else InputError)(f"Cannot read {self.name}: {cause}.")
        else:
            if self.recorded:
                return
            failure = SourceLost(f"Cannot read {self.name}: the stream ended.")
        raise failure  # outside the handler, so that it carries no reference to the original

    def _request(self) -> dict[str, Any]:
        if is_url(self._source):
            # TCP loses no packets, and the short probe leaves no backlog.
            options = {"rtsp_transport": "tcp", "analyzeduration": "200000", "fpsprobesize": "0"}
            scheme, _, rest = self._source.partition(":")
            return {"file": f"{scheme.lower()}:{rest}", "options": options | _PIXEL_LIMIT}
        if not cameras.is_camera(self._source):
            return {"file": f"file:{self._source}", "options": _PIXEL_LIMIT}
        try:
            camera = cameras.find_camera(self._source)  # anew, since plugging it in again can renumber it
        except InputError as error:
            raise SourceLost(str(error)) from None
        size = self._sizes[0] if self._sizes else None
        asked = {"video_size": size, "pixel_format": self._format, "framerate": self._fps}
        options = {name: str(value) for name, value in asked.items() if value}
        return {"file": camera.device, "format": cameras.BACKEND, "container_options": options}

    def _read(self, container: "av.container.InputContainer") -> Frames:
        import av

        from rgbtfuse.media.decoding import frame_to_array

        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError(f"{self.name} holds no video that can be decoded.")
        stream = container.streams.video[0]
        stream.codec_context.options = _PIXEL_LIMIT
        stream.thread_type = "SLICE"  # frame threads hold frames back
        self.fps = float(stream.average_rate or DEFAULT_FPS)
        timed = container.format.name not in _UNTIMED_FORMATS
        self.recorded = not is_live(self._source) or bool(container.duration and container.size)
        self.can_wait = self.recorded
        for packet in container.demux(stream):
            if not packet.size and not self.recorded:  # a spoilt camera buffer; it would end the decoder
                continue
            try:
                decoded = packet.decode()
            except av.InvalidDataError:
                if self.recorded:
                    raise
                continue  # joined between key frames, or one frame was damaged on its way
            for frame in decoded:
                if self._profile or cameras.is_camera(self._source):
                    self._check_delivery(frame, stream.codec_context.name)
                image = self._decode_raw(frame) if self._profile else frame_to_array(frame)
                if image is not None:
                    yield frame.time if timed else None, image

    def _check_delivery(self, frame: "av.VideoFrame", codec: str) -> None:
        """Drivers, and FFmpeg too, quietly put another format or size in place of one they lack."""
        size = f"{frame.width}x{frame.height}"
        if self._format not in (None, codec, frame.format.name) or size not in (self._sizes or (size,)):
            asked = " ".join(filter(None, [self._format, " or ".join(self._sizes)]))
            raise InputError(
                f"{self.name} delivers {frame.format.name} {size} ({codec}), not {asked}. "
                "Check the profile, size and format against the camera's modes."
            )

    def _decode_raw(self, frame: "av.VideoFrame") -> np.ndarray | None:
        assert self._profile
        # A copy, because the frame may be the driver's own buffer.
        words = frame.to_ndarray().copy().view("<u2").reshape(frame.height, frame.width)
        where = self._settings.telemetry
        raw = self._profile.decode(words) if where == "auto" else self._profile.decode(words, where)
        if raw.shutter_closed:
            return None
        return raw.celsius() if self._settings.thermal_units == "celsius" else raw.counts
