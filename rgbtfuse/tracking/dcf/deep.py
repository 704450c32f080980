"""LADCF and GFS-DCF with a further filter on ResNet-50 features."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from rgbtfuse.tracking import resnet
from rgbtfuse.tracking.contract import Box
from rgbtfuse.tracking.dcf.block import Block, Point, Template
from rgbtfuse.tracking.dcf.features import Features, Palette
from rgbtfuse.tracking.dcf.fourier import from_channels, signed_indices
from rgbtfuse.tracking.dcf.gfsdcf import CHANNEL_WEIGHT, GfsDcf, gfsdcf_first_lesson, next_odd
from rgbtfuse.tracking.dcf.ladcf import ladcf_lesson
from rgbtfuse.tracking.dcf.response import add, from_grid, on_grid
from rgbtfuse.tracking.dcf.sampling import Sampler, round_half_up
from rgbtfuse.tracking.dcf.settings import DeepSettings
from rgbtfuse.tracking.dcf.solver import Lesson, fewer_than, in_turn, keeping_cells, keeping_channels, masking
from rgbtfuse.tracking.dcf.tracker import FilterTracker

_SIDES = (200, 250)
_MAGNITUDE = 1.0
"""The root mean square to which the first frame's features are scaled: weights differ widely in theirs."""


class _NetworkFeatures:
    """The network's maps without their outermost cells, at a gain that the first patch sets."""

    def __init__(self, network: resnet.ResNet50Features) -> None:
        self._network, self._gain = network, 0.0

    def __call__(self, patch: np.ndarray) -> np.ndarray:
        return self.mean([_rgb(patch)])

    def mean(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Return the mean of the maps of RGB images."""
        values = self._network(np.stack(images))[:, 1:-1, 1:-1]
        self._gain = self._gain or _MAGNITUDE / max(float(np.sqrt(np.mean(values[0] ** 2))), 1e-6)
        return from_channels(values.mean(axis=0) * self._gain)


def _rgb(patch: np.ndarray) -> np.ndarray:
    return np.broadcast_to(patch[::-1].transpose(1, 2, 0), (*patch.shape[1:], 3)).astype(
        np.float32, order="C"
    )


def _versions(image: np.ndarray) -> list[np.ndarray]:
    """Return GFS-DCF's fifteen training versions of a patch: plain, blurred, mirrored and turned."""
    side = len(image)
    soft, softer = (
        cv2.GaussianBlur(image, (4 * sigma + 1,) * 2, sigma, borderType=cv2.BORDER_REPLICATE)
        for sigma in (1, 2)
    )
    turns = (cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, angle, 1) for angle in range(-40, 41, 8) if angle)
    turned = (cv2.warpAffine(image, turn, (side, side), borderValue=resnet.MEAN) for turn in turns)
    return [image, soft, softer, image[:, ::-1], softer[:, ::-1], *turned]


@dataclass(kw_only=True)
class _NetworkBlock(Block):
    features: _NetworkFeatures
    augments: bool
    every_scale: bool

    def search(self, sampler: Sampler, centre: Point, zooms: Sequence[float]) -> list[np.ndarray]:
        if self.every_scale:
            return super().search(sampler, centre, zooms)
        return super().search(sampler, centre, [zooms[len(zooms) // 2]]) * len(zooms)

    def training_maps(self, patch: np.ndarray) -> np.ndarray:
        return self.features.mean(_versions(_rgb(patch))) if self.augments else self.features(patch)


def _network_grid(template: Template) -> tuple[int, int]:
    """Return the odd number of cells that are kept, and the smallest patch side that gives them."""
    cells = next_odd(-(-round_half_up(template.side) // resnet.STRIDE))
    return cells - 2, resnet.STRIDE * (cells - 1) + 1


def _distances(n: int) -> np.ndarray:
    """Return how far each displacement on a grid is from none, from 0 to 1."""
    squares = signed_indices(n) ** 2
    return 1 - np.exp(-np.add.outer(squares, squares) / n)


class _DeepTracker(FilterTracker):
    """Blends the hand-crafted blocks' response with that of the last block, the network's."""

    settings_model = DeepSettings

    shares: np.ndarray
    """The weights to try for the hand-crafted response."""

    def __init__(self, settings: Any = None) -> None:
        super().__init__(settings)
        self.network = resnet.ResNet50Features(self.settings.weights)

    @classmethod
    def missing(cls) -> str | None:
        return resnet.missing()

    @abstractmethod
    def grids(self, shallow: np.ndarray, deep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Put the hand-crafted blocks' summed response, and the network's, on the finest grid."""

    @abstractmethod
    def margins(self, grid: np.ndarray) -> np.ndarray:
        """Return how far each displacement falls short of the peak, for its distance."""

    def combine(self, responses: list[list[np.ndarray]]) -> list[np.ndarray]:
        pairs = [self.grids(add(shallow), deep) for *shallow, deep in zip(*responses, strict=True)]
        shallow, deep = pairs[len(pairs) // 2]

        def cost(share: float) -> float:
            with np.errstate(divide="ignore", invalid="ignore"):
                margins = self.margins(share * shallow + (1 - share) * deep)
            return 0.1 * (share**2 + (1 - share) ** 2) - np.fmin.reduce(margins, axis=None)

        share = min(self.shares.tolist(), key=cost)
        return [from_grid(share * shallow + (1 - share) * deep) for shallow, deep in pairs]


class LadcfDeep(_DeepTracker):
    """LADCF as entered in VOT2018, with ResNet-50 features. Its solver is a reconstruction."""

    search = 4.5
    template_sides = _SIDES
    shares = np.arange(1, 200) / 200

    def make_blocks(self, box: Box, template: Template, colours: Palette | None) -> list[Block]:
        least = 16 * (1 + 2 * round_half_up(template.side / 32))
        side = max(range(least, least + 16), key=lambda side: sum(side // cell % 2 for cell in (4, 6, 16)))

        def shared(n: int, sharpness: float) -> dict[str, Any]:
            sigma, first = (
                template.sigma(sharpness, n, side),
                Lesson(0.0, masking(template.mask(1.0, n, side))),
            )
            return {"n": n, "scale": template.scale, "sigma": sigma, "first": first, "follows_model": False}

        palette = colours or Palette.of(np.linspace(-0.5, 0.5, 256)[:, None])
        blocks = []
        for features in (Features(4, palette=palette), Features(6, gradients=True)):
            n = side // features.cell
            later = ladcf_lesson(15.0, 0.05, n, features.channels)
            blocks.append(Block(features=features, side=side, later=later, rate=0.95, **shared(n, 1 / 16)))
        n, network_side = _network_grid(template)
        network = _NetworkBlock(
            features=_NetworkFeatures(self.network),
            augments=False,
            every_scale=False,  # a third of the passes, and the hand-crafted blocks find the size as well
            side=network_side,
            later=ladcf_lesson(13.0, 0.15, n, resnet.CHANNELS),
            rate=0.15,
            **shared(n, 1 / 3),
        )
        return [*blocks, network]

    def grids(self, shallow: np.ndarray, deep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return on_grid(shallow, self.blocks[0].n), on_grid(deep, self.blocks[0].n)

    def margins(self, grid: np.ndarray) -> np.ndarray:
        return (grid.max() - grid) / _distances(len(grid))


class GfsDcfDeep(_DeepTracker, GfsDcf):
    """GFS-DCF as published, with ResNet-50 features."""

    shares = np.arange(30, 91) / 100
    block_type = Block

    def make_blocks(self, box: Box, template: Template, colours: Palette | None) -> list[Block]:
        wide = Template.around(box, 4.2, *_SIDES)
        n, side = _network_grid(wide)
        support, elements = resnet.STRIDE * n, n * n * resnet.CHANNELS
        select = in_turn(
            keeping_channels(fewer_than(0.075 * resnet.CHANNELS), CHANNEL_WEIGHT / (10 * elements)),
            keeping_cells(fewer_than(0.9 * n * n + 0.5), 1 / elements),
        )
        network = _NetworkBlock(
            features=_NetworkFeatures(self.network),
            augments=True,
            every_scale=True,
            n=n,
            side=side,
            scale=wide.scale,
            sigma=wide.sigma(1 / 4, n, support),
            first=gfsdcf_first_lesson(wide, n, support),
            later=Lesson(12.0, select),
            rate=0.05,
            follows_model=True,
        )
        return [*super().make_blocks(box, template, colours), network]

    def grids(self, shallow: np.ndarray, deep: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        finest, *_, network = self.blocks
        period = next_odd(round_half_up(finest.n * resnet.STRIDE * network.n / finest.side))
        return on_grid(shallow, finest.n) / (len(self.blocks) - 1), on_grid(deep, finest.n, period)

    def margins(self, grid: np.ndarray) -> np.ndarray:
        peak = np.unravel_index(grid.argmax(), grid.shape)
        return (grid[peak] - grid) / (grid[peak] * np.roll(_distances(len(grid)), peak, axis=(0, 1)))
