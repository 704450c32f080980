from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import Overwrite, with_settings
from rgbtfuse.cli.output import note
from rgbtfuse.fusion.methods.mdlatlrr import MdlatlrrSettings
from rgbtfuse.workflows.decompose import decompose_file


@with_settings(MdlatlrrSettings)
def command(
    image: Annotated[Path, typer.Argument(help="Grey or colour, of any depth.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")],
    settings: dict[str, Any],
    overwrite: Overwrite = False,
) -> None:
    """Each layer is written as a float TIFF (these sum to the image) and as a PNG to look at. sheet.png shows
    them all. Of the settings, only levels, stride and projection bear on the layers.
    """
    paths = decompose_file(image, output, overwrite=overwrite, **settings)
    note(f"Wrote {len(paths)} files to {output}. Open {paths[-1]} to see them together.")
