"""Raw thermal counts or degrees to a picture."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from rgbtfuse.core.pixels import white
from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.colour import from_luminance, luminance
from rgbtfuse.fusion.images import outside_unit_range

_Percent = Annotated[float, Field(ge=0, le=100)]
_SAMPLE_SIDE = 128
_PLATEAU_BINS = 1024
_PLATEAU_HEIGHT = 3  # times the mean bin


class ThermalSettings(Settings):
    """How thermal data becomes a picture."""

    thermal_gain: Literal["auto", "on", "off"] = Field(
        "auto", description="Map thermal data to the visible range. auto does so for raw data."
    )
    gain_mode: Literal["linear", "plateau"] = Field(
        "linear", description="Map the range linearly, or by plateau equalisation."
    )
    gain_percentiles: tuple[_Percent, _Percent] = Field(
        (0.5, 99.5), description="Percentiles of the frame that become black and white."
    )
    gain_window: tuple[float, float] | None = Field(
        None, description="Fixed raw values LOW,HIGH that become black and white, in place of percentiles."
    )
    gain_smoothing: float = Field(50, ge=1, description="Frames over which a stream's gain adapts.")
    polarity: Literal["white-hot", "black-hot"] = Field("white-hot", description="black-hot inverts thermal.")

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name in ("gain_percentiles", "gain_window"):
            if (bounds := getattr(self, name)) and bounds[0] >= bounds[1]:
                raise ValueError(f"The setting {name} must be LOW,HIGH with LOW below HIGH, not {bounds}.")
        return self


def is_raw(frame: np.ndarray) -> bool:
    """Say whether a thermal frame holds counts or degrees rather than a picture."""
    return frame.dtype == np.uint16 or outside_unit_range(frame)


class ThermalGain:
    """Maps the thermal frames of one stream to pictures.

    Whether the stream needs gain is decided on its first frame. The mapping, not its limits, is
    smoothed: however hot an object that enters, the rest of the picture moves by at most
    ``255 / gain_smoothing`` grey levels a frame.
    """

    def __init__(self, settings: ThermalSettings | None = None) -> None:
        self.settings = settings or ThermalSettings()
        self.reset()

    def reset(self) -> None:
        """Start a new stream."""
        self._active = {"on": True, "off": False}.get(self.settings.thermal_gain)
        self._line: np.ndarray | None = None
        self._curve: np.ndarray | None = None

    def __call__(self, frame: np.ndarray, dtype: DTypeLike = np.uint8, *, adapt: bool = True) -> np.ndarray:
        """Return the picture: grey and of `dtype` if the stream needs gain, otherwise of the frame's type.

        With `adapt` off, as during a shutter freeze, the mapping stays as it is.
        """
        if self._active is None:
            self._active = is_raw(frame) or self.settings.gain_window is not None
        if self._active:
            frame = from_luminance(self._map(frame, adapt), dtype)
        if self.settings.polarity == "black-hot":
            return frame.dtype.type(white(frame.dtype)) - frame
        return frame

    def _map(self, frame: np.ndarray, adapt: bool) -> np.ndarray:
        raw = frame if frame.ndim == 2 else luminance(frame) * white(frame.dtype)
        step = max(1, math.isqrt(raw.size) // _SAMPLE_SIDE)
        rate = 1 / self.settings.gain_smoothing if adapt else 0.0

        low, high = self.settings.gain_window or self._limits(raw[::step, ::step], frame.dtype)
        line = np.array([1, -low]) / (high - low)
        # A flat frame (a closed shutter, a camera starting) would take the gain far from any scene's.
        if flat := np.ptp(raw[::step, ::step]) == 0:
            line = line if self._line is None else self._line
        else:
            line = self._line = _towards(self._line, line, rate)
        plane = np.subtract(raw, -line[1] / line[0], dtype=np.float32)
        plane *= np.float32(line[0])
        plane.clip(0, 1, out=plane)
        if self.settings.gain_mode == "linear" or flat:
            return plane

        bins = (plane * (_PLATEAU_BINS - 1) + 0.5).astype(np.uint16)
        counts = np.bincount(bins[::step, ::step].ravel(), minlength=_PLATEAU_BINS)
        # The floor caps the gain where few values occur, and keeps distinct values distinct.
        curve = np.cumsum(counts.clip(counts.mean() / 4, counts.mean() * _PLATEAU_HEIGHT))
        self._curve = _towards(self._curve, (curve - curve[0]) / (curve[-1] - curve[0]), rate)
        return self._curve.astype(np.float32).take(bins)

    def _limits(self, sample: np.ndarray, dtype: np.dtype) -> tuple[float, float]:
        low, high = np.percentile(sample, self.settings.gain_percentiles)
        # A least span keeps the noise of a flat scene from filling the picture.
        if dtype.kind == "f":
            least = 1.0 if outside_unit_range(sample) else 1 / 16
        else:
            least = 64 if dtype == np.uint16 else 16
        widening = max(0.0, least - (high - low)) / 2
        return low - widening, high + widening


def _towards(state: np.ndarray | None, target: np.ndarray, rate: float) -> np.ndarray:
    return target if state is None else state + rate * (target - state)
