"""Fusing the frames of a stream."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion import stills
from rgbtfuse.fusion.false_colour import refuse_false_colour
from rgbtfuse.fusion.images import check_image, check_same_size, check_same_type
from rgbtfuse.fusion.thermal_gain import ThermalGain
from rgbtfuse.fusion.windows import Window, fuse_window
from rgbtfuse.stream.rig import Rig


class RigChoice(Settings):
    """How the cameras are aligned."""

    rig: str | None = Field(None, description="Rig file from `rgbtfuse align`, for unregistered cameras.")


def settings_models() -> list[type[Settings]]:
    """Return every group of settings that a `Fuser` takes."""
    return [*stills.settings_models(), RigChoice]


class PreparedPair:
    """Two checked frames of one size and type, to be fused whole or in part."""

    def __init__(
        self,
        visible: np.ndarray,
        thermal: np.ndarray,
        fusion: stills.Fusion,
        coverage: np.ndarray | None,
        stale: bool,
    ) -> None:
        self.visible = visible
        self.thermal = thermal
        self.stale = stale
        self._fusion = fusion
        self._coverage = coverage
        self._whole = visible if stale else None

    def fused(self, window: Window | None = None) -> np.ndarray:
        """Return the fused frame, or the same pixels of a `window` of it, fusing little more than those."""
        method, frames = self._fusion.method, (self.visible, self.thermal)
        if self._whole is None:
            if window and method.reach:
                return fuse_window(method, frames, self.visible, window, self._coverage)
            self._whole = fuse_window(method, frames, self.visible, None, self._coverage)
        return self._whole[window[1] : window[3], window[0] : window[2]] if window else self._whole


class Fuser:
    """Fuses the frames of one stream. Give each stream, and each thread, its own.

    Parameters
    ----------
    **settings
        Those of `rgbtfuse.fuse`, and ``rig``: a `Rig` or its file. MDLatLRR defaults to stride 4 and 2
        levels, and to ``fast`` wherever its error bound is tested.

    Examples
    --------
    >>> fuser = Fuser(levels=3)
    >>> fuser(np.zeros((48, 64, 3), np.uint8), np.zeros((48, 64), np.uint8)).shape
    (48, 64, 3)
    """

    def __init__(self, *, rig: Rig | str | Path | None = None, **settings: Any) -> None:
        self._fusion = stills.Fusion(settings, stream=True)
        self._given = settings
        self._gain = ThermalGain(self._fusion.thermal)
        self._rig_file = None if isinstance(rig, Rig) else RigChoice.parse({"rig": rig}).rig
        self.rig = rig if isinstance(rig, Rig) else Rig.load(Path(self._rig_file)) if self._rig_file else None

    def __call__(self, visible: np.ndarray, thermal: np.ndarray) -> np.ndarray:
        """Fuse two ``(H, W)`` or BGR frames into one with the visible frame's shape, type and colours."""
        return self.prepare(visible, thermal).fused()

    def prepare(self, visible: np.ndarray, thermal: np.ndarray, stale: bool = False) -> PreparedPair:
        """Check a pair, map the thermal frame to the visible one's range and align it, without fusing yet.

        A `stale` thermal frame, as during a shutter freeze, leaves the gain alone and is not fused.
        """
        visible = check_image(visible, "the visible frame")
        thermal = self.prepare_thermal(thermal, visible.dtype, stale=stale)
        coverage = None
        if self.rig is not None:
            thermal, coverage = self.rig.warp(thermal, visible.shape[:2])
        frames = {"the visible frame": visible, "the thermal frame": thermal}
        check_same_size(frames)
        check_same_type(frames)
        self._fusion.check_range({"the visible frame": visible})
        return PreparedPair(visible, thermal, self._fusion, coverage, stale)

    def prepare_thermal(
        self, thermal: np.ndarray, dtype: Any = np.uint8, *, stale: bool = False
    ) -> np.ndarray:
        """Check a thermal frame alone and, if the stream is raw, map it to a picture of `dtype`."""
        thermal = check_image(thermal, "the thermal frame")
        refuse_false_colour(thermal)
        return self._gain(thermal, dtype, adapt=not stale)

    def set(self, **settings: Any) -> None:
        """Change the method's settings in mid-stream, keeping the thermal gain."""
        self._fusion = stills.Fusion(self._given | settings, stream=True)
        self._given |= settings

    def reset(self) -> None:
        """Forget the stream so far: its thermal gain, and anything that the method learned."""
        self._gain.reset()
        self._fusion.method.reset()

    def warm_up(self) -> None:
        """Load the kernels for 8-bit frames, so that the first real frame is not slow. Resets the stream."""
        noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
        for visible in (noise, noise[..., 0]):
            PreparedPair(visible, noise, self._fusion, None, stale=False).fused()
        self.reset()

    @property
    def learns(self) -> bool:
        """Whether the method may learn from a frame, so that prepared pairs must be fused in order."""
        return self._fusion.method.reach is None

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting with its value in effect, fit for JSON."""
        return self._fusion.settings | {"rig": self._rig_file}
