"""The run folder: ``RUN/EXPERIMENT/SEQUENCE/SEQUENCE_001.txt``, as vot-toolkit lays out its results."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_text, write_file
from rgbtfuse.evaluation.annotations import read_numbers
from rgbtfuse.evaluation.protocols.base import Protocol, Trajectories
from rgbtfuse.evaluation.protocols.registry import PROTOCOLS
from rgbtfuse.evaluation.scores import Run
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.evaluation.trajectories import Trajectory, read_trajectory, time_path, write_trajectory

FORMAT = 1
RECORD = "run.json"
STAMP = "done.json"
"""Written last in a sequence's folder. It says which settings and data the trajectories are from."""

_FOLDERS = {protocol.folder: name for name, protocol in PROTOCOLS.items()} | {"unsupervised": "onepass"}
_ANCHOR_DIGITS = 8


class StoredRun(NamedTuple):
    """Where one tracker's results under one protocol are."""

    name: str
    protocol: str
    folder: Path
    record: Mapping[str, Any]
    """Empty for other people's results."""
    files: Mapping[str, Mapping[str, Path]]
    """Trajectory files by sequence and number."""


def read_json(path: Path) -> dict[str, Any]:
    """Return one of our JSON files, or nothing if it does not exist."""
    if not path.exists():
        return {}
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError):
        content = None
    if not isinstance(content, dict) or "format" not in content:
        raise InputError(f"{path} is damaged. Run the evaluation again with --overwrite.")
    if content["format"] != FORMAT:
        raise InputError(
            f"{path} has format {content['format']!r:.20}, but this rgbtfuse reads {FORMAT}. Upgrade it."
        )
    return content


def read_record(folder: Path) -> dict[str, Any]:
    """Return the record of a run, or nothing if it is not one of ours."""
    record = read_json(folder / RECORD)
    kinds = {"fingerprint": str, "tracker": str, "input": str, "variant": dict, "sequences": list}
    if record and not all(isinstance(record.get(key), kind) for key, kind in kinds.items()):
        raise InputError(f"{folder / RECORD} is damaged. Run the evaluation again with --overwrite.")
    return record


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write one of our JSON files."""
    write_file(path, json.dumps({"format": FORMAT, **content}, indent=1) + "\n", overwrite=True)


def write_sequence(folder: Path, trajectories: Trajectories, stamp: Mapping[str, Any]) -> None:
    """Store a sequence's trajectories, and then the stamp that makes them count."""
    for number, trajectory in trajectories.items():
        write_trajectory(folder / f"{folder.name}_{number}.txt", trajectory)
    write_json(folder / STAMP, {**stamp, "passes": list(trajectories)})


def finished_files(folder: Path, fingerprint: str) -> dict[str, Path]:
    """Return the trajectory files in a sequence's folder, if they are all there and of that run."""
    stamp = read_json(folder / STAMP)
    passes = stamp.get("passes") if stamp.get("fingerprint") == fingerprint else None
    files = {str(n): folder / f"{folder.name}_{n}.txt" for n in (passes if isinstance(passes, list) else ())}
    return files if all(map(Path.exists, files.values())) else {}


def open_run(name: str, protocol: str, folder: Path, names: Sequence[str]) -> StoredRun:
    """List the results for the sequences called `names` in an experiment's folder."""
    record = read_record(folder)
    files = {
        sequence: finished_files(folder / sequence, record["fingerprint"])
        if record
        else _numbered(folder / sequence)
        for sequence in names
    }
    files = {sequence: numbered for sequence, numbered in files.items() if numbered}
    if any(len(number) == _ANCHOR_DIGITS for numbered in files.values() for number in numbered):
        protocol = "multistart"  # the toolkit's 2020 stacks call theirs "baseline" too
    return StoredRun(name, protocol, folder, record, files)


def _numbered(folder: Path) -> dict[str, Path]:
    pattern = re.compile(re.escape(folder.name) + r"_(\d{3}|\d{8})\.(bin|txt)")
    paths = (
        sorted(folder.iterdir()) if folder.is_dir() else []
    )  # .txt comes later, and wins as in the toolkit
    return {match[1]: path for path in paths if (match := pattern.fullmatch(path.name))}


def find_runs(root: Path, names: Sequence[str]) -> list[StoredRun]:
    """Find the results in a folder of trackers, a toolkit workspace, or one tracker's folder."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the folder that holds a folder for each tracker.")
    if (root / "results").is_dir() and (root / "config.yaml").is_file():
        root = root / "results"
    if (
        root.name in _FOLDERS
        and (run := open_run(root.resolve().parent.name, _FOLDERS[root.name], root, names)).files
    ):
        return [run]
    trackers = sorted(path for path in root.iterdir() if path.is_dir() and path.name[0] != ".")
    return [run for folder in trackers for run in _runs_of(folder, names)] or list(
        _runs_of(root.resolve(), names)
    )


def _runs_of(tracker: Path, names: Sequence[str]) -> Iterator[StoredRun]:
    for folder, protocol in _FOLDERS.items():
        if (tracker / folder).is_dir():
            run = open_run(tracker.name, protocol, tracker / folder, names)
            if run.files or set(run.record.get("sequences", ())) & set(names):
                yield run
    # The one-pass benchmarks keep a plain file for each sequence, some with the tracker's name in front.
    plain = {
        name: {"001": path}
        for name in names
        for path in (tracker / f"{tracker.name}_{name}.txt", tracker / f"{name}.txt")
        if path.is_file()
    }
    if plain:
        yield StoredRun(tracker.name, "onepass", tracker, {}, plain)


def load_run(stored: StoredRun, protocol: Protocol, sequences: Sequence[AnnotatedSequence]) -> Run:
    """Read a run's trajectories, refusing any that do not fit their sequence or the protocol."""
    loaded = {}
    for sequence in sequences:
        if files := stored.files.get(sequence.name):
            trajectories = {number: _load(path, stored, sequence) for number, path in files.items()}
            if fault := protocol.check(sequence, trajectories):
                raise InputError(f"{next(iter(files.values()))} cannot be scored: {fault}")
            for number, trajectory in trajectories.items():
                length = len(protocol.frames(sequence, number))
                if not length <= len(trajectory) <= length + sequence.spare_frames:
                    raise InputError(
                        f"{files[number]} has {len(trajectory)} frames, but the ground truth has {length}. "
                        "It is cut short, or from another data set."
                    )
                trajectories[number] = replace(
                    trajectory, codes=trajectory.codes[:length], regions=trajectory.regions[:length]
                )
            loaded[sequence.name] = trajectories
    record = stored.record
    return Run(
        stored.name,
        record.get("tracker", stored.name),
        record.get("input"),
        loaded,
        record.get("variant", {}),
        record,
    )


def _load(path: Path, stored: StoredRun, sequence: AnnotatedSequence) -> Trajectory:
    seconds = np.empty(0)
    for times in time_path(path), path.with_name(f"{sequence.name}_time.txt"):
        if not len(seconds) and times.exists():
            with suppress(InputError):  # times are optional, and no score depends on them
                seconds = read_numbers(times)
    trajectory = read_trajectory(path, seconds)
    if path.parent == stored.folder and sequence.layout == "OTB" and trajectory.regions.shape[1] == 4:
        trajectory.regions[:, :2] -= 1  # OTB's own toolkit counts pixels from 1
    return trajectory
