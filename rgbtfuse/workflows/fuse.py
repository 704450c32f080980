"""Fusing whatever files a user names: stills, folders of stills, a sequence, or many sequences."""

import itertools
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
from rgbtfuse.stream.pairs import Stored, StoredPairSettings, check_stored
from rgbtfuse.workflows.fuse_jobs import Job, Recipe
from rgbtfuse.workflows.outputs import check_folder, check_outputs, is_video, result_names, sidecar

Kind = Literal["image", "video", "images", "sequences"]

_FAILURES_SHOWN = 5


class FileSettings(Settings):
    """How folders are read and written."""

    stream: bool = Field(False, description="Take folders as the frames of one sequence, not as stills.")
    pair: Literal["order", "name"] | None = Field(
        None, description="How folders pair into a folder, where order and names disagree."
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
    to_video = is_video(output) and not output.is_dir()
    as_stream = files.stream or to_video or bool(kinds & {"video", "sequences"})
    _check_sources(paths, kinds, two_only=as_stream or bool(settings.get("rig")))
    folder_to_folder = kinds == {"images"} and not to_video
    if files.pair == "name" and not folder_to_folder and as_stream:
        raise InputError("The frames of a video pair by order or by time. Remove --pair name.")
    suffix = f".{files.format}" if files.format else None
    if suffix in names.VIDEO_SUFFIXES and "sequences" not in kinds:
        raise InputError(
            f"The format {files.format} is for many sequences. For one, end the output in {suffix}."
        )
    recipe = Recipe(_resolve(settings, as_stream), pairing.model_dump(), suffix, overwrite)

    if kinds == {"image"} and not to_video:
        check_image_suffix(output)
        check_outputs(_with_sidecars([output]), overwrite=overwrite, inputs=paths)
        return Fused([output], recipe.fuse_stills(Job(paths, output)), dict(recipe.settings))
    if not to_video:
        check_folder(output, paths)
    if kinds == {"sequences"}:
        jobs = _sequence_jobs(paths, output, suffix, to_video=to_video)
    elif not folder_to_folder:
        jobs = [Job(paths, output)]
    elif as_stream:
        jobs = [Job(list(zip(*names.pair_folders(paths, files.pair), strict=True)), output)]
    else:
        groups = names.pair_folders(paths, files.pair)
        results = result_names([group[0] for group in groups], suffix)
        jobs = [Job(group, output / name) for group, name in zip(groups, results, strict=True)]
    if as_stream and len(jobs) == 1 and not where.scheduler:
        frames = recipe.fuse_sequence(jobs[0], progress)
    else:
        frames = _run(recipe, jobs, where, progress, sequences=as_stream)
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


def _sequence_jobs(folders: Sequence[Path], output: Path, suffix: str | None, *, to_video: bool) -> list[Job]:
    """Make a job for each sequence of a benchmark, or for each pair of videos or sub-folders."""
    sequences = _benchmark_sequences(folders[0]) if len(folders) == 1 else _paired_sequences(folders)
    if to_video and len(sequences) > 1:
        raise InputError(
            f"{output} cannot hold the {len(sequences)} sequences of {folders[0]}. Name a folder."
        )
    ending = "" if suffix in names.IMAGE_SUFFIXES else suffix or ".mp4"
    return [
        Job(sources, output if to_video else output / (name + ending)) for name, sources in sequences.items()
    ]


def _paired_sequences(folders: Sequence[Path]) -> dict[str, Sequence[Stored]]:
    listings = [names.list_files(folder, names.VIDEO_SUFFIXES) or _subfolders(folder) for folder in folders]
    groups, unmatched = names.match_names(*listings)
    if unmatched:
        raise InputError(f"{names.describe_unmatched(unmatched)} Add what is missing, or move these away.")
    return {group[0].name if group[0].is_dir() else group[0].stem: group for group in groups}


def _benchmark_sequences(folder: Path) -> dict[str, Sequence[Stored]]:
    from rgbtfuse.evaluation import layouts

    found, faults = layouts.find_sequences(folder)
    if faults:
        raise InputError(faults[0])
    sequences: dict[str, Sequence[Stored]] = {}
    for files in found:
        channels = layouts.list_channels(files, layouts.read_properties(files))
        if len(channels) < 2 or not all(channel.frames for channel in channels.values()):
            raise InputError(f"{files.folder} lacks visible or thermal frames, so there is nothing to fuse.")
        sequences[files.name] = channels["visible"].frames, channels["thermal"].frames
    return sequences


def _with_sidecars(images: list[Path]) -> list[Path]:
    return images + [sidecar(path) for path in images if path.suffix.lower() not in DESCRIBED_SUFFIXES]


def _run(
    recipe: Recipe, jobs: list[Job], where: WorkerSettings, progress: Progress, *, sequences: bool
) -> int:
    """Do every job, then raise one error for those that failed. Return the number of frames."""
    outputs = [job.output for job in jobs]
    check_outputs(
        filter(is_video, outputs) if sequences else _with_sidecars(outputs),
        overwrite=recipe.overwrite,
        inputs=(source for job in jobs for source in job.sources if isinstance(source, Path)),
    )
    finished = itertools.count(1)

    def attempt(job: Job) -> int | RgbtfuseError:
        try:
            return recipe.fuse_stills(job)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the images
        finally:
            progress(next(finished), len(jobs))

    if sequences or where.scheduler or where.workers:
        outcomes = []
        fuse = recipe.fuse_sequence if sequences else recipe.fuse_stills
        for _, outcome in run_jobs(fuse, jobs, where, may_fork=True, on_start=lambda: progress(0, len(jobs))):
            outcomes.append(outcome)
            progress(next(finished), len(jobs))
    else:
        progress(0, len(jobs))
        outcomes = map_threads(attempt, jobs)  # threads start at once, and the kernels free the GIL
    if failures := [str(outcome) for outcome in outcomes if isinstance(outcome, RgbtfuseError)]:
        if len(jobs) > 1:
            failures.insert(0, f"{len(failures)} of {len(jobs)} could not be fused; the rest are written.")
        raise InputError("\n".join(failures[: 1 + _FAILURES_SHOWN]))
    return sum(outcome for outcome in outcomes if isinstance(outcome, int))
