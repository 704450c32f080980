"""Fusing whatever files a user names: stills, folders of stills, a sequence, or many sequences."""

import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from rgbtfuse.core.errors import InputError, RgbtfuseError
from rgbtfuse.core.limits import MAX_SOURCES
from rgbtfuse.core.parallel import map_threads
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.core.settings import Settings
from rgbtfuse.core.workers import WorkerSettings, run_jobs
from rgbtfuse.fusion.stills import Fusion
from rgbtfuse.media import names
from rgbtfuse.media.images import DESCRIBED_SUFFIXES, check_image_suffix
from rgbtfuse.stream import fuser
from rgbtfuse.stream.pairs import StoredPairSettings, check_stored
from rgbtfuse.workflows.fuse_jobs import Job, Recipe
from rgbtfuse.workflows.outputs import check_folder, check_outputs, is_video, result_names, sidecar

Kind = Literal["image", "video", "images", "sequences"]

_log = logging.getLogger("rgbtfuse")
_FAILURES_SHOWN = 5


class FileSettings(Settings):
    """How folders are read and written."""

    stream: bool = Field(False, description="Take folders as the frames of one sequence, not as stills.")
    pair: Literal["order", "name"] | None = Field(
        None, description="How folders of stills pair, where order and names disagree."
    )
    format: Literal["png", "tif", "jpg", "mp4", "mkv"] | None = Field(
        None, description="What a folder is filled with: png for images (tif from TIFF), mp4 for sequences."
    )


class Fused(NamedTuple):
    """What `fuse_files` did."""

    outputs: list[Path]
    frames: int
    """Images or frames fused, in all."""
    settings: dict[str, Any]
    """Every setting of the fusion with its value in effect."""


def settings_models() -> list[type[Settings]]:
    """Return every group of settings that `fuse_files` takes."""
    return [FileSettings, *fuser.settings_models(), StoredPairSettings, WorkerSettings]


def fuse_files(
    sources: Sequence[str | Path],
    output: str | Path,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> Fused:
    """Fuse files into files, as ``rgbtfuse fuse`` does.

    Parameters
    ----------
    sources
        Two or more images or folders of stills; two videos or folders of frames; two folders of such
        sequences; or one benchmark's folder.
    output
        An image for images. Otherwise a folder or, for one sequence, a video.
    **settings
        Those of `settings_models`.

    Raises
    ------
    InputError
        Naming the file and the cause. Of several stills or sequences, the sound ones are written first.
    """
    paths, output = [check_stored(source) for source in sources], Path(output)
    files, settings = FileSettings.take(settings)
    pairing, settings = StoredPairSettings.take(settings)
    where, settings = WorkerSettings.take(settings)
    if where.scheduler:  # its workers have working folders of their own
        paths, output = [path.absolute() for path in paths], output.absolute()
        settings = {name: _absolute(value) for name, value in settings.items()}
    kinds = {_kind(path) for path in paths}
    one_sequence = "sequences" not in kinds and (files.stream or "video" in kinds or is_video(output))
    if kinds == {"image"} and not is_video(output):
        one_sequence = False
    as_stream = one_sequence or files.stream or "sequences" in kinds
    _check_sources(paths, kinds, two_only=as_stream or bool(settings.get("rig")))
    if as_stream and files.pair == "name":
        raise InputError("The frames of a sequence pair by order or by time. Remove --pair name.")
    suffix = f".{files.format}" if files.format else None
    if suffix in names.VIDEO_SUFFIXES and "sequences" not in kinds:
        raise InputError(
            f"The format {files.format} is for many sequences. For one, end the output in {suffix}."
        )
    recipe = Recipe(_resolve(settings, as_stream), pairing.model_dump(), suffix, overwrite)

    if one_sequence:
        return Fused([output], recipe.fuse_sequence(Job(paths, output), progress), dict(recipe.settings))
    if kinds == {"image"}:
        check_image_suffix(output)
        jobs, progress = [Job(paths, output)], no_progress
    else:
        check_folder(output, paths)
        jobs = (
            _sequence_jobs(paths, output, suffix)
            if as_stream
            else _still_jobs(paths, output, files.pair, suffix)
        )
    frames = _run(recipe, jobs, where, progress, sequences="sequences" in kinds)
    return Fused([job.output for job in jobs], frames, dict(recipe.settings))


def _absolute(value: Any) -> Any:
    return str(Path(value).absolute()) if isinstance(value, str | Path) and Path(value).is_file() else value


def _kind(path: Path) -> Kind:
    if not path.is_dir():
        return "image" if path.suffix.lower() in names.IMAGE_SUFFIXES else "video"
    images, videos = (names.list_files(path, kind) for kind in (names.IMAGE_SUFFIXES, names.VIDEO_SUFFIXES))
    return "sequences" if len(videos) > len(images) or (not images and _subfolders(path)) else "images"


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))


def _check_sources(paths: Sequence[Path], kinds: set[Kind], *, two_only: bool) -> None:
    listed = ", ".join(map(str, paths))
    if len(paths) > MAX_SOURCES:
        raise InputError(f"{len(paths)} sources are over the limit of {MAX_SOURCES}.")
    if len(paths) < 2 and kinds != {"sequences"}:
        raise InputError(f"{listed} is one source. Give two or more, or the folder of a benchmark.")
    if len(kinds) > 1 and kinds != {"video", "images"}:
        raise InputError(f"{listed} are of different kinds. Give only images, only folders, or sequences.")
    if two_only and len(paths) > 2:
        raise InputError(
            f"A stream or a rig has two sources, visible then thermal, not {len(paths)}: {listed}."
        )


def _resolve(settings: dict[str, Any], as_stream: bool) -> dict[str, Any]:
    """Check the settings before any work, and fill in the defaults of a stream or of stills."""
    choice, rest = fuser.RigChoice.take(settings)
    if not as_stream:
        rest = Fusion(rest).settings
    return fuser.Fuser(rig=choice.rig, **rest).settings if as_stream or choice.rig else rest


def _still_jobs(folders: Sequence[Path], output: Path, pair: str | None, suffix: str | None) -> list[Job]:
    listings = [names.list_images(folder) for folder in folders]
    counts = " and ".join(
        f"{folder} has {len(paths)}" for folder, paths in zip(folders, listings, strict=True)
    )
    by_order = list(zip(*listings, strict=False))
    by_name, unmatched = names.match_names(*listings)
    if pair == "order" and len(set(map(len, listings))) > 1:
        raise InputError(f"{counts} images, so they cannot pair by order. Even them up, or pass --pair name.")
    if pair != "order" and unmatched:
        message = f"{counts} images. {names.describe_unmatched(unmatched)}"
        if not (pair and by_name):
            raise InputError(
                f"{message} Pass --pair name to leave these out, or --pair order to ignore names."
            )
        _log.warning("%s These are left out.", message)
    if not pair and by_name != by_order:
        group = next(ordered for ordered, named in zip(by_order, by_name, strict=True) if ordered != named)
        raise InputError(
            f"Order and names disagree: by order, {' goes with '.join(map(str, group))}. "
            "Pass --pair order or --pair name."
        )
    groups = by_order if pair == "order" else by_name
    results = result_names([group[0] for group in groups], suffix)
    return [Job(group, output / name) for group, name in zip(groups, results, strict=True)]


def _sequence_jobs(folders: Sequence[Path], output: Path, suffix: str | None) -> list[Job]:
    """Make a job for each sequence of a benchmark, or for each pair of videos or sub-folders."""
    if len(folders) == 1:
        sequences = _benchmark_sequences(folders[0])
    else:
        listings = [
            names.list_files(folder, names.VIDEO_SUFFIXES) or _subfolders(folder) for folder in folders
        ]
        groups, unmatched = names.match_names(*listings)
        if unmatched:
            raise InputError(
                f"{names.describe_unmatched(unmatched)} Add what is missing, or move these away."
            )
        sequences = [
            (first.name if first.is_dir() else first.stem, (first, other)) for first, other in groups
        ]
    ending = "" if suffix in names.IMAGE_SUFFIXES else suffix or ".mp4"
    return [Job(sources, output / (name + ending)) for name, sources in sequences]


def _benchmark_sequences(folder: Path) -> list[tuple[str, Any]]:
    raise NotImplementedError


def _run(
    recipe: Recipe, jobs: list[Job], where: WorkerSettings, progress: Progress, *, sequences: bool
) -> int:
    """Do every job, then raise one error for those that failed. Return the number of frames."""
    files = [job.output for job in jobs if not job.output.is_dir() or not sequences]
    files += [
        sidecar(path) for path in files if not sequences and path.suffix.lower() not in DESCRIBED_SUFFIXES
    ]
    inputs = (source for job in jobs for source in job.sources if isinstance(source, Path))
    check_outputs(files, overwrite=recipe.overwrite, inputs=inputs)
    finished = itertools.count(1)
    progress(0, len(jobs))

    def attempt(job: Job) -> int | RgbtfuseError:
        try:
            return recipe.fuse_stills(job)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the images
        finally:
            progress(next(finished), len(jobs))

    if sequences or where.scheduler or where.workers:
        outcomes = []
        for _, outcome in run_jobs(recipe.fuse_sequence if sequences else recipe.fuse_stills, jobs, where):
            outcomes.append(outcome)
            progress(next(finished), len(jobs))
    else:
        outcomes = map_threads(attempt, jobs)  # threads start at once, and the kernels free the GIL
    if failures := [str(outcome) for outcome in outcomes if isinstance(outcome, RgbtfuseError)]:
        summary = [f"{len(failures)} of {len(jobs)} could not be fused; the rest are written."] * (
            len(jobs) > 1
        )
        raise InputError("\n".join(summary + failures[:_FAILURES_SHOWN]))
    return sum(outcome for outcome in outcomes if isinstance(outcome, int))
