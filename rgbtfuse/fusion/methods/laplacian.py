"""The Laplacian pyramid (Burt and Adelson, 1983): the classic multi-scale yardstick."""

from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import Field

from rgbtfuse.core.settings import Settings
from rgbtfuse.fusion.methods import Method, Reach


class LaplacianSettings(Settings):
    """The settings of the Laplacian pyramid."""

    pyramid_levels: int = Field(4, ge=1, le=10, description="Laplacian: levels of detail in the pyramid.")


class Laplacian(Method):
    """Keeps the strongest source's detail at each scale, and averages the coarsest level."""

    settings_model = LaplacianSettings

    def __init__(self, settings: LaplacianSettings, *, stream: bool) -> None:
        self.settings = settings
        self.reach = Reach(margin=4 << settings.pyramid_levels, grid=1 << settings.pyramid_levels)

    def __call__(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        return _fuse(planes, self.settings.pyramid_levels)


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
