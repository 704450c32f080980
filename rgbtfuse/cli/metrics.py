from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import AsJson, Overwrite, with_settings
from rgbtfuse.cli.output import print_table, progress_bar
from rgbtfuse.core.errors import InputError
from rgbtfuse.core.progress import no_progress
from rgbtfuse.workflows.metrics import MetricSettings, measure_files


@with_settings(MetricSettings)
def command(
    fused: Annotated[Path, typer.Argument(help="A fused image, or a folder of them.")],
    sources: Annotated[list[Path], typer.Argument(help="Its two or more sources, or their folders.")],
    settings: dict[str, Any],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write a .csv, .json or .tex file.")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Prints a row for each image, and the means. Higher is better for every metric."""
    if as_json and as_csv:
        raise InputError("Pass --json or --csv, not both.")
    with progress_bar("Measuring") as bar:
        progress = bar if fused.is_dir() else no_progress
        table = measure_files(fused, sources, output, overwrite=overwrite, progress=progress, **settings)
    if as_json or as_csv:
        print(table.text(".json" if as_json else ".csv"), end="")
    else:
        print_table(table.header, table.rows() if fused.is_dir() else table.rows()[:1])
