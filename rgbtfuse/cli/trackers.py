"""`rgbtfuse trackers`."""

from pathlib import Path
from typing import Annotated

import typer

from rgbtfuse.cli.options import AsJson
from rgbtfuse.cli.output import print_json, print_table
from rgbtfuse.tracking.registry import DEFAULT_TRACKER, list_trackers


def command(
    registries: Annotated[
        list[Path] | None, typer.Argument(help="Registry files (.ini) whose TraX programs to list too.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """--tracker also takes a Python class as module:Class, and a TraX program as REGISTRY.ini:NAME."""
    listings = list_trackers(registries or ())
    if as_json:
        print_json({"default": DEFAULT_TRACKER, "trackers": [listing._asdict() for listing in listings]})
        return
    rows = [
        (name, "no" if needs else "yes, the default" if name == DEFAULT_TRACKER else "yes", description)
        for name, description, needs in listings
    ]
    print_table(["Tracker", "Ready", "What it is"], rows)
    for listing in listings:
        if listing.needs:
            print(f"{listing.name}: {listing.needs}")
