import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import AsJson, with_settings
from rgbtfuse.cli.output import note, progress_bar
from rgbtfuse.cli.scoring import print_results
from rgbtfuse.core.workers import WorkerSettings
from rgbtfuse.evaluation.experiments import ExperimentSettings, tracking_models
from rgbtfuse.evaluation.protocols.base import ScoringSettings
from rgbtfuse.evaluation.report import check_report_folder, write_report
from rgbtfuse.evaluation.runner import evaluate


@with_settings(ExperimentSettings, ScoringSettings, WorkerSettings, *tracking_models())
def command(
    dataset: Annotated[Path, typer.Argument(help="A data set, or one sequence, as downloaded.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Gets a folder for each run.")],
    settings: dict[str, Any],
    report: Annotated[Path | None, typer.Option(help="Also write the page, plots and tables here.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Run again, replacing stored runs.")] = False,
    as_json: AsJson = False,
) -> None:
    """A setting with several values, as in --levels 1,2,3,4, gives a run for each. Run it again to resume."""
    if report:
        check_report_folder(report, overwrite=overwrite)
    with progress_bar("Frames") as progress, redirect_stdout(sys.stderr):  # trackers may print
        results = evaluate(dataset, output, overwrite=overwrite, progress=progress, **settings)
    if report:
        note(f"Wrote {write_report(results, report, title=dataset.resolve().name, overwrite=overwrite)}")
    print_results(results, as_json)
