"""Fusing and decomposing single images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.limits import MAX_SOURCES
from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.colour import mixed_colours
from rgbtfuse.fusion.images import check_image, check_same_size, check_same_type, outside_unit_range
from rgbtfuse.fusion.methods import DEFAULT_METHOD, create_method, method_class, method_names
from rgbtfuse.fusion.methods.mdlatlrr import Mdlatlrr, MdlatlrrSettings
from rgbtfuse.fusion.thermal_gain import ThermalGain, ThermalSettings
from rgbtfuse.fusion.windows import fuse_window


class MethodChoice(Settings):
    """Which method fuses."""

    method: str = Field(DEFAULT_METHOD, description=f"Fusion method: {', '.join(method_names())}.")


def settings_models() -> list[type[Settings]]:
    """Return every group of settings that `fuse` takes."""
    return [MethodChoice, *(method_class(name).settings_model for name in method_names()), ThermalSettings]


class Fusion:
    """A method and thermal settings, made from flat keyword settings."""

    def __init__(self, settings: dict[str, Any], *, stream: bool = False) -> None:
        choice, settings = MethodChoice.take(settings)
        self.thermal, settings = ThermalSettings.take(settings)
        self.name = choice.method.lower()
        self.method = create_method(
            self.name, settings, stream=stream, also_known=ThermalSettings.model_fields
        )

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting with its value in effect, fit for JSON."""
        groups = (self.method.settings, self.thermal)
        return {"method": self.name} | {
            k: v for group in groups for k, v in group.model_dump(mode="json").items()
        }

    def check_range(self, images: dict[str, np.ndarray]) -> None:
        """Refuse floats that are not pictures, which would outweigh the other source or be outweighed."""
        for name, image in images.items():
            if self.thermal.thermal_gain != "off" and outside_unit_range(image):
                raise InputError(
                    f"{name} holds floats from {image.min():g} to {image.max():g}. Scale them to 0..1, give "
                    "raw thermal data second, or set thermal_gain to off to fuse them as they are."
                )


def fuse(
    a: np.ndarray, b: np.ndarray, *more: np.ndarray, method: str = DEFAULT_METHOD, **settings: Any
) -> np.ndarray:
    """Fuse two or more registered images.

    Parameters
    ----------
    a, b, *more : ndarray
        ``(H, W)`` or BGR ``(H, W, 3)``, all uint8, all uint16, or all floats in 0..1. `b` may instead be
        raw thermal data (uint16, or floats far outside 0..1), which is mapped to the range of `a`.
    method : str
        ``mdlatlrr``, ``idle``, ``laplacian`` or ``average``.
    **settings
        The method's settings, and those of thermal gain. MDLatLRR defaults to the paper's: ``exact``,
        stride 1, 2 levels (:doi:`10.1109/TIP.2020.2975984`).

    Returns
    -------
    ndarray
        Of the type of `a`, and in colour if any source is. Floats are not clipped.
    """
    if 2 + len(more) > MAX_SOURCES:
        raise InputError(f"{2 + len(more)} sources are over the limit of {MAX_SOURCES}.")
    fusion = Fusion({"method": method, **settings})
    named = {f"source {number}": image for number, image in enumerate((a, b, *more), 1)}
    named = {name: check_image(image, name) for name, image in named.items()}
    check_same_size(named)

    a, b = named["source 1"], named["source 2"]
    thermal = fusion.thermal
    if thermal.thermal_gain == "auto" and a.dtype == b.dtype == np.uint16 and thermal.gain_window is None:
        thermal = thermal.model_copy(update={"thermal_gain": "off"})
    named["source 2"] = ThermalGain(thermal)(b, a.dtype)
    check_same_type(named)
    fusion.check_range(named)
    images = list(named.values())
    return fuse_window(fusion.method, images, mixed_colours(images))


@dataclass(frozen=True)
class Decomposition:
    """Float layers of the image's shape and in its units: ``base + sum(details)`` is the image."""

    base: np.ndarray
    details: list[np.ndarray]
    """One for each level, first level first."""


def decompose(image: np.ndarray, **settings: Any) -> Decomposition:
    """Split an image into a base and detail layers by MDLatLRR.

    Parameters
    ----------
    image : ndarray
        ``(H, W)`` or ``(H, W, 3)``; channels are decomposed separately.
    **settings
        ``levels``, ``stride`` and ``projection``, as for `fuse`. The decomposition is always exact.
    """
    image = check_image(image, "the image")
    method = Mdlatlrr(MdlatlrrSettings.parse(settings | {"precision": "exact"}), stream=False)
    channels = np.atleast_3d(image).transpose(2, 0, 1).astype(np.float32)
    layers = [
        np.dstack(level).reshape(image.shape) for level in zip(*map(method.details, channels), strict=True)
    ]
    details = [layer.astype(np.float64) for layer in layers]
    return Decomposition(image - sum(details), details)
