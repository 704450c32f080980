from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import with_settings
from rgbtfuse.cli.output import note
from rgbtfuse.evaluation.experiments import ExperimentSettings, tracking_models
from rgbtfuse.evaluation.results import some_of
from rgbtfuse.evaluation.toolkit.workspace import create_workspace, run_toolkit

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@command.command()
@with_settings(ExperimentSettings, *tracking_models())
def init(
    workspace: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    dataset: Annotated[Path, typer.Option(help="Any data set that eval reads. Its frames are linked.")],
    settings: dict[str, Any],
    sequences: Annotated[str | None, typer.Option(help="Sequences to use. By default, all.")] = None,
) -> None:
    """Make a workspace with the 2019 stack, and print its trackers: by default all, on every input."""
    made = create_workspace(workspace, dataset, sequences.split(",") if sequences else None, **settings)
    print(*made.trackers, sep="\n")
    if made.left_out:
        note(f"Left out, since the toolkit counts unannotated frames as failures: {some_of(made.left_out)}.")
    note(f"Linked {len(made.sequences)} sequence(s).")
    note(f"Next: rgbtfuse vot evaluate --workspace {workspace} {made.trackers[0]}")


def _stock(context: typer.Context) -> None:
    raise typer.Exit(run_toolkit([str(context.info_name), *context.args]))


for _name in ("evaluate", "analysis", "report", "pack"):
    command.command(
        _name,
        help=f"The stock `vot {_name}`, kept off the network.",
        context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
        add_help_option=False,
    )(_stock)
