from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import Overwrite, with_settings
from rgbtfuse.cli.output import note, progress_bar
from rgbtfuse.workflows.train import settings_models, train_files


@with_settings(*settings_models())
def command(
    images: Annotated[list[Path], typer.Argument(help="Images, or folders of images.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, such as mine.npz.")],
    settings: dict[str, Any],
    overwrite: Overwrite = False,
) -> None:
    """The same images and seed give the same file. It records its settings and its images."""
    with progress_bar("Learning") as progress:
        recipe = train_files(images, output, overwrite=overwrite, progress=progress, **settings)
    flags = "--method idle --dictionary" if recipe["method"] == "idle" else "--projection"
    note(f"Learned from {len(recipe['images'])} images. Use it with: rgbtfuse fuse {flags} {output}")
