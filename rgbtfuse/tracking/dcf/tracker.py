"""The loop that LADCF and GFS-DCF share: search over scales, move, learn."""

import math
from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from rgbtfuse.tracking.contract import Box, TrackResult, View, WindowTracker
from rgbtfuse.tracking.dcf.block import Block, Template
from rgbtfuse.tracking.dcf.features import Palette, read_colour_names, soft_colour_bins
from rgbtfuse.tracking.dcf.response import add, find_peak
from rgbtfuse.tracking.dcf.sampling import Sampler
from rgbtfuse.tracking.dcf.settings import FilterSettings

SCALE_STEP = 1.01
_SMALLEST_PATCH = 5
_SPARE = 0.04
"""Fetched around the search window, as a share of its side, so that training seldom needs a second window."""


def _is_grey(image: np.ndarray) -> bool:
    return np.array_equal(image[..., 1], image[..., 2])


class FilterTracker(WindowTracker):
    """A correlation-filter tracker. A subclass supplies its blocks, the finest grid first."""

    settings_model = FilterSettings

    search: float
    """The side of the search window, in target sides."""
    template_sides = (150, 200)
    scales = 5
    first_scaled_frame = 2

    def __init__(self, settings: Any = None) -> None:
        super().__init__(settings)
        table = self.settings.colour_names
        self._colours = read_colour_names(Path(table)) if table else soft_colour_bins()

    @abstractmethod
    def make_blocks(self, box: Box, template: Template, colours: Palette | None) -> list[Block]:
        """Return the blocks for a target; `colours` is None on grey frames."""

    def combine(self, responses: list[list[np.ndarray]]) -> list[np.ndarray]:
        """Merge ``responses[block][scale]`` into one response for each scale."""
        return [add(at_scale) for at_scale in zip(*responses, strict=True)]

    def init(self, view: View, box: Box) -> None:
        x, y, width, height = box
        self._size, self._centre = (width, height), (x + (width - 1) / 2, y + (height - 1) / 2)
        self._zoom, self._frame, self._usual_peak = 1.0, 1, 0.0
        template = Template.around(box, self.search, *self.template_sides)
        span = template.side * template.scale
        sampler = Sampler(view)
        sampler.cover((self._centre[0] - span / 2, self._centre[1] - span / 2, span, span))
        # Colour near the target settles it without making the whole frame.
        self._grey = sampler.pixels.shape[2] == 1 or (
            _is_grey(sampler.pixels) and _is_grey(view.window(0, 0, view.shape[1], view.shape[0]))
        )
        self.blocks = self.make_blocks(box, template, None if self._grey else self._colours)
        self._widest = max(self.blocks, key=lambda block: block.side * block.scale)
        smallest = math.ceil(math.log(_SMALLEST_PATCH / self.blocks[0].side, SCALE_STEP))
        largest = math.floor(
            math.log(min(view.shape[0] / template.height, view.shape[1] / template.width), SCALE_STEP)
        )
        self._zoom_limits = SCALE_STEP**smallest / template.scale, SCALE_STEP**largest / template.scale
        self._learn(Sampler(view, grey=self._grey))

    def update(self, view: View) -> TrackResult:
        self._frame += 1
        zooms = [self._zoom * SCALE_STEP ** (step - self.scales // 2) for step in range(self.scales)]
        sampler = Sampler(view, grey=self._grey)
        region = self._widest.region(self._centre, zooms[-1])
        sampler.cover(region, _SPARE * region[2])
        if sampler.is_blank():
            return TrackResult(self._box(), 0.0, lost=True)
        finest = self.blocks[0]
        responses = self.combine([block.search(sampler, self._centre, zooms) for block in self.blocks])
        peaks = [find_peak(response, finest.n) for response in responses]
        # Where the scales tie, as on a featureless target, the size stays.
        best = max(range(self.scales), key=lambda step: (peaks[step].height, -abs(step - self.scales // 2)))
        peak, span = peaks[best], finest.side * finest.scale * zooms[best]
        x, y = self._centre
        self._centre = (
            min(max(x + peak.x * span, 0), view.shape[1] - 1),
            min(max(y + peak.y * span, 0), view.shape[0] - 1),
        )
        if self._frame >= self.first_scaled_frame:
            self._zoom = min(max(zooms[best], self._zoom_limits[0]), self._zoom_limits[1])
        self._learn(sampler)
        return TrackResult(self._box(), self._confidence(peak.height))

    def _learn(self, sampler: Sampler) -> None:
        sampler.cover(self._widest.region(self._centre, self._zoom))
        for block in self.blocks:
            block.learn(sampler, self._centre, self._zoom)

    def _box(self) -> Box:
        (x, y), (width, height) = self._centre, (side * self._zoom for side in self._size)
        return x - (width - 1) / 2, y - (height - 1) / 2, width, height

    def _confidence(self, peak: float) -> float:
        """Compare the peak with those of the last fifty frames or so."""
        self._usual_peak += (peak - self._usual_peak) / min(self._frame - 1, 50)
        return min(max(peak / self._usual_peak, 0.0), 1.0) if self._usual_peak > 0 else 0.0
