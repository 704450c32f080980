"""``rgbtfuse cameras``."""

from rgbtfuse.cli.options import AsJson
from rgbtfuse.cli.output import note, print_json, print_table
from rgbtfuse.media.cameras import list_cameras


def command(as_json: AsJson = False) -> None:
    """A camera's number, device or profile names it to `rgbtfuse live`."""
    cameras = [camera._asdict() | {"profile": camera.profile} for camera in list_cameras()]
    if as_json:
        print_json({"cameras": cameras})
    elif cameras:
        rows = (["" if cell is None else cell for cell in camera.values()] for camera in cameras)
        print_table(["Number", "Device", "Name", "USB id", "Profile"], rows)
    else:
        note("No cameras found.")
