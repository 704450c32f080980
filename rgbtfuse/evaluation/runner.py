"""Running an experiment over a data set: in parallel, and resuming where it stopped."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from rgbtfuse.core.errors import InputError, RgbtfuseError
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.core.workers import WorkerSettings, run_jobs
from rgbtfuse.evaluation import provenance, store
from rgbtfuse.evaluation.datasets import read_dataset
from rgbtfuse.evaluation.experiments import Plan, plan_runs
from rgbtfuse.evaluation.protocols.base import Protocol, ScoringSettings, Trajectories
from rgbtfuse.evaluation.protocols.registry import create_protocol
from rgbtfuse.evaluation.results import Results, score_section
from rgbtfuse.evaluation.scores import tag_names
from rgbtfuse.evaluation.sequences import AnnotatedSequence

# Other trackers may start threads or a GPU context when they are made, and those do not survive a fork.
_FORKABLE = ("ladcf", "gfsdcf", "duet", "csrt", "kcf", "mil")
_REMEDY = "Choose another output, or pass --overwrite to replace that run."


class _Job(NamedTuple):
    plan: Plan
    protocol: Protocol
    sequence: AnnotatedSequence
    elsewhere: bool
    """Whether it runs on a machine that may have other code or files."""


def evaluate(
    dataset: str | Path,
    output: str | Path,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> Results:
    """Run trackers on a benchmark, store their trajectories, and score them.

    Sequences that `output` already holds are not run again. If they come from other settings, code or
    data, nothing is run and an `InputError` says what differs. Workers are new processes, so a script
    must call this under ``if __name__ == "__main__":``, or pass ``workers=1``.

    Parameters
    ----------
    dataset : path
        A data set or one sequence, as downloaded.
    output : path
        Gets a folder for each run.
    overwrite : bool
        Run everything again, replacing those runs.
    progress : callable
        Called with the frames done and their total.
    **settings
        ``tracker``, ``input``, ``protocol``, ``workers`` and the rest of the flags of ``rgbtfuse eval``. A
        setting of the fusion or the tracker may be a list, which gives a run for each value.

    Returns
    -------
    Results
        A tracker that crashes on a sequence adds to its ``errors``; the rest go on.
    """
    scoring, settings = ScoringSettings.take(settings)
    where, settings = WorkerSettings.take(settings)
    sequences = read_dataset(dataset, scoring.sequences)
    tag_names(sequences, scoring.tags)  # a misspelt tag is better refused before the run
    protocol = create_protocol(scoring, sequences)
    plans = plan_runs(settings, sequences)
    if Path(output).exists() and not Path(output).is_dir():
        raise InputError(f"{output} is a file. Give a folder for the runs.")
    folders = {plan.name: Path(output) / plan.name / protocol.folder for plan in plans}
    records = {plan.name: _record(plan, protocol) for plan in plans}
    pending = {name: _pending(folders[name], records[name], sequences, overwrite) for name in folders}
    for name, folder in folders.items():
        _prepare(folder, records[name], sequences, pending[name], overwrite)

    jobs = [
        _Job(plan, protocol, sequence, bool(where.scheduler))
        for plan in plans
        for sequence in pending[plan.name]
    ]
    if where.workers != 1:
        jobs.sort(key=lambda job: -len(job.sequence))  # so that no worker is left with a long one at the end
    results = Results([], resumed=len(plans) * len(sequences) - len(jobs))
    done, total = 0, sum(len(job.sequence) for job in jobs)
    light = all(plan.tracker in _FORKABLE for plan in plans)
    outcomes = run_jobs(
        _run, jobs, where, isolate=not light, may_fork=light, on_start=lambda: progress(0, total)
    )
    with closing(outcomes):
        for index, outcome in outcomes:
            plan, _, sequence, _ = jobs[index]
            if isinstance(outcome, RgbtfuseError):
                kind = InputError if isinstance(outcome, InputError) else RgbtfuseError
                results.errors.append(kind(f"{plan.name} failed on {sequence.name}: {outcome}"))
            else:
                stamp = {"fingerprint": records[plan.name]["fingerprint"], **outcome[1]}
                store.write_sequence(folders[plan.name] / sequence.name, outcome[0], stamp)
            progress(done := done + len(sequence), total)
    names = [sequence.name for sequence in sequences]
    stored = [store.open_run(name, protocol.name, folder, names) for name, folder in folders.items()]
    results.sections.append(score_section(stored, protocol, sequences))
    return results


def _run(job: _Job) -> tuple[Trajectories, dict[str, str]]:
    plan, protocol, sequence, elsewhere = job
    signature = provenance.frames_signature(sequence)
    with plan.create() as tracker:
        if elsewhere and (changed := provenance.differences(plan.identity, provenance.identify(tracker))):
            raise InputError(
                f"The worker differs from this machine: {'; '.join(changed)}. Install the same there."
            )
        trajectories = protocol.run(tracker, sequence, plan.repetitions)
    return trajectories, _annotation_digests(sequence) | {
        "frames": provenance.frames_digest(sequence),
        "signature": signature,
    }


def _annotation_digests(sequence: AnnotatedSequence) -> dict[str, str]:
    return {"truth": provenance.truth_digest(sequence), "starts": provenance.starts_digest(sequence)}


def _record(plan: Plan, protocol: Protocol) -> dict[str, Any]:
    repetitions = plan.repetitions if protocol.name == "supervised" else 1
    identity = {**plan.identity, "protocol": protocol.name, "repetitions": repetitions}
    return {**identity, "fingerprint": provenance.digest(identity), "variant": dict(plan.variant)}


def _pending(
    folder: Path, record: dict[str, Any], sequences: Sequence[AnnotatedSequence], overwrite: bool
) -> Sequence[AnnotatedSequence]:
    """Return the sequences that a run still lacks, changing nothing."""
    if overwrite or not folder.exists():
        return sequences
    if not (old := store.read_record(folder)):
        if any(path.name[0] != "." for path in folder.iterdir()):
            raise InputError(f"{folder} holds results with no record of their settings. {_REMEDY}")
        return sequences
    if old["fingerprint"] != record["fingerprint"]:
        keys = record.keys() - {"fingerprint", "variant"}
        changed = provenance.differences(
            *({key: one.get(key) for key in sorted(keys)} for one in (old, record))
        )
        raise InputError(f"{folder} is from other settings or code: {'; '.join(changed[:4])}. {_REMEDY}")
    pending = []
    for sequence in sequences:
        if not store.finished_files(folder / sequence.name, record["fingerprint"]):
            pending.append(sequence)
        elif changed_data := _changed_data(store.read_json(folder / sequence.name / store.STAMP), sequence):
            raise InputError(
                f"{folder / sequence.name} is from other data: the {changed_data} changed. {_REMEDY}"
            )
    return pending


def _changed_data(stamp: dict[str, Any], sequence: AnnotatedSequence) -> str | None:
    if not _annotation_digests(sequence).items() <= stamp.items():
        return "ground truth"
    touched = stamp.get("signature") != provenance.frames_signature(sequence)
    return "frames" if touched and stamp.get("frames") != provenance.frames_digest(sequence) else None


def _prepare(
    folder: Path,
    record: dict[str, Any],
    sequences: Sequence[AnnotatedSequence],
    pending: Sequence[AnnotatedSequence],
    overwrite: bool,
) -> None:
    """Remove what the pending sequences will replace, and write the record."""
    try:
        old = store.read_record(folder)
    except InputError:
        if not overwrite:
            raise
        old = {}
    same = old.get("fingerprint") == record["fingerprint"]
    stale = [folder / sequence.name for sequence in pending]
    if not same:  # the toolkit reads no stamps, so other sequences' old results must go too
        stale += [stamp.parent for stamp in folder.glob(f"*/{store.STAMP}")]
    for path in stale:
        if path.is_dir():
            (path / store.STAMP).unlink(missing_ok=True)
            shutil.rmtree(path)
    names = {*(old["sequences"] if same else ()), *(sequence.name for sequence in sequences)}
    if pending:
        store.write_json(folder / store.RECORD, record | {"sequences": sorted(names)})
