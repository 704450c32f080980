"""GFS-DCF with hand-crafted features (Xu, Feng, Wu and Kittler, ICCV 2019)."""

import numpy as np

from rgbtfuse.tracking.contract import Box
from rgbtfuse.tracking.dcf.block import Block, Template, inner_hann
from rgbtfuse.tracking.dcf.features import Features, Palette, intensity_channels
from rgbtfuse.tracking.dcf.sampling import round_half_up
from rgbtfuse.tracking.dcf.solver import Lesson, fewer_than, in_turn, keeping_cells, keeping_channels, masking
from rgbtfuse.tracking.dcf.tracker import FilterTracker

CHANNEL_WEIGHT = 10.0


def next_odd(count: int) -> int:
    """Return the smallest odd number above `count`."""
    return count + 1 + count % 2


def gfsdcf_first_lesson(template: Template, n: int, support: int) -> Lesson:
    """Return GFS-DCF's way of learning from the first frame."""
    return Lesson(1e-3, masking(template.mask(1.2, n, support)), (1.0, 1.5, 2.25))


class _GfsDcfBlock(Block):
    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        # LADCF's flatter window for detection, so that a target that has moved far is not faded out.
        return inner_hann(self.n), np.sqrt(inner_hann(self.n))


def _block(kind: type[Block], features: Features, template: Template) -> Block:
    n = next_odd(round_half_up(template.side / features.cell))
    side, elements = n * features.cell, n * n * features.channels
    select = in_turn(
        keeping_cells(fewer_than(0.1 * n * n), 1 / elements),
        keeping_channels(fewer_than(0.9 * features.channels + 0.5), CHANNEL_WEIGHT / (2 * elements)),
    )
    return kind(
        features=features,
        n=n,
        side=side,
        scale=template.scale,
        sigma=template.sigma(1 / 16, n, side),
        first=gfsdcf_first_lesson(template, n, side),
        later=Lesson(16.0, select),
        rate=0.6,
        follows_model=True,
    )


class GfsDcf(FilterTracker):
    """A filter on colour and one on gradients, each keeping only its strongest cells and channels."""

    search = 3.8
    scales = 7
    first_scaled_frame = 10
    block_type: type[Block] = _GfsDcfBlock

    def make_blocks(self, box: Box, template: Template, colours: Palette | None) -> list[Block]:
        kinds = Features(4, palette=colours or intensity_channels()), Features(6, gradients=True)
        return [_block(self.block_type, features, template) for features in kinds]
