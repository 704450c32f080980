"""Scoring fused image files against their sources."""

import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import check_output, write_file
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.evaluation.tables import csv_text, latex_text
from rgbtfuse.metrics.scores import METRICS, measure, metric_keys
from rgbtfuse.workflows.image_sets import ImageSet, PairChoice, find_sets, map_sets

FORMAT_VERSION = 1
Scores = dict[str, float]


class MetricSettings(PairChoice):
    """What is measured, and on which files."""

    metrics: tuple[str, ...] | str | None = Field(
        None, description=f"Metrics, with commas; all by default: {', '.join(METRICS)}."
    )


def mean_scores(scores: Sequence[Mapping[str, float]]) -> Scores:
    """Return the mean of each metric."""
    return {key: statistics.fmean(one[key] for one in scores) for key in scores[0]}


def rounded(values: Iterable[float]) -> list[str]:
    """Return scores as tables show them."""
    return [f"{value:z.4f}" for value in values]


@dataclass(frozen=True)
class ScoreTable:
    """The scores of each fused image. Its sources follow it in its set."""

    sets: list[ImageSet]
    scores: list[Scores]

    @property
    def header(self) -> list[str]:
        """The titles of the columns."""
        return ["image", *self.scores[0]]

    def rows(self, *, exact: bool = False) -> list[list[Any]]:
        """Return a row for each image, then the means: as numbers if `exact`, otherwise as rounded text."""
        labels = [*(paths[0].name for paths in self.sets), "mean"]
        return [
            [label, *(scores.values() if exact else rounded(scores.values()))]
            for label, scores in zip(labels, [*self.scores, mean_scores(self.scores)], strict=True)
        ]

    def text(self, suffix: str) -> str:
        """Return the table as ``.csv``, ``.json`` or ``.tex``."""
        if suffix == ".csv":
            return csv_text(self.header, self.rows(exact=True))
        if suffix == ".tex":
            return latex_text(self.header, self.rows())
        images = [
            {"image": fused.name, "sources": [source.name for source in sources], **scores}
            for (fused, *sources), scores in zip(self.sets, self.scores, strict=True)
        ]
        content = {"version": FORMAT_VERSION, "images": images, "mean": mean_scores(self.scores)}
        return json.dumps(content, indent=2, allow_nan=False) + "\n"


def measure_files(
    fused: str | Path,
    sources: Sequence[str | Path],
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> ScoreTable:
    """Score an image or a folder, as ``rgbtfuse metrics`` does. `settings` are those of `MetricSettings`.

    `output`, if given, is a ``.csv``, ``.json`` or ``.tex`` file for the table.
    """
    chosen = MetricSettings.parse(settings)
    keys = metric_keys(chosen.metrics)
    if len(sources) < 2:
        raise InputError(f"Give the two or more sources of {fused} after it.")
    sets = find_sets([fused, *sources], chosen.pair)
    path = None if output is None else Path(output)
    if path:
        if path.suffix.lower() not in (".csv", ".json", ".tex"):
            raise InputError(f"{path} is not the name of a table. End it in .csv, .json or .tex.")
        check_output(path, overwrite=overwrite, inputs=(file for paths in sets for file in paths))
    table = ScoreTable(sets, map_sets(lambda _, images: measure(*images, metrics=keys), sets, progress))
    if path:
        write_file(path, table.text(path.suffix.lower()), overwrite=overwrite)
    return table
