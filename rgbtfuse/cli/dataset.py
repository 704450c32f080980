from pathlib import Path
from typing import Annotated

import typer

from rgbtfuse.cli.options import AsJson
from rgbtfuse.cli.output import print_json, progress_bar
from rgbtfuse.core.errors import InputError
from rgbtfuse.evaluation.datasets import check_dataset

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@command.command()
def check(
    dataset: Annotated[Path, typer.Argument(help="A data set, or one sequence.")],
    quick: Annotated[bool, typer.Option("--quick", help="Count the frames without decoding them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Name every missing or damaged frame and every count that does not match."""
    with progress_bar("Sequences") as progress:
        found = check_dataset(dataset, decode=not quick, progress=progress)
    layouts = sorted({sequence.layout for sequence in found.sequences})
    frames = sum(map(len, found.sequences))
    annotated = sum(int(sequence.annotated.sum()) for sequence in found.sequences)
    counts = {"sequences": len(found.sequences), "frames": frames, "annotated": annotated}
    if as_json:
        print_json({"layouts": layouts, **counts, "faults": found.faults, "remarks": found.remarks})
    else:
        summary = ", ".join(
            [f"layout: {' and '.join(layouts) or 'unknown'}", *(f"{k}: {n}" for k, n in counts.items())]
        )
        print(summary, *(f"Note: {remark}" for remark in found.remarks), *found.faults, sep="\n")
    if found.faults:
        raise InputError(f"{dataset} has {len(found.faults)} fault(s), listed above. Copy those files again.")
