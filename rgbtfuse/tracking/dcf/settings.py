"""Settings of the correlation-filter trackers."""

from pydantic import Field

from rgbtfuse.core.settings import Settings
from rgbtfuse.tracking.resnet import DEFAULT_WEIGHTS


class FilterSettings(Settings):
    """Settings of LADCF and GFS-DCF."""

    colour_names: str | None = Field(
        None,
        description="Colour Names table (.npy or .mat) for LADCF and GFS-DCF, in place of soft colour bins.",
    )


class DeepSettings(FilterSettings):
    """Settings of their deep variants."""

    weights: str = Field(
        DEFAULT_WEIGHTS,
        description="The deep trackers' ResNet-50: a huggingface.co name, or a folder of model.safetensors.",
    )
