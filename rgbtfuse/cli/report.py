from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import AsJson, Overwrite, with_settings
from rgbtfuse.cli.output import note
from rgbtfuse.cli.scoring import print_results
from rgbtfuse.evaluation.protocols.base import ScoringSettings
from rgbtfuse.evaluation.report import write_report
from rgbtfuse.evaluation.results import score_folder


@with_settings(ScoringSettings)
def command(
    runs: Annotated[Path, typer.Argument(help="A folder of trackers' results, or a vot-toolkit workspace.")],
    dataset: Annotated[Path, typer.Option(help="The ground truth. Frames are optional.")],
    settings: dict[str, Any],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Gets the page, plots and tables.")
    ] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Write each plot as PDF as well as SVG.")] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """With --output, it writes one HTML page, and the scores as CSV, JSON and LaTeX."""
    results = score_folder(runs, dataset, **settings)
    if output:
        page = write_report(results, output, title=dataset.resolve().name, pdf=pdf, overwrite=overwrite)
        note(f"Wrote {page}")
    print_results(results, as_json)
