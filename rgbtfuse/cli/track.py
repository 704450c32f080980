import json
from pathlib import Path
from typing import Annotated, Any

import typer

from rgbtfuse.cli.options import Overwrite, TrackerName, with_settings
from rgbtfuse.cli.output import note, progress_bar
from rgbtfuse.stream import fuser
from rgbtfuse.stream.pairs import StoredPairSettings
from rgbtfuse.tracking import registry
from rgbtfuse.workflows.outputs import summarise
from rgbtfuse.workflows.track import parse_box, track_files


@with_settings(*fuser.settings_models(), *registry.settings_models(), StoredPairSettings)
def command(
    visible: Annotated[str, typer.Argument(help="A video, or a folder of frames.")],
    thermal: Annotated[str, typer.Argument(help="A video, or a folder of frames.")],
    box: Annotated[str, typer.Option(metavar="X,Y,W,H", help="The target in the first visible frame.")],
    settings: dict[str, Any],
    tracker: TrackerName = None,
    input: Annotated[str, typer.Option(metavar="|".join(registry.INPUTS), help="What it sees.")] = "fused",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A video (.mp4) or folder, with the box drawn.")
    ] = None,
    boxes: Annotated[
        Path | None, typer.Option(help="A line for each frame: .jsonl, .json, .csv, or x,y,w,h in a .txt.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Without --output or --boxes, each frame's box is printed as a line of JSON."""
    with progress_bar("Tracking") as progress:
        tracked = track_files(
            visible,
            thermal,
            parse_box(box),
            tracker=tracker,
            input=input,
            output=output,
            boxes=boxes,
            on_record=None if output or boxes else lambda record: print(json.dumps(record)),
            overwrite=overwrite,
            progress=progress,
            **settings,
        )
    note(summarise(tracked.settings))
    note(f"Tracked {tracked.frames} frames; the target was lost in {tracked.lost}.")
