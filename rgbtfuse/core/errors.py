"""The exceptions that callers catch."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class RgbtfuseError(Exception):
    """A failure whose message is complete: the command line prints it without a traceback."""


class InputError(RgbtfuseError, ValueError):
    """Bad input. The message names the file or argument, the cause and the remedy."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, suggesting the nearest one."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    remedy = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} {name!r}. {remedy}")


def install_hint(extra: str) -> str:
    """Return the sentence that tells how to install an extra."""
    return f'Install it with: pip install ".[{extra}]" (in the rgbtfuse checkout)'


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{purpose} needs the {extra!r} extra. {install_hint(extra)}") from error


def opencv_repair(error: ImportError) -> str | None:
    """Return the message with the command that repairs OpenCV, if `error` says that it cannot load."""
    if any(library in str(error) for library in ("libGL", "libglib", "libgthread", "libxcb")):
        return (
            f"OpenCV needs a system library ({error}). Run: sudo apt-get install libgl1 libglib2.0-0\n"
            "Or, without root: pip install --force-reinstall --no-deps opencv-python-headless"
        )
    if error.name == "cv2":
        return f"OpenCV is broken ({error}). Run: pip install --force-reinstall --no-deps opencv-python"
    return None
