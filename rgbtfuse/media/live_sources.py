"""Cameras, network streams and recordings, each as a source of timed frames."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.limits import MAX_PIXELS
from rgbtfuse.core.settings import Settings
from rgbtfuse.media import cameras
from rgbtfuse.media.frames import DEFAULT_FPS, open_frames
from rgbtfuse.media.live_faults import ConnectionLost, cause_of
from rgbtfuse.media.live_urls import checked_url, is_url, redact
from rgbtfuse.media.profiles import PROFILES, Profile, RawFrame

if TYPE_CHECKING:
    import av

SourceName = str | os.PathLike[str] | int | Iterable[np.ndarray]
Frames = Generator[tuple[float | None, np.ndarray], None, None]

_Size = Annotated[str, Field(pattern=r"^[1-9][0-9]{1,3}x[1-9][0-9]{1,3}$")]
# FFmpeg invents 25 Hz timestamps for a run of JPEGs.
_UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe"}
_PIXEL_LIMIT = {"max_pixels": str(MAX_PIXELS)}
_CAMERA_POLL = 0.002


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

    def __init__(self, name: str, role: str, settings: SourceSettings, detected: str | None = None) -> None:
        self.name, self._settings = name, settings
        chosen = detected if settings.thermal_profile == "auto" else settings.thermal_profile
        self._profile = PROFILES.get(chosen or "") if role == "thermal" else None
        if role == "thermal" and settings.thermal_units == "celsius" and not self._profile:
            raise InputError(f"{name} gives no temperatures without a profile. Set thermal_profile.")

    def frames(self) -> Frames:
        """Open the source and read it to its end, or until `ConnectionLost`."""
        with closing(self._read()) as frames:
            for timestamp, image in frames:
                if not self._profile:
                    yield timestamp, image
                elif not (raw := self._decode_raw(image, self._profile)).shutter_closed:
                    yield (
                        timestamp,
                        raw.celsius() if self._settings.thermal_units == "celsius" else raw.counts,
                    )

    @abstractmethod
    def _read(self) -> Frames: ...

    def _decode_raw(self, words: np.ndarray, profile: Profile) -> RawFrame:
        size = "x".join(map(str, words.shape[1::-1]))
        if words.dtype != np.uint16 or words.ndim != 2 or size not in profile.sizes:
            raise InputError(
                f"{self.name} delivers {words.dtype} {size}, not the 16-bit {' or '.join(profile.sizes)} "
                "of its profile. Check thermal_profile."
            )
        where = self._settings.telemetry
        return profile.decode(words) if where == "auto" else profile.decode(words, where)


def is_live(source: object) -> bool:
    """Return whether `source` is a camera or a URL."""
    return is_url(source) or cameras.is_camera(source)


def open_source(source: SourceName, role: str, settings: SourceSettings) -> LiveSource:
    """Return the source for the `role` ``"visible"`` or ``"thermal"``. Nothing is read yet."""
    if not isinstance(source, str | os.PathLike | int):
        return _Arrays(source, role, settings)
    name = str(source)
    raw_capture = role == "thermal" and settings.thermal_profile in PROFILES and Path(name).is_file()
    return (_Stream if is_live(source) or raw_capture else _Recording)(name, role, settings)


class _Arrays(LiveSource):
    def __init__(self, images: Iterable[np.ndarray], role: str, settings: SourceSettings) -> None:
        super().__init__(f"the {role} iterable", role, settings)
        self._images = images

    def _read(self) -> Frames:
        for image in self._images:
            if not isinstance(image, np.ndarray) or image.ndim not in (2, 3) or not image.size:
                raise InputError(f"Each item of {self.name} must be an (H, W) or (H, W, 3) array.")
            yield None, image.copy()  # camera libraries reuse their buffers


class _Recording(LiveSource):
    recorded = True

    def __init__(self, path: str, role: str, settings: SourceSettings) -> None:
        super().__init__(path, role, settings)
        fps = (role == "thermal" and settings.thermal_fps) or settings.fps or DEFAULT_FPS
        self._frames = open_frames(path, fps=fps)
        self.fps = self._frames.fps
        self.folder_length = self._frames.count if Path(path).is_dir() else None

    def _read(self) -> Frames:
        yield from self._frames


class _Stream(LiveSource):
    """What FFmpeg opens directly: a URL, a camera, or a raw capture of a camera."""

    def __init__(self, source: str, role: str, settings: SourceSettings) -> None:
        self._is_camera, detected = cameras.is_camera(source), None
        if self._is_camera:
            detected = cameras.find_camera(source).profile
            if detected and role == "visible":
                raise InputError(f"Camera {source} is a thermal camera. Give the visible one first.")
        super().__init__(f"camera {source}" if self._is_camera else redact(source), role, settings, detected)
        self._source = checked_url(source, ("rtsp", "rtsps", "http", "https")) if is_url(source) else source
        size, self._format = getattr(settings, f"{role}_size"), getattr(settings, f"{role}_format")
        self._fps = settings.fps if role == "visible" else settings.thermal_fps
        self._sizes: tuple[str, ...] = (size,) if size else ()
        if self._profile:
            self._format, self._sizes = self._profile.pixel_format, self._sizes or self._profile.sizes
            if size and size not in self._profile.sizes:
                raise InputError(f"{self.name} has no size {size}: {', '.join(self._profile.sizes)}.")
        self._has_worked = False

    def _read(self) -> Frames:
        import av

        request, timeout, since = self._request(), self._settings.timeout, time.monotonic()
        try:
            with av.open(**request, timeout=timeout) as container:
                for frame in self._decode(container):
                    self._has_worked = True
                    yield frame
                    since = time.monotonic()
        except av.FFmpegError as error:
            # A camera that restarts can refuse for a moment. At the start, a refusal is a wrong password.
            refusals = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.PermissionError)
            refused = isinstance(error, refusals) and not self._has_worked
            curable = is_live(self._source) and not self.recorded and not refused
            cause = cause_of(error, since, timeout)
            if not is_live(self._source) and not refused:
                cause = "it is not a whole video or image. Give raw frames as 16-bit images or a video"
        else:
            if self.recorded:
                return
            curable, cause = True, "no more frames came"
        # Outside the handler, since the original error holds the whole URL.
        raise (ConnectionLost if curable else InputError)(f"Cannot read {self.name}: {cause}.")

    def _request(self) -> dict[str, Any]:
        if is_url(self._source):
            # TCP loses no packets, and the short probe leaves no backlog.
            options = {"rtsp_transport": "tcp", "analyzeduration": "200000", "fpsprobesize": "0"}
            return {"file": self._source, "options": options | _PIXEL_LIMIT}
        if not self._is_camera:
            return {"file": Path(self._source), "options": {"protocol_whitelist": "file"} | _PIXEL_LIMIT}
        try:
            camera = cameras.find_camera(self._source)  # anew, since plugging it in again can renumber it
        except InputError as error:
            raise ConnectionLost(str(error)) from None
        size = self._sizes[0] if self._sizes else None
        asked = {"video_size": size, "pixel_format": self._format, "framerate": self._fps}
        options = {name: str(value) for name, value in asked.items() if value}
        options["fflags"] = (
            "+4"  # AVFMT_FLAG_NONBLOCK, which has no name here: a blocking read never times out
        )
        return {"file": camera.device, "format": cameras.BACKEND, "container_options": options}

    def _decode(self, container: "av.container.InputContainer") -> Frames:
        import av

        from rgbtfuse.media.decoding import frame_to_array

        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError(f"{self.name} holds no video that can be decoded.")
        stream = container.streams.video[0]
        decoder = stream.codec_context
        decoder.options, decoder.thread_count = dict(_PIXEL_LIMIT), 1  # threads would hold frames back
        self.fps = float(stream.average_rate or DEFAULT_FPS)
        timed = container.format.name not in _UNTIMED_FORMATS
        finite = bool(container.duration and container.size)
        self.can_wait = self.recorded = not self._is_camera and (finite or not is_url(self._source))
        packets = (
            camera_packets(container, self._settings.timeout) if self._is_camera else container.demux(stream)
        )
        for packet in packets:
            try:
                decoded = stream.decode(packet)
            except av.InvalidDataError:
                if self.recorded:
                    raise
                continue  # joined between key frames, or one frame was damaged on its way
            for frame in decoded:
                if self._profile or self._is_camera:
                    self._check_delivery(frame, decoder.name)
                yield frame.time if timed else None, _words(frame) if self._profile else frame_to_array(frame)

    def _check_delivery(self, frame: "av.VideoFrame", codec: str) -> None:
        """Drivers, and FFmpeg too, quietly put another format or size in place of one they lack."""
        size = f"{frame.width}x{frame.height}"
        if self._format not in (None, codec, frame.format.name) or size not in (self._sizes or (size,)):
            asked = " ".join(filter(None, [self._format, " or ".join(self._sizes)]))
            raise InputError(
                f"Cannot use {self.name}: it delivers {frame.format.name} {size} ({codec}), not {asked}. "
                "Check the profile, size and format against the camera's modes."
            )


def _words(frame: "av.VideoFrame") -> np.ndarray:
    """Return the untouched bytes of a frame of two bytes a pixel, as uint16 ``(H, W)``."""
    return frame.to_ndarray().copy().view("<u2").reshape(frame.height, frame.width)


def camera_packets(container: "av.container.InputContainer", timeout: float) -> Iterator["av.Packet[Any]"]:
    """Poll a camera that was opened without blocking, until it ends or is silent for `timeout` seconds."""
    import av

    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        try:
            for packet in container.demux(video=0):
                if packet.size:  # a spoilt buffer comes empty, which would end the decoder
                    # The original is the driver's own memory, which must not outlive the device.
                    copy = av.Packet(bytes(packet))
                    copy.pts, copy.time_base = packet.pts, packet.time_base
                    del packet
                    yield copy
                    deadline = time.monotonic() + timeout
            return
        except av.BlockingIOError:
            time.sleep(_CAMERA_POLL)
