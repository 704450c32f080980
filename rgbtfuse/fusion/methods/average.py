"""The mean of the sources: the yardstick that every method should beat."""

from collections.abc import Sequence

import numpy as np

from rgbtfuse.fusion.methods import Method, Reach


class Average(Method):
    """Averages the sources pixel by pixel."""

    reach = Reach(margin=0, grid=1, in_bands=True)

    def __call__(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        return sum(planes[1:], planes[0]) / np.float32(len(planes))


METHOD = Average
