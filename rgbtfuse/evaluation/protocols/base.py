"""What the protocols share.

A protocol reduces each sequence to a *tally*: sums that add up over sequences. Every score is a function
of summed tallies, so the same code scores a data set, one sequence, one tag and a bootstrap resample.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.settings import Settings
from rgbtfuse.evaluation.regions import as_stored, overlaps, starting_box
from rgbtfuse.evaluation.sequences import AnnotatedSequence, load_pair
from rgbtfuse.evaluation.trajectories import START, TRACKED, Trajectory
from rgbtfuse.media.prefetch import prefetch

if TYPE_CHECKING:
    from rgbtfuse.tracking.adapter import Tracker

OVERLAPS, SUCCESS_AXES = np.linspace(0, 1, 21), ("Overlap threshold", "Share of frames")
DISTANCES, PRECISION_AXES = np.linspace(0, 50, 51), ("Centre error threshold (pixels)", "Share of frames")

Trajectories = Mapping[str, Trajectory]
"""A tracker's passes over one sequence, by the number in their file names."""

Tally = dict[str, np.ndarray]
"""Sums by name, each of shape ``(..., subsets, values)``. Subset 0 is every frame; tags may follow."""


class ScoringSettings(Settings):
    """How trajectories are scored."""

    protocol: Literal["supervised", "multistart", "onepass"] | None = Field(
        None,
        description="supervised (VOT 2019), multistart (VOT 2020) or onepass. "
        "By default supervised, or that of the stored runs.",
    )
    eao_interval: tuple[int, int] | None = Field(
        None, description="Lengths that EAO averages over: 109,322 supervised and 115,755 multi-start."
    )
    burn_in: int = Field(10, ge=0, description="Frames from each supervised start that accuracy leaves out.")
    sensitivity: float = Field(30, gt=0, description="S in robustness = exp(-S * failures / frames).")
    rules: Literal["rgbt234", "gtot", "lasher"] | None = Field(
        None, description="One-pass definitions: rgbt234, gtot or lasher. By default, the data set's."
    )
    tags: tuple[str, ...] | None = Field(
        None, description="Tags to score, and to weight failures by; 'empty' is no tag. By default, all."
    )
    sequences: tuple[str, ...] | None = Field(None, description="Sequences to use. By default, all.")

    @field_validator("tags", "sequences", "eao_interval", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return as_list(value)

    @field_validator("eao_interval")
    @classmethod
    def _ordered(cls, interval: tuple[int, int] | None) -> tuple[int, int] | None:
        if interval and not 1 <= interval[0] <= interval[1]:
            raise ValueError("Give the shortest length, at least 1, and then the longest")
        return interval


def as_list(value: object) -> object:
    """Split text at its commas."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class Measure(NamedTuple):
    """A score's key in results, and its heading in tables."""

    key: str
    label: str
    decimals: int = 3


class Curve(NamedTuple):
    """A curve that `Protocol.summarise` returns under `key`."""

    key: str
    title: str
    x_label: str
    y_label: str
    x: np.ndarray
    measure: str
    """The score that sums the curve up, if any."""


class Failure(NamedTuple):
    """The frame on which a target was lost, and the tracker's last box until then (NaN if it gave none)."""

    frame: int
    box: np.ndarray


class Protocol(ABC):
    """Runs a tracker on one of `sequences`, and tallies the result."""

    name: ClassVar[str]
    folder: ClassVar[str]
    """Where a run keeps its trajectories."""
    measures: tuple[Measure, ...]
    """The first ranks the trackers."""
    curves: tuple[Curve, ...]
    definition: str
    """The scores in a few sentences, for a reader of the report."""
    eao_interval: tuple[int, int] | None = None

    def __init__(self, settings: ScoringSettings, sequences: Sequence[AnnotatedSequence]) -> None:
        self.settings = settings

    @abstractmethod
    def run(self, tracker: "Tracker", sequence: AnnotatedSequence, repetitions: int = 1) -> Trajectories:
        """Run the tracker. Only the supervised protocol repeats."""

    def frames(self, sequence: AnnotatedSequence, number: str) -> range:
        """Return the frames of a pass, in its order."""
        return range(len(sequence))

    def check(self, sequence: AnnotatedSequence, trajectories: Trajectories) -> str | None:
        """Return what keeps stored trajectories from being scored under this protocol, if anything."""
        return None

    @abstractmethod
    def tally(self, sequence: AnnotatedSequence, trajectories: Trajectories, subsets: np.ndarray) -> Tally:
        """Return the sums of one sequence. `subsets` has a row of 0 and 1 for each set of its frames."""

    @abstractmethod
    def summarise(self, tally: Tally) -> Tally:
        """Return each measure, of shape ``(..., subsets, 1)``, and each curve; NaN where undefined."""

    def failures(self, sequence: AnnotatedSequence, trajectories: Trajectories) -> list[Failure]:
        """Return the failures, for pictures."""
        return []


class Pass:
    """Feeds `frames` of a sequence to a tracker, and fills a trajectory. Decoding is not timed."""

    def __init__(self, tracker: "Tracker", sequence: AnnotatedSequence, frames: range) -> None:
        self.trajectory = Trajectory.blank(len(frames))
        self._tracker, self._sequence, self._frames = tracker, sequence, frames
        aligned = tracker.fuser.rig is None
        self._pairs = prefetch(
            (step, load_pair(*sequence.frames(frame), tracker.input, aligned=aligned))
            for step, frame in enumerate(frames)
        )

    def close(self) -> None:
        """Stop decoding ahead."""
        self._pairs.close()

    def start(self, step: int, truth: np.ndarray) -> None:
        """Start the tracker on the box around the region that `truth` has for that step's frame."""
        self._call(step, START, "init", starting_box(truth[self._frames[step]]))

    def follow(self, step: int) -> None:
        """Ask the tracker for its box."""
        self.trajectory.regions[step] = as_stored(self._call(step, TRACKED, "update").box)

    def to_the_end(self, first: int, truth: np.ndarray) -> Trajectory:
        """Start at one step, and follow through all the rest."""
        with closing(self):
            self.start(first, truth)
            for step in range(first + 1, len(self._frames)):
                self.follow(step)
        return self.trajectory

    def _call(self, step: int, code: int, method: str, *arguments: object) -> Any:
        pair = next(pair for loaded, pair in self._pairs if loaded == step)
        began = time.perf_counter()
        try:
            result = getattr(self._tracker, method)(*pair, *arguments)
        except InputError as error:
            files = [str(one) for one in self._sequence.frames(self._frames[step]) if isinstance(one, Path)]
            raise InputError(
                f"{' and '.join(files) or f'Frame {self._frames[step] + 1}'}: {error}"
            ) from error
        self.trajectory.seconds[step] = time.perf_counter() - began
        self.trajectory.codes[step] = code
        return result


def scored_overlaps(sequence: AnnotatedSequence, trajectory: Trajectory, frames: np.ndarray) -> np.ndarray:
    """Return the overlap on each of `frames`: 0 where the tracker gave no box, NaN where unannotated."""
    found = overlaps(trajectory.regions, sequence.truth[frames], sequence.size)
    return np.where(sequence.annotated[frames], found, np.nan)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN where there was nothing to count."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
