"""The Laplacian pyramid (Burt and Adelson, 1983): the classic multi-scale yardstick."""

from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import Field

from rgbtfuse.core.parallel import map_threads
from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.methods import Method, Reach


class LaplacianSettings(Settings):
    """The settings of the Laplacian pyramid."""

    pyramid_levels: int = Field(4, ge=1, le=10, description="Laplacian: levels of detail in the pyramid.")


class Laplacian(Method):
    """Keeps the strongest source's detail at each scale, and averages the coarsest level."""

    settings_model = LaplacianSettings
    reach: Reach

    def __init__(self, settings: LaplacianSettings, *, stream: bool) -> None:
        self.settings = settings
        self.reach = Reach(margin=4 << settings.pyramid_levels, grid=1 << settings.pyramid_levels)

    def __call__(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        fused = np.empty_like(planes[0])
        margin = self.reach.margin
        rows = 8 * margin

        def fuse_band(top: int) -> None:  # bands stay in the cache, and share out among cores
            start = max(top - margin, 0)
            band = _fuse(
                [plane[start : top + rows + margin] for plane in planes], self.settings.pyramid_levels
            )
            fused[top : top + rows] = band[top - start :][:rows]

        map_threads(fuse_band, range(0, len(fused), rows))
        return fused


def _fuse(planes: Sequence[np.ndarray], levels: int) -> np.ndarray:
    if levels == 0:
        return sum(planes[1:], planes[0]) / np.float32(len(planes))
    size = planes[0].shape[::-1]
    coarse = [cv2.pyrDown(plane) for plane in planes]
    strongest, *others = (
        plane - cv2.pyrUp(low, dstsize=size) for plane, low in zip(planes, coarse, strict=True)
    )
    for detail in others:
        cv2.copyTo(detail, (np.abs(detail) > np.abs(strongest)).view(np.uint8), strongest)
    strongest += cv2.pyrUp(_fuse(coarse, levels - 1), dstsize=size)
    return strongest


METHOD = Laplacian
