"""Making a vot-toolkit workspace from any data set that we read, and running the toolkit offline."""

import json
import logging
import os
import re
import secrets
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.evaluation.datasets import read_dataset
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.evaluation.trajectories import regions_text

STACK = Path(__file__).with_name("stack.yaml")
_GAVE_UP = re.compile("incomplete|stopping|interrupted")  # logged as mere information
_TIMEOUT_SECONDS = 600  # the first frame may wait for kernels to compile


class Workspace(NamedTuple):
    """The identifiers of a new workspace's trackers, and the sequences that it has and lacks."""

    trackers: list[str]
    sequences: list[str]
    left_out: list[str]
    """These have unannotated frames, which the toolkit would count as failures."""


def create_workspace(
    folder: Path, dataset: Path, names: Sequence[str] | None = None, **settings: Any
) -> Workspace:
    """Make a workspace with the 2019 stack, links to the data set's frames, and a registry.

    `settings` are those of an experiment. Without ``tracker`` and ``input``, the registry has every
    tracker that can run here, on each input.
    """
    from rgbtfuse.evaluation.experiments import plan_runs
    from rgbtfuse.tracking import registry

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and is not an empty folder. Choose a new one for the workspace.")
    listed = read_dataset(dataset, names)
    if not (sequences := [sequence for sequence in listed if sequence.annotated.all()]):
        raise InputError(
            f"vot-toolkit needs a box on every frame, which no sequence of {dataset} has. Use rgbtfuse eval."
        )
    paired = all(len(sequence.visible) and len(sequence.thermal) for sequence in sequences)
    if "tracker" not in settings:
        ready = [listing.name for listing in registry.list_trackers() if not listing.needs]
        settings["tracker"] = [
            name
            for name in ready
            if paired or not issubclass(registry.tracker_class(name), registry.PairTracker)
        ]
    plans = plan_runs(({"input": registry.INPUTS} if paired else {}) | settings, sequences)
    entries = [_registry_entry(plan.name, plan.tracker, plan.input, plan.given) for plan in plans]
    files = {
        "sequences/list.txt": "".join(f"{sequence.name}\n" for sequence in sequences),
        "stack.yaml": STACK.read_text("utf-8"),
        "trackers.ini": "\n".join(entries),
        "config.yaml": "stack: ./stack.yaml\nregistry: [./trackers.ini]\n",  # last, to mark it whole
    }
    partial = folder / f".{secrets.token_hex(4)}.partial"
    try:
        for sequence in sequences:
            link_sequence(partial / "sequences" / sequence.name, sequence)
        for name, text in files.items():
            (partial / name).write_text(text, "utf-8")
        for name in files:
            (partial / Path(name).parts[0]).replace(folder / Path(name).parts[0])
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    left_out = [sequence.name for sequence in listed if sequence not in sequences]
    return Workspace([plan.name for plan in plans], [sequence.name for sequence in sequences], left_out)


def _registry_entry(identifier: str, tracker: str, input: str, settings: Any) -> str:
    values = {
        "protocol": "traxpython",
        "command": "rgbtfuse.evaluation.toolkit.server",
        "paths": Path.cwd() if ":" in tracker else ".",  # for a plug-in that is not installed
        "timeout": _TIMEOUT_SECONDS,
        "env_RGBTFUSE_TRACKER": tracker,
        "env_RGBTFUSE_INPUT": input,
        "env_RGBTFUSE_SETTINGS": json.dumps(settings).replace("$", "\\u0024"),  # the toolkit expands $NAME
    }
    lines = "".join(f"{key} = {value}\n" for key, value in values.items())
    return f"[{identifier}]\n" + lines.replace("%", "%%")


def link_sequence(folder: Path, sequence: AnnotatedSequence) -> None:
    """Write a sequence in the toolkit's layout, linking its frames. One modality fills both channels."""
    folder.mkdir(parents=True)
    properties: dict[str, object] = {"fps": 30, "length": len(sequence)}
    properties |= zip(("width", "height"), sequence.size or (), strict=False)
    frames: Any
    for channel, frames in (
        ("color", sequence.visible or sequence.thermal),
        ("ir", sequence.thermal or sequence.visible),
    ):
        pattern = properties[f"channels.{channel}"] = (
            f"{channel}/%08d{frames[0].suffix if frames else '.jpg'}"
        )
        (folder / channel).mkdir()
        for number, frame in enumerate(frames, 1):
            (folder / (pattern % number)).symlink_to(frame)
    texts = {
        f"{tag}.tag": "".join(f"{value:d}\n" for value in values.tolist())
        for tag, values in sequence.tags.items()
    }
    texts["groundtruth.txt"] = regions_text(sequence.truth, np.zeros(len(sequence), int))
    texts["sequence"] = "".join(f"{key}={value}\n" for key, value in properties.items())
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")


def run_toolkit(arguments: Sequence[str]) -> int:
    """Run the stock ``vot`` command with no update check, download or stale cache; return its exit status.

    The toolkit logs most errors and exits with 0. Here any logged error gives 1.
    """
    os.environ["VOT_PERSISTENT_CACHE"] = "false"  # its cache does not notice new results
    from vot.utilities import cli

    errors: list[logging.LogRecord] = []
    counter = logging.Handler()
    counter.addFilter(
        lambda record: record.levelno >= logging.ERROR or bool(_GAVE_UP.search(record.getMessage()))
    )
    counter.emit = errors.append  # type: ignore[assignment]
    logger = logging.getLogger("vot")
    logger.addHandler(counter)
    logger.propagate = False  # it has a handler of its own
    refusal = InputError("The stack asks for a download. Link your sequences with: rgbtfuse vot init")
    try:
        with (
            mock.patch.object(cli, "check_updates", return_value=(False, None)),
            mock.patch("vot.dataset.download_dataset", side_effect=refusal),
            mock.patch.object(sys, "argv", ["vot", *arguments]),
        ):
            cli.main()
    except SystemExit as stop:
        return int(stop.code or bool(errors))
    finally:
        logger.removeHandler(counter)
    return 0
