"""Crossing trackers, inputs and settings into runs."""

import itertools
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.settings import Settings
from rgbtfuse.evaluation import provenance
from rgbtfuse.evaluation.protocols.base import as_list
from rgbtfuse.evaluation.sequences import AnnotatedSequence
from rgbtfuse.fusion.methods import method_class, method_names
from rgbtfuse.stream import fuser
from rgbtfuse.tracking import registry
from rgbtfuse.tracking.adapter import Tracker

MAX_RUNS = 1000
STOCHASTIC_REPETITIONS = 15


class ExperimentSettings(Settings):
    """What is run."""

    tracker: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="Trackers, with commas between. By default duet, or ladcf on a single input.",
    )
    input: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="Any of visible,thermal,fused. By default fused, or a data set's only modality.",
    )
    repetitions: int | None = Field(
        None,
        ge=1,
        le=100,
        description="Supervised runs of each sequence: 15 for a stochastic tracker, otherwise 1.",
    )

    @field_validator("tracker", "input", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return as_list(value)


@dataclass(frozen=True)
class Plan:
    """One tracker on one input with one set of settings."""

    name: str
    tracker: str
    input: str
    given: Mapping[str, Any]
    """The settings to create the tracker with."""
    variant: Mapping[str, Any]
    """Those of the crossed settings that concern this run."""
    repetitions: int
    identity: Mapping[str, Any]
    """See `provenance.identify`."""

    def create(self) -> Tracker:
        """Make the tracker."""
        return registry.create_tracker(self.tracker, self.input, **self.given)


def tracking_models() -> list[type[Settings]]:
    """Return the groups of settings whose values an experiment can cross."""
    return [*fuser.settings_models(), *registry.settings_models()]


def plan_runs(settings: Mapping[str, Any], sequences: Sequence[AnnotatedSequence]) -> list[Plan]:
    """Return the distinct runs of an experiment. A setting with a list of values is crossed with the rest."""
    experiment, settings = ExperimentSettings.take(settings)
    inputs = _inputs(experiment.input, sequences)
    trackers = experiment.tracker or [registry.default_tracker(*inputs)]
    fields = {name: field for model in tracking_models() for name, field in model.model_fields.items()}
    choices = {
        key: _choices(key, value, fields[key].annotation if key in fields else None)
        for key, value in settings.items()
    }
    crossed = [key for key, values in choices.items() if len(values) > 1]
    combinations = itertools.product(map(_absolute, trackers), inputs, *choices.values())
    plans: list[Plan] = []
    for count, (name, input, *values) in enumerate(combinations):
        if count == MAX_RUNS:
            raise InputError(
                f"The settings cross into more than the limit of {MAX_RUNS} runs. Split the experiment."
            )
        given = dict(zip(choices, values, strict=True))
        if len(trackers) > 1:
            given = registry.settings_for(name, given)
        if "method" in crossed:
            foreign = _method_settings(*method_names()) - _method_settings(given["method"])
            given = {key: value for key, value in given.items() if key not in foreign}
        with registry.create_tracker(name, input, **given) as tracker:
            _check_modalities(tracker, sequences)
            identity = provenance.identify(tracker)
        if all(identity != plan.identity for plan in plans):
            variant = {key: identity["settings"][key] for key in crossed if key in identity["settings"]}
            repetitions = experiment.repetitions or (STOCHASTIC_REPETITIONS if tracker.stochastic else 1)
            run = _run_name(name, tracker.input, variant, {plan.name.lower() for plan in plans})
            plans.append(Plan(run, name, tracker.input, given, variant, repetitions, identity))
    return plans


def _inputs(wanted: Sequence[str] | None, sequences: Sequence[AnnotatedSequence]) -> list[str]:
    if wanted is None:
        if all(len(sequence.visible) and len(sequence.thermal) for sequence in sequences):
            return ["fused"]
        if not any(len(sequence.visible) and len(sequence.thermal) for sequence in sequences):
            return ["visible" if len(sequences[0].visible) else "thermal"]
    for input in wanted or ():
        if input.lower() not in (*registry.INPUTS, "both"):
            raise unknown_name("input", input, registry.INPUTS)
    return list(wanted or ["fused"])


def _check_modalities(tracker: Tracker, sequences: Sequence[AnnotatedSequence]) -> None:
    single = [sequence for sequence in sequences if not (len(sequence.visible) and len(sequence.thermal))]
    if single and tracker.input in ("fused", "both"):
        raise InputError(
            f"{tracker.name} on {tracker.input} input needs visible and thermal frames, but "
            f"{single[0].name} has only one kind. Pass --input visible or thermal, with a one-image tracker."
        )
    if single and len(single) < len(sequences):
        for sequence in single:
            if not len(getattr(sequence, tracker.input)):
                raise InputError(
                    f"{sequence.name} has no {tracker.input} frames, though other sequences have."
                )


def _method_settings(*methods: str) -> set[str]:
    return {key for method in methods for key in method_class(method).settings_model.model_fields}


def _choices(key: str, value: Any, annotation: Any) -> list[Any]:
    """Return the values to cross. Files are made absolute, for workers that start in another folder."""
    kinds = {typing.get_origin(kind) or kind for kind in (annotation, *typing.get_args(annotation))}
    if isinstance(value, str) and tuple not in kinds and not provenance.exists(value):
        value = as_list(value)
    several = isinstance(value, list | tuple) and (
        tuple not in kinds or all(isinstance(item, list | tuple) for item in value)
    )
    if several and not value:
        raise InputError(f"The setting {key} has an empty list of values. Give one, or remove it.")
    values = list(value) if several else [value]
    if str in kinds and key != "method":
        return [str(Path(v).absolute()) if provenance.exists(v) else v for v in values]
    return values


def _absolute(tracker: str) -> str:
    source, _, member = tracker.rpartition(":")
    if source.lower().endswith(".ini"):
        return f"{Path(source).absolute()}:{member}"
    return tracker if source else tracker.lower()


def _run_name(tracker: str, input: str, variant: Mapping[str, Any], taken: set[str]) -> str:
    """Return a folder name that vot-toolkit accepts as a tracker's identifier."""
    values = (
        f"{key}_{Path(value).stem if isinstance(value, str) else value}" for key, value in variant.items()
    )
    parts = (tracker.rpartition(":")[2], input, *values)
    name = "-".join(re.sub(r"[^A-Za-z0-9-]+", "_", part).strip("_") for part in parts)[:200]
    numbered = (name if number == 1 else f"{name}-{number}" for number in itertools.count(1))
    return next(candidate for candidate in numbered if candidate.lower() not in taken)
