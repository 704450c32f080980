"""``rgbtfuse live``."""

from concurrent.futures import wait
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rgbtfuse.cli.options import AsJson, Overwrite, TrackerName, with_settings
from rgbtfuse.cli.output import note, print_json, print_table
from rgbtfuse.core.errors import InputError
from rgbtfuse.live.running import run_in_background, stopped_by_signals
from rgbtfuse.live.window import Window, check_display
from rgbtfuse.tracking import registry
from rgbtfuse.workflows.live import LivePipeline, settings_models
from rgbtfuse.workflows.outputs import summarise
from rgbtfuse.workflows.track import parse_box

_SOURCE = "A camera (number, device or profile), an RTSP or HTTP address, a video or a folder."


@with_settings(*settings_models())
def command(
    visible: Annotated[str, Argument(help=_SOURCE)],
    thermal: Annotated[str, Argument(help="Likewise; the profiles are lepton, boson, p2pro and tc001.")],
    settings: dict[str, Any],
    box: Annotated[str | None, Option(metavar="X,Y,W,H", help="The target in the first frame.")] = None,
    tracker: TrackerName = None,
    input: Annotated[str, Option(help="What the tracker sees: fused, visible or thermal.")] = "fused",
    output: Annotated[Path | None, Option("--output", "-o", help="Video to record (.mp4, .mkv).")] = None,
    boxes: Annotated[Path | None, Option(help="File for the boxes, as JSON lines.")] = None,
    restream: Annotated[str | None, Option(metavar="URL", help="RTSP address to publish to.")] = None,
    duration: Annotated[float | None, Option(metavar="SECONDS", help="Stop after this long.")] = None,
    window: Annotated[bool, Option("--window", help="Show a desktop window.")] = False,
    serve: Annotated[bool, Option("--serve", help="Serve the browser page.")] = False,
    host: Annotated[str | None, Option(help="The page's address.  [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="The page's port.  [default: 8765]")] = None,
    token: Annotated[
        str | None, Option(envvar="RGBTFUSE_TOKEN", help="The page's token; made up if not on loopback.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Runs until a source ends, the duration is over or Ctrl-C. With no other output, it serves a page."""
    if window:
        check_display()
    serve = serve or (host, port) != (None, None) or not (window or output or boxes or restream or as_json)
    if boxes and not (box or serve or window):
        raise InputError("--boxes needs a target. Give --box, or --serve to drag one on the page.")
    tuned = any(settings.keys() & model.model_fields.keys() for model in registry.settings_models())
    tracks = box or serve or window or tuned or input != "fused"
    pipeline = LivePipeline(
        visible,
        thermal,
        box=None if box is None else parse_box(box),
        tracker=tracker or (registry.default_tracker(input) if tracks else None),
        input=input,
        output=output,
        boxes=boxes,
        restream=restream,
        overwrite=overwrite,
        duration=duration,
        **settings,
    )
    with stopped_by_signals(pipeline, lambda: _report(pipeline.summary(), as_json)), ExitStack() as stack:
        if serve:
            from rgbtfuse.live.server import serve_page

            note(f"Watch at {stack.enter_context(serve_page(pipeline, host or '127.0.0.1', port, token))}")
        outcome = run_in_background(pipeline)
        if window:
            try:
                Window(pipeline).show(lambda: not outcome.done())
            finally:
                pipeline.stop()
        while not outcome.done():
            wait([outcome], 0.1)  # a signal that another thread receives does not end an endless wait
    _report(outcome.result(), as_json)


def _report(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(summary)
    else:
        note(summarise(summary.pop("settings")))
        print_table(list(summary), [["-" if value is None else value for value in summary.values()]])
