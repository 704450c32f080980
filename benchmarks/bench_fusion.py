"""MDLatLRR and its training, beside the plain NumPy versions that the tests keep."""

import itertools
import time
from collections.abc import Iterator

import cv2
import numpy as np

import rgbtfuse
from benchmarks.harness import DATA, Row, duration, median_seconds, run_command, speed_up
from rgbtfuse.fusion.colour import luminance
from rgbtfuse.fusion.latlrr.projection import load_projection, projection_path
from rgbtfuse.fusion.training import TrainingSettings, draw_patches, solve_latlrr
from tests.fusion.plain_mdlatlrr import plain_fuse, plain_latlrr_steps

BASELINE = "NumPy"


def pair(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    visible = cv2.imread(str(DATA / "colour/010004_vis.jpg"))
    thermal = cv2.imread(str(DATA / "colour/010004_ir.jpg"), cv2.IMREAD_GRAYSCALE)
    return cv2.resize(visible, (width, height)), cv2.resize(thermal, (width, height))


def burst(call, *frames, seconds=0.15):
    """Return a call that repeats as a stream would, and the number of repeats."""
    count = max(1, round(seconds / median_seconds(lambda: call(*frames), rounds=1)[0]))
    return lambda: [call(*frames).shape for _ in range(count)], count


def beside_baseline(name, frames, *, levels=2, stride=4, targets=(None, None), rounds=3) -> Iterator[Row]:
    projection = load_projection(projection_path("l16")).astype(np.float64)
    planes = [luminance(frame) for frame in frames]
    precisions = ("exact", "fast")
    fusers = [rgbtfuse.Fuser(precision=precision, levels=levels, stride=stride) for precision in precisions]
    calls, counts = zip(*(burst(fuser, *frames) for fuser in fusers), strict=True)
    *times, baseline = median_seconds(
        *calls, lambda: plain_fuse(planes, projection, levels, stride), rounds=rounds, warm_up=False
    )
    for precision, seconds, count, target in zip(precisions, times, counts, targets, strict=True):
        yield speed_up(f"`{precision}`, {name}", seconds / count, BASELINE, baseline, target)


def per_pixel(name, call, *frames) -> Row:
    repeat, count = burst(call, *frames)
    seconds = median_seconds(repeat, rounds=3, warm_up=False)[0] / count
    return Row(name, duration(seconds), ratio=f"{seconds / frames[0][..., 0].size * 1e9:.1f} ns a pixel")


def training() -> Row:
    planes = [cv2.imread(str(path), 0) / 255 for path in sorted((DATA / "training").iterdir())]
    x, steps = draw_patches(planes, TrainingSettings()), []
    start = time.perf_counter()
    solve_latlrr(x, 0.4, lambda step, _: steps.append(step))
    ours = time.perf_counter() - start
    # The full iteration is timed in mid-run, where its SVDs are not of a zero matrix.
    plain = itertools.islice(plain_latlrr_steps(x, 0.4, penalty=1.0), 1, None)
    (step,) = median_seconds(lambda: next(plain), rounds=3)
    name = f"training `l16`, a step (all {len(steps)}: {duration(ours)})"
    return speed_up(name, ours / len(steps), "full Z", step, 20)


def run() -> Iterator[Row]:
    yield from beside_baseline("640 x 480", pair(640, 480), targets=(25, 500), rounds=5)
    yield from beside_baseline("640 x 480, 4 levels", pair(640, 480), levels=4)
    yield from beside_baseline("160 x 120", pair(160, 120))
    yield from beside_baseline("321 x 243, stride 1", pair(321, 243), stride=1, rounds=1)
    yield from beside_baseline("1920 x 1080", pair(1920, 1080), rounds=1)
    for precision, size in itertools.product(("exact", "fast"), ((640, 480), (1920, 1080), (3840, 2160))):
        yield per_pixel(
            f"`{precision}`, {size[0]} x {size[1]}", rgbtfuse.Fuser(precision=precision), *pair(*size)
        )
    visible, thermal = pair(641, 479)
    raw = thermal.astype(np.uint16) * 9 + 7000
    yield per_pixel("`fast`, 641 x 479, raw 16-bit thermal", rgbtfuse.Fuser(), visible, raw)
    yield per_pixel("`fuse` (stride 1), 641 x 479", rgbtfuse.fuse, visible, thermal)
    yield per_pixel("`fuse`, three sources", rgbtfuse.fuse, visible, thermal, visible[::-1])
    yield per_pixel("`decompose`, three channels", lambda image: rgbtfuse.decompose(image).base, visible)
    yield training()
    yield Row("`rgbtfuse --help`", duration(*median_seconds(lambda: run_command("--help"))), target="0.3 s")
