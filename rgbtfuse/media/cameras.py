"""The cameras that are plugged in."""

import re
import struct
import sys
from pathlib import Path
from typing import NamedTuple

from rgbtfuse.core.errors import InputError
from rgbtfuse.media.profiles import PROFILES

BACKEND = {"win32": "dshow", "darwin": "avfoundation"}.get(sys.platform, "v4l2")
"""FFmpeg's name for this system's camera interface."""

_SYSFS = Path("/sys/class/video4linux")
_VIDIOC_QUERYCAP = 0x80685600
_CAPABILITY = struct.Struct("88xI12x")  # of struct v4l2_capability, only device_caps
_VIDEO_CAPTURE = 1


class Camera(NamedTuple):
    """A capture device. Its `number`, its `device` and its `profile` all name it as a source."""

    number: int
    device: str
    name: str
    usb_id: str | None = None
    """Known on Linux only."""

    @property
    def profile(self) -> str | None:
        """The name of the thermal profile that fits the USB id."""
        return next((name for name, profile in PROFILES.items() if profile.usb_id == self.usb_id), None)


def list_cameras() -> list[Camera]:
    """Return the devices that capture video, without starting any."""
    if BACKEND == "v4l2":
        cameras = sorted(_describe(node) for node in _SYSFS.glob("video*"))
        return [camera for camera in cameras if _captures_video(camera.device)]
    import av

    prefix = "video=" if BACKEND == "dshow" else ""
    devices = [device for device in av.enumerate_input_devices(BACKEND) if "video" in device.media_types]
    return [Camera(number, prefix + device.name, device.description) for number, device in enumerate(devices)]


def is_camera(source: object) -> bool:
    """Return whether `source` is a camera's number, device or profile. A folder or file of that name wins."""
    name = str(source)
    if name.startswith(("/dev/video", "/dev/v4l/")) or isinstance(source, int):
        return True
    return bool(re.fullmatch("[0-9]{1,3}", name) or name.lower() in PROFILES) and not Path(name).exists()


def find_camera(source: object) -> Camera:
    """Return the camera that a number, a device or a profile names."""
    name = str(source)
    profile = PROFILES.get(name.lower())
    for camera in list_cameras():
        if name == str(camera.number) or str(Path(name).resolve()) == camera.device:
            return camera
        if profile and profile.usb_id == camera.usb_id:
            return camera
    raise InputError(f"There is no camera {name!r}. `rgbtfuse cameras` lists those that are plugged in.")


def _describe(node: Path) -> Camera:
    usb = (node / "device").resolve().parent
    ids = [path.read_text().strip() for path in (usb / "idVendor", usb / "idProduct") if path.exists()]
    name = (node / "name").read_text(errors="replace").strip()
    return Camera(int(node.name.removeprefix("video")), f"/dev/{node.name}", name, ":".join(ids) or None)


def _captures_video(device: str) -> bool:
    """Tell a camera's picture node from its metadata node."""
    import fcntl

    try:
        with Path(device).open("rb", buffering=0) as node:
            (capabilities,) = _CAPABILITY.unpack(fcntl.ioctl(node, _VIDIOC_QUERYCAP, bytes(_CAPABILITY.size)))
    except OSError as error:
        return isinstance(error, PermissionError)  # listed, so that opening it reports the permission
    return bool(capabilities & _VIDEO_CAPTURE)
