"""The metrics, together and one by one, beside the quickest library route to each."""

import os
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from pyrtools.pyramids import SteerablePyramidSpace
from skimage.filters import sobel
from skimage.measure import shannon_entropy
from skimage.metrics import normalized_mutual_information, structural_similarity

from benchmarks.harness import DATA, Row, duration, median_seconds, run_command, speed_up
from rgbtfuse import fuse, measure
from rgbtfuse.core.parallel import thread_count
from rgbtfuse.workflows.metrics import measure_files

Peer = tuple[str, Callable[[], object]]


def _peers(fused: np.ndarray, *sources: np.ndarray) -> dict[str, Peer]:
    def each(score: Callable[[np.ndarray, np.ndarray], object]) -> Callable[[], object]:
        return lambda: [score(fused, source) for source in sources]

    peers = {
        "en": ("scikit-image shannon_entropy", lambda: shannon_entropy(fused)),
        "mi": ("scikit-image normalized_mutual_information", each(normalized_mutual_information)),
        "sd": ("numpy.std", fused.std),
        "ssim": ("scikit-image structural_similarity", each(structural_similarity)),
        "ei": ("scikit-image sobel", lambda: sobel(fused).mean()),
        "vif": (
            "pyrtools, the pyramids alone,",
            lambda: [SteerablePyramidSpace(image, 4, 5) for image in (fused, *sources)],
        ),
    }
    if hasattr(cv2, "quality"):
        peers["ssim"] = ("OpenCV QualitySSIM", each(cv2.quality.QualitySSIM_compute))
    return peers


def _folders(images: list[np.ndarray]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        fused, *sources = folders = [Path(scratch, name) for name in ("fused", "vis", "ir")]
        for folder, image in zip(folders, images, strict=True):
            folder.mkdir()
            for number in range(12):
                cv2.imwrite(str(folder / f"{number}.png"), image)

        def on_one_core() -> None:
            with mock.patch.dict(os.environ, RGBTFUSE_THREADS="1"):
                measure_files(fused, sources)

        ours, alone = median_seconds(
            lambda: measure_files(fused, sources), on_one_core, rounds=2, warm_up=False
        )
        yield speed_up(f"A folder of 12, {thread_count()} cores", ours, "one core", alone)
        files = [folder / "0.png" for folder in folders]
        commands = {
            "`rgbtfuse metrics`, one triple": ("metrics", *files),
            "`rgbtfuse compare`, one pair, four methods": (
                "compare",
                *files[1:],
                "-o",
                Path(scratch, "c.html"),
            ),
        }
        for case, arguments in commands.items():
            (seconds,) = median_seconds(lambda given=arguments: run_command(*given), rounds=1, warm_up=False)
            yield Row(case, duration(seconds))


def run() -> Iterator[Row]:
    sources = [
        cv2.imread(str(DATA / f"colour/00633D_{kind}.png"), cv2.IMREAD_GRAYSCALE) for kind in ("vis", "ir")
    ]
    images = [fuse(*sources), *sources]
    whole, ssim = median_seconds(lambda: measure(*images), lambda: structural_similarity(*images[:2]))
    yield Row(
        "All metrics, 640 x 480",
        duration(whole),
        f"one scikit-image SSIM {duration(ssim)}",
        f"{whole / ssim:.1f} calls",
        "at most 60",
    )
    for key, (name, peer) in _peers(*images).items():
        ours, theirs = median_seconds(lambda key=key: measure(*images, metrics=[key]), peer, rounds=3)
        yield speed_up(key, ours, name, theirs, 2)
    for key in ("qabf", "fmi_p", "fmi_w", "fmi_dct", "scd", "ms_ssim", "epi", "ag"):
        yield Row(key, duration(median_seconds(lambda key=key: measure(*images, metrics=[key]), rounds=3)[0]))

    large = [cv2.repeat(image, 5, 6)[:2160] for image in images]
    (seconds,) = median_seconds(lambda: measure(*large), rounds=1, warm_up=False)
    yield Row("All metrics, 3840 x 2160", duration(seconds), "", f"{seconds / whole:.0f}x the time", "27x")
    tracemalloc.start()
    measure(*large)
    yield Row(
        "Peak memory for those", f"{tracemalloc.get_traced_memory()[1] / large[0].size:.0f} bytes a pixel"
    )
    tracemalloc.stop()
    yield from _folders(images)
