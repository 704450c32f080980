from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import Overwrite, with_settings
from rgbtfuse.cli.output import note, progress_bar
from rgbtfuse.workflows.fuse import fuse_files, settings_models
from rgbtfuse.workflows.outputs import summarise


@with_settings(*settings_models())
def command(
    sources: Annotated[
        list[str], typer.Argument(metavar="A B [MORE]...", help="Visible first, thermal second.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="An image, a folder, or a video (.mp4).")],
    settings: dict[str, Any],
    overwrite: Overwrite = False,
) -> None:
    """Images make an image, and folders of stills a folder, at stride 1 and exact. Two videos, or two
    folders with --stream or a video as output, are fused as a stream: stride 4 and fast. Two folders of
    videos or of sub-folders, or one benchmark's folder, give a video for each sequence.
    """
    with progress_bar("Fusing") as progress:
        fused = fuse_files(sources, output, overwrite=overwrite, progress=progress, **settings)
    note(summarise(fused.settings))
    note(f"Wrote {output}" + (f": {fused.frames} frames." if fused.frames > 1 else "."))
