"""Fusing one set of stills, or one sequence, from files to a file."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import write_file
from rgbtfuse.core.parallel import map_threads, thread_count
from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.fusion.images import check_image, check_same_size, outside_unit_range
from rgbtfuse.fusion.stills import fuse
from rgbtfuse.media.images import DESCRIBED_SUFFIXES, read_image, write_image
from rgbtfuse.media.prefetch import prefetch
from rgbtfuse.stream.fuser import Fuser, PreparedPair
from rgbtfuse.stream.pairs import FramePair, StoredPairs
from rgbtfuse.workflows.outputs import describe, naming, sidecar, write_sequence

# Up to here, a frame for each core wastes less than a band for each, whose margins are fused twice.
_MOST_BATCHED_PIXELS = 1_000_000


class Job(NamedTuple):
    """Images, or two sequences, and where their fusion goes."""

    sources: Sequence[Any]
    output: Path


@dataclass(frozen=True)
class Recipe:
    """How every job of a run is fused and written. It can be sent to another process."""

    settings: Mapping[str, Any]
    """Every setting of the fusion, resolved; with ``rig`` among them if the sources are a camera pair."""
    pairing: Mapping[str, Any]
    suffix: str | None
    overwrite: bool

    def fuse_stills(self, job: Job) -> int:
        """Fuse a set of images, and return 1."""
        images = [check_image(read_image(path), str(path)) for path in job.sources]
        if not self.settings.get("rig"):
            check_same_size(dict(zip(map(str, job.sources), images, strict=True)))
        with naming(" and ".join(map(str, job.sources))):
            fused = (
                Fuser(**self.settings)(*images) if "rig" in self.settings else fuse(*images, **self.settings)
            )
        suffix, description = job.output.suffix.lower(), describe(self.settings)
        if outside_unit_range(fused) and suffix not in (".tif", ".tiff"):
            raise InputError(f"{job.output} cannot hold floats beyond 0..1. Write a .tif.")
        write_image(job.output, fused, overwrite=self.overwrite, inputs=job.sources, description=description)
        if suffix not in DESCRIBED_SUFFIXES:
            write_file(sidecar(job.output), description, overwrite=self.overwrite)
        return 1

    def fuse_sequence(self, job: Job, progress: Progress = no_progress) -> int:
        """Fuse two sequences, and return the number of frames. Decoding, fusion and encoding overlap."""
        fuser, done = Fuser(**self.settings), 0

        def prepare(pair: FramePair) -> PreparedPair:
            with naming(pairs.name(pair)):
                return fuser.prepare(pair.visible, pair.thermal, stale=pair.stale)

        def fused_frames() -> Iterator[tuple[FramePair, np.ndarray]]:
            nonlocal done
            for first in pairs:
                alone = fuser.learns or math.prod(first.visible.shape[:2]) > _MOST_BATCHED_PIXELS
                batch = [first, *itertools.islice(pairs, 0 if alone else thread_count() - 1)]
                prepared = [prepare(pair) for pair in batch]
                with naming(pairs.name(first)):
                    fused = map_threads(PreparedPair.fused, prepared)
                progress(done := done + len(batch), pairs.count)
                yield from zip(batch, fused, strict=True)

        with StoredPairs(*job.sources, **self.pairing) as pairs, closing(prefetch(fused_frames())) as frames:
            write_sequence(
                frames,
                pairs,
                job.output,
                overwrite=self.overwrite,
                description=describe(self.settings),
                suffix=self.suffix,
            )
        return done
