"""The raw frames of USB thermal cameras, decoded by pure functions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rgbtfuse.core.errors import InputError


class RawFrame(NamedTuple):
    """A thermal frame without its preview and telemetry rows."""

    counts: np.ndarray
    """uint16 ``(H, W)``."""
    kelvin_per_count: float | None = None
    """None if the frame does not say that it holds temperatures."""
    shutter_closed: bool = False

    def celsius(self) -> np.ndarray:
        """Return float32 ``(H, W)`` degrees Celsius."""
        if self.kelvin_per_count is None:
            raise InputError("This camera sends counts, not temperatures. Set thermal_units to counts.")
        return self.counts * np.float32(self.kelvin_per_count) - np.float32(273.15)


def decode_lepton(words: np.ndarray, telemetry: str = "bottom") -> RawFrame:
    """Decode a uint16 ``(H, W)`` Y16 frame of a FLIR Lepton on a PureThermal board.

    Heights of 63 and 122 include telemetry, which gives the units and the state of the shutter.
    """
    counts, extra = _split(words, words.shape[1] * 3 // 4, telemetry)
    if not extra.size:
        return RawFrame(counts)
    row_a, _, row_c = extra.reshape(-1, 80)[:3]
    step = (0.01 if row_c[49] else 0.1) if row_c[48] else None  # words 48 and 49: TLinear, and its step
    return RawFrame(counts, step, shutter_closed=bool(row_a[3] >> 4 & 3 == 2))


def decode_boson(words: np.ndarray, telemetry: str = "top") -> RawFrame:
    """Decode a uint16 ``(H, W)`` Y16 frame of a FLIR Boson. Heights of 258 and 514 include telemetry."""
    return RawFrame(_split(words, words.shape[1] * 4 // 5, telemetry)[0])


def decode_infiray(words: np.ndarray, telemetry: str = "top") -> RawFrame:
    """Decode the YUYV frame of an InfiRay P2 Pro or Topdon TC001, seen as uint16 ``(384, 256)``.

    The upper half is an 8-bit preview, and the lower half holds kelvin times 64. It has no telemetry.
    """
    return RawFrame(words[192:], 1 / 64)


def _split(words: np.ndarray, height: int, extra_rows_at: str) -> tuple[np.ndarray, np.ndarray]:
    if extra_rows_at == "top":
        return words[-height:], words[:-height]
    return words[:height], words[height:]


class Profile(NamedTuple):
    """How to find one family of cameras, what to ask it for and how to read it."""

    usb_id: str
    pixel_format: str
    """As FFmpeg names it."""
    sizes: tuple[str, ...]
    """Those that `decode` reads. The first is asked for, and a smaller model answers with its own."""
    decode: Callable[..., RawFrame]


_INFIRAY = Profile("0bda:5830", "yuyv422", ("256x384",), decode_infiray)

PROFILES = {
    "lepton": Profile("1e4e:0100", "gray16le", ("160x122", "160x120", "80x63", "80x60"), decode_lepton),
    "boson": Profile("09cb:4007", "gray16le", ("640x512", "640x514", "320x256", "320x258"), decode_boson),
    "p2pro": _INFIRAY,
    "tc001": _INFIRAY,
}
