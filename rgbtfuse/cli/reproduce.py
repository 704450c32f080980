from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rgbtfuse.cli.options import AsJson, Overwrite
from rgbtfuse.cli.output import note, print_json, print_table, progress_bar
from rgbtfuse.workflows import reproduce
from rgbtfuse.workflows.image_sets import find_sets
from rgbtfuse.workflows.metrics import FORMAT_VERSION, rounded
from rgbtfuse.workflows.reproduce_ablations import STUDIES, reproduce_ablations

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

_Sources = Annotated[
    list[Path],
    typer.Argument(help="One folder of pairs (IR1, VIS1, ...), a folder for each source, or images."),
]


@command.command()
def table(
    sources: _Sources,
    projection: Annotated[str, typer.Option(help="l16, a trained file, or the authors' .mat file.")] = "l16",
    as_json: AsJson = False,
) -> None:
    """Rerun Table I of the MDLatLRR paper on its 21 pairs. Exits with 1 if they miss a bound."""
    sets = find_sets(sources)
    with progress_bar("Fusing and measuring") as progress:
        rows = reproduce.reproduce_table(sets, projection=projection, progress=progress)
    if as_json:
        levels = [asdict(row) | {"difference_percent": row.differences, "misses": row.misses} for row in rows]
        print_json({"version": FORMAT_VERSION, "pairs": len(sets), "levels": levels})
    else:
        print_table(["level", "", *rows[0].ours], [line for row in rows for line in _lines(row)])
    if len(sets) != reproduce.TABLE_PAIRS:
        note(f"Table I is a mean over {reproduce.TABLE_PAIRS} pairs, so these {len(sets)} need not match it.")
    elif misses := [f"{key} at level {row.level}" for row in rows for key in row.misses]:
        note(f"Outside 0.5 % (2 % for FMI and VIF): {', '.join(misses)}.")
        raise typer.Exit(1)
    else:
        note("All within 0.5 % (2 % for FMI and VIF), MI aside: the paper's column is twice its entropy.")


def _lines(row: reproduce.LevelRow) -> list[list[object]]:
    differences = (f"{row.differences[key]:+.2f} %" if key in row.differences else "" for key in row.ours)
    return [
        [row.level, "rgbtfuse", *rounded(row.ours.values())],
        ["", "paper", *rounded(row.paper.values())],
        ["", "difference", *differences],
    ]


@command.command()
def ablations(
    sources: _Sources,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the plots and tables.")],
    training: Annotated[Path | None, typer.Option(help="Folder of training images, for patches.")] = None,
    only: Annotated[str, typer.Option(help="The studies to run, with commas.")] = ",".join(STUDIES),
    pairs: Annotated[
        int | None, typer.Option(min=1, help="Use only this many pairs, for a quick look.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rerun and plot the MDLatLRR paper's ablations: patch size, training patches, norm, level and stride."""
    sets, studies = find_sets(sources)[:pairs], [name.strip().lower() for name in only.split(",")]
    with progress_bar("Ablations") as progress:
        files = reproduce_ablations(
            sets, training, output, studies=studies, overwrite=overwrite, progress=progress
        )
    print(*files, sep="\n")


@command.command()
def idle(sources: _Sources, as_json: AsJson = False) -> None:
    """Score IDLE on medical images, beside Tables 1 to 3 of its paper."""
    with progress_bar("Fusing and measuring") as progress:
        means = reproduce.reproduce_idle(sources, progress=progress)
    if as_json:
        print_json({"version": FORMAT_VERSION, "means": means, "paper": reproduce.IDLE_TABLES})
    else:
        rows = (means | reproduce.IDLE_TABLES).items()
        print_table(["", *means["idle"]], [[name, *rounded(scores.values())] for name, scores in rows])
