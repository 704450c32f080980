from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import AsJson, Overwrite, with_settings
from rgbtfuse.cli.output import note, print_json, print_table, progress_bar
from rgbtfuse.workflows.compare import compare_files, settings_models
from rgbtfuse.workflows.metrics import FORMAT_VERSION, rounded


@with_settings(*settings_models())
def command(
    sources: Annotated[
        list[Path], typer.Argument(help="Images, a folder for each source, or one folder of whole sets.")
    ],
    settings: dict[str, Any],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("compare.html"),
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """The page holds its pictures, so it can be sent as one file. Each method's mean scores are printed."""
    with progress_bar("Comparing") as progress:
        means = compare_files(sources, output, overwrite=overwrite, progress=progress, **settings)
    if as_json:
        print_json({"version": FORMAT_VERSION, "means": means})
    else:
        keys = next(iter(means.values()))
        print_table(["method", *keys], [[name, *rounded(scores.values())] for name, scores in means.items()])
    note(f"Wrote {output}.")
