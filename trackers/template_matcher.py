"""An example plug-in. It knows nothing of rgbtfuse, nor whether its frames are visible, thermal or fused.

From the checkout::

    rgbtfuse track rgb.mp4 thermal.mp4 --box 40,30,24,48 --tracker trackers.template_matcher:TemplateMatcher

A package gives it a short name in its pyproject.toml::

    [project.entry-points."rgbtfuse.trackers"]
    template = "template_matcher:TemplateMatcher"
"""

import cv2
import numpy as np


class TemplateMatcher:
    """Looks near the last box for the pixels of the first one."""

    def init(self, image: np.ndarray, box: tuple[float, float, float, float]) -> None:
        """Start on `box`, ``(x, y, width, height)``, which lies inside the uint8 BGR `image`."""
        self.x, self.y, width, height = map(int, box)
        self.template = image[self.y : self.y + height, self.x : self.x + width]

    def update(self, image: np.ndarray) -> tuple[tuple[int, int, int, int], float]:
        """Return the box in the next frame, and a confidence."""
        height, width = self.template.shape[:2]
        left, top = max(self.x - width, 0), max(self.y - height, 0)
        surroundings = image[top : self.y + 2 * height, left : self.x + 2 * width]
        _, best, _, (x, y) = cv2.minMaxLoc(
            cv2.matchTemplate(surroundings, self.template, cv2.TM_CCOEFF_NORMED)
        )
        self.x, self.y = left + x, top + y
        return (self.x, self.y, width, height), best
