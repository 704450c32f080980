from pathlib import Path
from typing import Annotated

import typer

from rgbtfuse.cli.options import Overwrite
from rgbtfuse.cli.output import note, print_table, progress_bar


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")] = Path("demo"),
    overwrite: Overwrite = False,
) -> None:
    """Needs no download. Four street scenes (darkness, glare, thermal crossover, occlusion) are tracked on
    each camera alone and on both, and the scores go into a table, a video and a page.
    """
    from rgbtfuse.workflows.demo import CAVEAT, run_demo

    demo = run_demo(output, overwrite=overwrite, stage=progress_bar)
    header, rows = demo.results.sections[0].ranking()
    shown = [index for index, label in enumerate(header) if not label.startswith(("Tag", "Robustness"))]
    print_table([header[i] for i in shown], ([row[i] for i in shown] for row in rows), title=CAVEAT)
    note(f"Open {demo.page} for the plots and the video, {demo.video.name}.")
