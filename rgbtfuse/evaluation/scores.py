"""Scores of runs over a data set: overall, by sequence and by tag, with bootstrap intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from rgbtfuse.core.errors import unknown_name
from rgbtfuse.evaluation.protocols.base import Protocol, ScoringSettings, Tally, Trajectories
from rgbtfuse.evaluation.protocols.registry import create_protocol
from rgbtfuse.evaluation.sequences import AnnotatedSequence

if TYPE_CHECKING:
    from rgbtfuse.tracking.adapter import Tracker

RESAMPLES = 2000
FEWEST_TO_COMPARE = 10  # with fewer sequences, resamples understate the spread
_WARM_UP_CALLS = 2  # these load or compile the kernels
NO_TAG = "empty"


@dataclass(frozen=True)
class Run:
    """One tracker on one input with one set of settings, and its trajectories by sequence."""

    name: str
    tracker: str
    input: str | None
    trajectories: Mapping[str, Trajectories]
    variant: Mapping[str, Any] = field(default_factory=dict)
    """The settings that tell it from the other runs of its experiment."""
    record: Mapping[str, Any] = field(default_factory=dict)
    """Its settings and versions, if it is one of ours."""


def score_runs(
    protocol: Protocol, sequences: Sequence[AnnotatedSequence], runs: Sequence[Run]
) -> list[dict[str, Any]]:
    """Return the scores of each run, ready for JSON, best first. Runs that lack a sequence come last.

    Intervals hold 95 % of the scores on resamples of the sequences. Every run gets the same resamples,
    so ``behind_best``, the interval of its distance from the first run, is a paired comparison.
    """
    tags = tag_names(sequences, protocol.settings.tags)
    subsets = [_subsets(sequence, tags) for sequence in sequences]
    count = len(sequences)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)
    scored = [_score(protocol, sequences, run, tags, subsets, draws) for run in runs]
    key = next((m.key for m in protocol.measures if any(row[m.key] for row, _ in scored)), "")
    scored.sort(key=lambda entry: (bool(entry[0]["missing"]), -(entry[0].get(key) or 0), entry[0]["name"]))
    for row, resampled in scored:
        compared = key and row is not scored[0][0] and not row["missing"] and count > 1
        row["ranked_by"] = key
        row["behind_best"] = _interval(scored[0][1][key] - resampled[key]) if compared else None
        decided = row["behind_best"] and count >= FEWEST_TO_COMPARE
        row["distinct"] = row["behind_best"][0] > 0 if decided else None
    return [row for row, _ in scored]


def score_tracker(
    tracker: "Tracker", sequences: Sequence[AnnotatedSequence], **settings: Any
) -> dict[str, Any]:
    """Run a tracker once on each sequence, in this process, and return its scores. Nothing is stored.

    Parameters
    ----------
    tracker : Tracker
        From `rgbtfuse.create_tracker`.
    sequences : sequence of AnnotatedSequence
    **settings
        Those of `ScoringSettings`, such as ``protocol`` and ``eao_interval``.
    """
    protocol = create_protocol(ScoringSettings.parse(settings), sequences)
    trajectories = {sequence.name: protocol.run(tracker, sequence) for sequence in sequences}
    run = Run(f"{tracker.name}-{tracker.input}", tracker.name, tracker.input, trajectories)
    return score_runs(protocol, sequences, [run])[0]


def tag_names(sequences: Sequence[AnnotatedSequence], wanted: Sequence[str] | None) -> list[str]:
    """Return the tags to score: those `wanted`, or all that the sequences have and ``empty``."""
    found = sorted({tag for sequence in sequences for tag in sequence.tags} - {NO_TAG})
    known = [*found, NO_TAG] if found else []
    for tag in sorted(set(wanted or ()) - {*found, NO_TAG}):
        raise unknown_name("tag", tag, [*found, NO_TAG])
    return [tag for tag in known if wanted is None or tag in wanted]


def _subsets(sequence: AnnotatedSequence, tags: list[str]) -> np.ndarray:
    nothing = np.zeros(len(sequence), bool)
    marked = {NO_TAG: ~np.any([nothing, *sequence.tags.values()], axis=0), **sequence.tags}
    return np.array([~nothing, *(marked.get(tag, nothing) for tag in tags)], float)


def _score(
    protocol: Protocol,
    sequences: Sequence[AnnotatedSequence],
    run: Run,
    tags: list[str],
    subsets: list[np.ndarray],
    draws: np.ndarray,
) -> tuple[dict[str, Any], Tally]:
    """Return the row of one run, and each measure on every resample."""
    present = [index for index, sequence in enumerate(sequences) if sequence.name in run.trajectories]
    names = [sequences[index].name for index in present]
    tallies = [protocol.tally(sequences[i], run.trajectories[sequences[i].name], subsets[i]) for i in present]
    stacked = {key: np.array([tally[key] for tally in tallies]) for key in tallies[0]}
    each = protocol.summarise(stacked)
    total = protocol.summarise({key: sums.sum(axis=0) for key, sums in stacked.items()})
    drawn = protocol.summarise(
        {key: np.tensordot(draws[:, present], sums, 1) for key, sums in stacked.items()}
    )
    keys = [measure.key for measure in protocol.measures]
    resampled = {key: drawn[key][:, 0, 0] for key in keys}
    local = [key for key in keys if not key.startswith(("eao", "failures_tag"))]  # these need the whole set
    seconds = np.concatenate(
        [_steady(one.seconds) for name in names for one in run.trajectories[name].values()]
    )
    row = {
        "name": run.name,
        "tracker": run.tracker,
        "input": run.input,
        "variant": dict(run.variant),
        "protocol": protocol.name,
        **{key: _plain(total[key][0, 0], key) for key in keys},
        **({"eao_interval": list(protocol.eao_interval)} if protocol.eao_interval else {}),
        "fps": _plain(1 / seconds.mean()) if len(seconds) else None,
        "missing": [sequence.name for sequence in sequences if sequence.name not in run.trajectories],
        "intervals": {key: _interval(resampled[key], key) if len(present) > 1 else None for key in keys},
        "sequences": {
            name: {key: _plain(each[key][i, 0, 0], key) for key in local} for i, name in enumerate(names)
        },
        "tags": {tag: {key: _plain(total[key][i, 0], key) for key in local} for i, tag in enumerate(tags, 1)},
        "curves": {curve.key: [*map(_plain, total[curve.key][0])] for curve in protocol.curves},
        "record": dict(run.record),
    }
    return row, resampled


def _steady(seconds: np.ndarray) -> np.ndarray:
    timed = seconds[(seconds > 0) & np.isfinite(seconds)]
    return timed[_WARM_UP_CALLS:] if len(timed) > _WARM_UP_CALLS else timed


def _plain(value: float, key: str = "") -> float | None:
    """Return a number for JSON: None for NaN, and a whole count of failures as an integer."""
    value = round(float(value), 10)
    return None if value != value else int(value) if key == "failures" and value.is_integer() else value


def _interval(values: np.ndarray, key: str = "") -> list[float | None] | None:
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    return [_plain(bound, key) for bound in np.quantile(values, [0.025, 0.975], method="nearest")]
