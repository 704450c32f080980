"""LADCF with hand-crafted features (Xu, Feng, Wu and Kittler, IEEE TIP 28(11), 2019)."""

import numpy as np

from rgbtfuse.tracking.contract import Box
from rgbtfuse.tracking.dcf.block import Block, Template, centred
from rgbtfuse.tracking.dcf.features import Features, Palette, intensity_channels
from rgbtfuse.tracking.dcf.sampling import round_half_up
from rgbtfuse.tracking.dcf.solver import Lesson, fewer_than, keeping_cells, masking
from rgbtfuse.tracking.dcf.tracker import FilterTracker

_CELL = 4


def ladcf_lesson(inertia: float, kept: float, n: int, channels: int) -> Lesson:
    """Return LADCF's way of learning after the first frame: keep a share of the cells, with every channel."""
    return Lesson(inertia, keeping_cells(fewer_than(kept * n * n), 1 / (n * n * channels)))


class _LadcfBlock(Block):
    averages = True

    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        return np.hanning(self.n), np.sqrt(np.hanning(self.n))


class Ladcf(FilterTracker):
    """One filter on gradients, colour and grey level, which keeps only its strongest cells."""

    search = 4.9

    def make_blocks(self, box: Box, template: Template, colours: Palette | None) -> list[Block]:
        features = Features(_CELL, gradients=True, palette=colours or intensity_channels(), grey_level=True)
        n = round_half_up(template.side / _CELL)
        rows, columns = template.height / _CELL, template.width / _CELL
        target = np.outer(centred(n, int(1.3 * rows)), centred(n, int(1.3 * columns)))
        block = _LadcfBlock(
            features=features,
            n=n,
            side=_CELL * n,
            scale=template.scale,
            sigma=(max(int(rows), 1) * max(int(columns), 1)) ** 0.5 / 16,
            first=Lesson(0.0, masking(1 / (np.where(target, 1e-3, 1e5) ** 2 + 1))),
            later=ladcf_lesson(15.0, 1.25 / self.search**2, n, features.channels),
            rate=0.95,
            follows_model=False,
        )
        return [block]
