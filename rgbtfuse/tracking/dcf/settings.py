"""Settings of the correlation-filter trackers."""

from pydantic import Field

from rgbtfuse.core.settings import Settings


class FilterSettings(Settings):
    """Settings of LADCF and GFS-DCF."""

    colour_names: str | None = Field(
        None,
        description="Colour Names table (.npy or .mat) for LADCF and GFS-DCF, in place of soft colour bins.",
    )
