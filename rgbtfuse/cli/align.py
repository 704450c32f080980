"""``rgbtfuse align``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rgbtfuse.cli.options import AsJson, Overwrite, with_settings
from rgbtfuse.cli.output import note, print_json
from rgbtfuse.stream.alignment import AlignSettings
from rgbtfuse.stream.live_pairs import LiveSettings
from rgbtfuse.workflows.align import SamplingSettings, align_files


@with_settings(AlignSettings, SamplingSettings, LiveSettings)
def command(
    visible: Annotated[str, Argument(help="An image, a folder, a video, a camera or a stream.")],
    thermal: Annotated[str, Argument(help="Likewise.")],
    output: Annotated[Path, Option("--output", "-o", help="The rig file (.yaml), for --rig.")],
    settings: dict[str, Any],
    overlay: Annotated[Path | None, Option(help="The picture.  [default: NAME_overlay.png]")] = None,
    points: Annotated[
        Path | None, Option(help="Text file with rows of visible x, visible y, thermal x, thermal y.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """The transform is found from the edges that both cameras see, or from --points."""
    rig, overlay, pairs = align_files(
        visible, thermal, output, overlay=overlay, points=points, overwrite=overwrite, **settings
    )
    if as_json:
        print_json(rig.as_dict() | {"pairs": pairs, "rig": str(output), "overlay": str(overlay)})
    else:
        print(f"Wrote {output}, with confidence {rig.confidence:.2f} from {pairs} pair{'s' * (pairs > 1)}.")
    note(f"Look at {overlay}: the orange thermal edges should lie on the visible picture's.")
