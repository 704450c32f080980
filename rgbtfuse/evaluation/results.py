"""Scored runs, and their tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rgbtfuse.core.errors import InputError, RgbtfuseError
from rgbtfuse.evaluation import provenance, store
from rgbtfuse.evaluation.datasets import read_dataset
from rgbtfuse.evaluation.protocols.base import Measure, Protocol, ScoringSettings
from rgbtfuse.evaluation.protocols.registry import PROTOCOLS, create_protocol
from rgbtfuse.evaluation.scores import Run, score_runs
from rgbtfuse.evaluation.sequences import AnnotatedSequence

Table = tuple[list[str], list[list[str]]]
"""A header, and rows of text."""


def figure(value: float | None, decimals: int = 3) -> str:
    """Format a score. A count has no decimals, and an undefined score is a dash."""
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.{decimals}f}"


def some_of(names: Sequence[str], shown: int = 5) -> str:
    """List the first few names, and count the rest."""
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


@dataclass(frozen=True)
class Section:
    """The runs under one protocol. `rows` are their scores, best first, as `score_runs` returns them."""

    protocol: Protocol
    sequences: Sequence[AnnotatedSequence]
    runs: Sequence[Run]
    rows: list[dict[str, Any]]

    @property
    def measures(self) -> list[Measure]:
        """The protocol's measures, without tag-weighted failures where there are no tags."""
        tagged = any(row["tags"] for row in self.rows)
        return [measure for measure in self.protocol.measures if tagged or "tag" not in measure.key]

    def label(self, row: dict[str, Any]) -> list[str]:
        """Return a run's tracker, and its input with the settings that tell it from the others."""
        tracker = row["tracker"].rpartition(":")[2]
        variant = [
            f"{key} {Path(value).name if isinstance(value, str) else value}"
            for key, value in row["variant"].items()
        ]
        twins = [r for r in self.rows if all(r[key] == row[key] for key in ("tracker", "input", "variant"))]
        if len(twins) > 1 or not row["name"].lower().startswith(tracker.lower()):
            tracker = row["name"]
        if row["missing"]:
            tracker += f" (only {len(row['sequences'])} of {len(self.sequences)} sequences)"
        return [tracker, ", ".join([row["input"] or "-", *variant])]

    def ranking(self, *, intervals: bool = False) -> Table:
        """Return the main table, optionally with the bootstrap interval after each score."""
        measures, span = self.measures, self.protocol.eao_interval
        labels = [f"EAO ({span[0]}-{span[1]})" if span and m.key == "eao" else m.label for m in measures]
        rows = []
        for row in self.rows:
            cells = self.label(row)
            for key, _, decimals in measures:
                cells.append(figure(row[key], decimals))
                if intervals and (bounds := row["intervals"][key]):
                    cells[-1] += f" [{figure(bounds[0], decimals)}, {figure(bounds[1], decimals)}]"
            rows.append([*cells, figure(row["fps"], 1)])
        return ["Tracker", "Input", *labels, "Frames/s"], rows


@dataclass(frozen=True)
class Results:
    """What `evaluate` and `score_folder` return.

    Attributes
    ----------
    sections : list of Section
        One for each protocol.
    errors : list of RgbtfuseError
        Why runs lack sequences. If there are any, some scores cover only part of the data set.
    notes : list of str
        What a reader of the scores should know.
    resumed : int
        How many sequence runs were already stored.
    """

    sections: list[Section]
    errors: list[RgbtfuseError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    resumed: int = 0

    def as_json(self, *, curves: bool = False) -> dict[str, Any]:
        """Return every score, ready for JSON."""
        rows = [row for section in self.sections for row in section.rows]
        return {
            "format": store.FORMAT,
            "runs": [{key: value for key, value in row.items() if curves or key != "curves"} for row in rows],
            "definitions": {section.protocol.name: section.protocol.definition for section in self.sections},
            "errors": [str(error) for error in self.errors],
            "notes": self.notes,
            "resumed": self.resumed,
        }


def score_section(
    stored: Sequence[store.StoredRun], protocol: Protocol, sequences: Sequence[AnnotatedSequence]
) -> Section:
    """Read and score stored runs. One with no finished sequence has no row."""
    runs = [store.load_run(run, protocol, sequences) for run in stored if run.files]
    return Section(protocol, sequences, runs, score_runs(protocol, sequences, runs))


def score_folder(runs: str | Path, dataset: str | Path, **settings: Any) -> Results:
    """Score stored trajectories, ours or anyone's. The data set needs no frames.

    Parameters
    ----------
    runs : path
        A folder with a folder for each tracker, one such folder, or a vot-toolkit workspace.
    dataset : path
    **settings
        Those of `ScoringSettings`.
    """
    scoring = ScoringSettings.parse(settings)
    sequences = read_dataset(dataset, scoring.sequences, need_frames=False)
    found = store.find_runs(Path(runs), [sequence.name for sequence in sequences])
    if not any(run.files for run in found):
        raise InputError(
            f"{runs} holds no trajectories for the sequences of {dataset}. They belong in "
            "TRACKER/baseline/SEQUENCE/SEQUENCE_001.txt, or for one pass in TRACKER/SEQUENCE.txt."
        )
    if scoring.protocol:  # other people's folder names need not tell their protocol
        chosen = [run for run in found if run.protocol == scoring.protocol]
        chosen = chosen or [run._replace(protocol=scoring.protocol) for run in found if not run.record]
        if not (found := chosen):
            raise InputError(
                f"{runs} holds no {scoring.protocol} runs. Make them with eval --protocol {scoring.protocol}."
            )
    results = Results([])
    for name in PROTOCOLS:
        stored = [run for run in found if run.protocol == name]
        begun = {sequence for run in stored for sequence in (*run.files, *run.record.get("sequences", ()))}
        if (
            not (
                covered := [sequence for sequence in sequences if scoring.sequences or sequence.name in begun]
            )
            or not stored
        ):
            continue
        if left_out := [sequence.name for sequence in sequences if sequence not in covered]:
            results.notes.append(
                f"The {name} scores cover {len(covered)} of the {len(sequences)} sequences. "
                f"No run has {some_of(left_out)}."
            )
        for run in stored:
            if missing := [sequence.name for sequence in covered if sequence.name not in run.files]:
                results.errors.append(
                    InputError(f"{run.folder} has no finished result for {some_of(missing)}.")
                )
            results.notes.extend(_other_truth(run, covered))
        protocol = create_protocol(scoring.model_copy(update={"protocol": name}), covered)
        results.sections.append(score_section(stored, protocol, covered))
    return results


def _other_truth(run: store.StoredRun, sequences: Sequence[AnnotatedSequence]) -> Iterator[str]:
    changed = [
        sequence.name
        for sequence in sequences
        if run.record
        and sequence.name in run.files
        and store.read_json(run.folder / sequence.name / store.STAMP).get("truth")
        != provenance.truth_digest(sequence)
    ]
    if changed:
        yield f"{run.name} was started and judged on other ground truth than this for {some_of(changed)}."
