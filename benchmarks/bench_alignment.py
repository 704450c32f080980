"""`align` beside the usual ways to register two images, on the same warped real pairs."""

import functools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

import rgbtfuse
from benchmarks.harness import DATA, Row, duration, median_seconds, run_command, speed_up
from benchmarks.warped_pairs import attempt, errors, trials
from rgbtfuse.media.images import read_image
from rgbtfuse.stream.alignment_edges import grey_plane, resizing, similarity


def sift(visible: np.ndarray, thermal: np.ndarray) -> np.ndarray | None:
    """OpenCV's SIFT, ratio test and RANSAC."""
    (places, features), (thermal_places, thermal_features) = (
        cv2.SIFT.create().detectAndCompute(cv2.convertScaleAbs(grey_plane(image), alpha=255), None)
        for image in (visible, thermal)
    )
    if min(len(places), len(thermal_places)) < 2:
        return None
    nearest = cv2.BFMatcher().knnMatch(thermal_features, features, k=2)
    good = [best for best, second in nearest if best.distance < 0.8 * second.distance]
    points = np.array([(thermal_places[match.queryIdx].pt, places[match.trainIdx].pt) for match in good])
    affine = (
        cv2.estimateAffinePartial2D(points[:, 0].copy(), points[:, 1].copy())[0] if len(good) > 2 else None
    )
    return None if affine is None else np.vstack([affine, [0, 0, 1]])


def mutual_information(visible: np.ndarray, thermal: np.ndarray) -> np.ndarray:
    """scikit-image's normalised mutual information, by SciPy's Powell search down a pyramid."""
    from scipy.optimize import minimize
    from skimage.metrics import normalized_mutual_information

    size, thermal_size = np.array(visible.shape[1::-1]), np.array(thermal.shape[1::-1])

    def matrix(guess: np.ndarray) -> np.ndarray:
        scale = 0.8 * size[0] / thermal_size[0] * np.exp(guess[0] / 10)
        return similarity(scale, guess[1] / 10, thermal_size / 2, size * (0.5 + guess[2:] / 10))

    def cost(guess: np.ndarray, factor: float, scene: np.ndarray, view: np.ndarray) -> float:
        placed = resizing(factor) @ matrix(guess) @ resizing(1 / factor)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        seen = cv2.warpAffine(scene, placed[:2], view.shape[::-1], flags=flags)
        return -normalized_mutual_information(seen, view, bins=32)

    guess = np.zeros(4)
    for factor in (0.125, 0.25, 0.5):
        planes = [
            cv2.resize(grey_plane(image), None, None, factor, factor, cv2.INTER_AREA)
            for image in (visible, thermal)
        ]
        guess = minimize(cost, guess, (factor, *planes), "Powell", bounds=[(-3, 3)] * 4, tol=1e-3).x
    return matrix(guess)


def _score(method: Callable[..., np.ndarray | None], cases: list) -> tuple[float, str]:
    method(*cases[0][1:3])
    start = time.perf_counter()
    found = [method(visible, thermal) for _, visible, thermal, _ in cases]
    seconds = (time.perf_counter() - start) / len(cases)
    missed = [
        errors(matrix, true, thermal.shape)[0]
        for matrix, (*_, thermal, true) in zip(found, cases, strict=True)
    ]
    return seconds, f"{sum(error <= 5 for error in missed)} of {len(cases)} right"


def run() -> Iterator[Row]:
    cases = list(trials("confirm", 1))
    ours, right = _score(attempt, cases)
    for name, peer in (("mutual information", mutual_information), ("SIFT", sift)):
        seconds, peer_right = _score(peer, cases)
        yield speed_up(f"align, a real pair ({right})", ours, f"{name} ({peer_right})", seconds)

    paths = [DATA / "wild" / "unregistered" / f"cloudy_scene_1_00006_{end}.jpg" for end in ("vis", "ir")]
    pair = [read_image(path) for path in paths]
    ours, peer = median_seconds(
        functools.partial(rgbtfuse.align, *pair), functools.partial(sift, *pair), rounds=2
    )
    yield speed_up("align, 3840 x 2160 and 640 x 512", ours, "SIFT", peer)
    (several,) = median_seconds(lambda: rgbtfuse.align([pair[0]] * 6, [pair[1]] * 6), rounds=2)
    yield Row("align, six such pairs", duration(several))
    with tempfile.TemporaryDirectory() as folder:
        arguments = "align", *paths, "-o", Path(folder) / "rig.yaml", "--overwrite"
        (command,) = median_seconds(lambda: run_command(*arguments), rounds=2)
    yield Row("rgbtfuse align, 3840 x 2160 and 640 x 512", duration(command))
