"""Rerunning the tables of the two papers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rgbtfuse.core.progress import Progress, no_progress
from rgbtfuse.fusion.stills import Fusion, fuse
from rgbtfuse.metrics.scores import measure
from rgbtfuse.workflows.image_sets import ImageSet, find_sets, map_sets
from rgbtfuse.workflows.metrics import Scores, mean_scores

# Li, Wu and Kittler (2020), Table I, by level.
_TABLE_KEYS = ("en", "mi", "sd_paper", "qabf", "fmi_p", "fmi_w", "ssim", "ms_ssim", "vif_paper", "epi")
_TABLE = {
    1: (6.21986, 12.43972, 49.65098, 0.44448, 0.91494, 0.42438, 0.77501, 0.89564, 0.34773, 0.76350),
    2: (6.44870, 12.89740, 57.69733, 0.54275, 0.91449, 0.44169, 0.74783, 0.94824, 0.71472, 0.71142),
    3: (6.74064, 13.48128, 69.91578, 0.49264, 0.90599, 0.44793, 0.67248, 0.92781, 1.39009, 0.66903),
    4: (6.97774, 13.95548, 83.77407, 0.33574, 0.89546, 0.44480, 0.57736, 0.85222, 2.27705, 0.63077),
}
TABLE_PAIRS = 21
# In per cent. The paper's MI column is twice its entropy column, so there is nothing to meet.
BOUNDS = {key: 2.0 if key.startswith(("fmi", "vif")) else 0.5 for key in _TABLE_KEYS if key != "mi"}

# The IDLE paper's own rows in its Tables 1 to 3.
_IDLE_KEYS = ("ag", "ei", "qabf", "mi", "vif")
IDLE_TABLES = {
    "Table 1 (CT-MRI)": dict(zip(_IDLE_KEYS, (6.1330, 65.6209, 0.8428, 3.0158, 0.4097), strict=True)),
    "Table 2 (MRI-PET)": dict(zip(_IDLE_KEYS, (4.7137, 48.0413, 0.3199, 1.8744, 0.3161), strict=True)),
    "Table 3 (MRI-SPECT)": dict(zip(_IDLE_KEYS, (4.7295, 52.0081, 0.7317, 1.7192, 0.3265), strict=True)),
}


@dataclass(frozen=True)
class LevelRow:
    """One MDLatLRR row of Table I: our means and the paper's."""

    level: int
    ours: Scores
    paper: Scores

    @property
    def differences(self) -> Scores:
        """How far each of our means is above the paper's, in per cent, MI aside."""
        return {key: 100 * (self.ours[key] / self.paper[key] - 1) for key in BOUNDS}

    @property
    def misses(self) -> list[str]:
        """The metrics that differ by more than their bound."""
        return [key for key, difference in self.differences.items() if abs(difference) > BOUNDS[key]]


def score_variants(
    sets: Sequence[ImageSet], variants: Sequence[dict[str, Any]], keys: Sequence[str], progress: Progress
) -> list[Scores]:
    """Fuse every set with each group of settings; return each group's mean scores."""
    for settings in variants:
        Fusion(settings)  # a bad setting is refused before any work, and blames no image

    def score(_: ImageSet, images: list[np.ndarray]) -> list[Scores]:
        return [measure(fuse(*images, **settings), *images, metrics=keys) for settings in variants]

    return [mean_scores(scores) for scores in zip(*map_sets(score, sets, progress), strict=True)]


def reproduce_table(
    sets: Sequence[ImageSet], *, projection: str = "l16", progress: Progress = no_progress
) -> list[LevelRow]:
    """Fuse `sets` at levels 1 to 4, as for Table I of the MDLatLRR paper."""
    variants = [{"levels": level, "projection": projection} for level in _TABLE]
    means = score_variants(sets, variants, _TABLE_KEYS, progress)
    return [
        LevelRow(level, ours, dict(zip(_TABLE_KEYS, paper, strict=True)))
        for (level, paper), ours in zip(_TABLE.items(), means, strict=True)
    ]


def reproduce_idle(sources: Sequence[str | Path], *, progress: Progress = no_progress) -> dict[str, Scores]:
    """Return the mean scores of IDLE, with each reading of its weights, and of the average."""
    variants = {
        "idle": {"method": "idle"},
        "idle, one weight for each image": {"method": "idle", "low_weights": "image"},
        "average": {"method": "average"},
    }
    means = score_variants(find_sets(sources), list(variants.values()), _IDLE_KEYS, progress)
    return dict(zip(variants, means, strict=True))
