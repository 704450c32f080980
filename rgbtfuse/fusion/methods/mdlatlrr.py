"""MDLatLRR (Li, Wu and Kittler, IEEE TIP 2020, :doi:`10.1109/TIP.2020.2975984`)."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.latlrr.exact import ExactFusion
from rgbtfuse.fusion.latlrr.fast import FastFusion
from rgbtfuse.fusion.latlrr.model import fit_model
from rgbtfuse.fusion.latlrr.projection import load_projection, projection_path
from rgbtfuse.fusion.methods import Method

_MAX_MISFIT = 0.06


class MdlatlrrSettings(Settings):
    """The settings of MDLatLRR."""

    levels: int = Field(2, ge=1, le=8, description="MDLatLRR: levels of decomposition, 1 to 8.")
    stride: int | None = Field(
        None,
        ge=1,
        description="MDLatLRR: step between patches, up to their size. 1 for stills, 4 for streams.",
    )
    norm: Literal["nuclear", "l1"] = Field(
        "nuclear", description="MDLatLRR: norm that weighs detail patches."
    )
    gains: Literal["published", "unit"] = Field(
        "published",
        description="MDLatLRR: published amplifies details as the authors' program does; unit is Equation 9.",
    )
    base_weights: tuple[Annotated[float, Field(ge=0, le=1)], ...] | None = Field(
        None, description="MDLatLRR: weight of each source's base, summing to 1. Equal by default."
    )
    precision: Literal["exact", "fast"] | None = Field(
        None,
        description="MDLatLRR: exact, or fast, which on 8-bit output is within 46 dB of exact at 1 and 2 "
        "levels and 42 dB at 3 and 4. Streams default to fast where that bound is tested.",
    )
    projection: str = Field(
        "l16", description="MDLatLRR: l16, l8, a file from `rgbtfuse train`, or the authors' .mat file."
    )


class Mdlatlrr(Method):
    """Splits each source into a base and levels of detail patches, and weighs those by their norms."""

    settings_model = MdlatlrrSettings

    def __init__(self, settings: MdlatlrrSettings, *, stream: bool) -> None:
        projection = load_projection(projection_path(settings.projection))
        stride = settings.stride or (4 if stream else 1)
        if stride > (size := math.isqrt(len(projection))):
            raise InputError(
                f"The setting stride cannot be {stride}. It must be at most the patch size, {size}."
            )
        if settings.base_weights is not None and abs(sum(settings.base_weights) - 1) > 0.011:
            raise InputError(f"The setting base_weights must sum to 1, not {sum(settings.base_weights):g}.")
        precision = settings.precision or (
            "fast" if stream and _bound_is_tested(settings, stride) else "exact"
        )
        self.settings = settings.model_copy(update={"stride": stride, "precision": precision})
        self._fusion: ExactFusion | FastFusion
        if precision == "exact":
            self._fusion = ExactFusion(projection, stride)
        elif (model := fit_model(projection, math.gcd(size, stride))).misfit <= _MAX_MISFIT:
            self._fusion = FastFusion(model, size, stride)
        else:
            raise InputError(
                f"The projection {settings.projection} is {model.misfit:.0%} from the model that "
                f"precision fast uses, over the limit of {_MAX_MISFIT:.0%}. Set precision to exact."
            )
        self._gains = (
            range(settings.levels, 0, -1) if settings.gains == "published" else [1] * settings.levels
        )
        self.reach = self._fusion.reach(settings.levels)

    def __call__(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        weights = np.array(self.settings.base_weights or [1] * len(planes), np.float32)
        if len(weights) != len(planes):
            raise InputError(
                f"base_weights has {len(weights)} values for {len(planes)} sources. Give one each."
            )
        return self._fusion(planes, self._gains, weights / weights.sum(), self.settings.norm == "nuclear")

    def details(self, plane: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the detail image of each level of a float32 ``(H, W)`` plane."""
        assert isinstance(self._fusion, ExactFusion)
        return self._fusion.details(plane, self.settings.levels)


def _bound_is_tested(settings: MdlatlrrSettings, stride: int) -> bool:
    chosen = (settings.projection.lower(), stride, settings.norm, settings.base_weights or (0.5, 0.5))
    return settings.levels <= 4 and chosen == ("l16", 4, "nuclear", (0.5, 0.5))


METHOD = Mdlatlrr
