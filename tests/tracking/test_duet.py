"""Duet on drawn scenes, each of which needs one of its parts."""

import cv2
import numpy as np
import pytest

import rgbtfuse
from rgbtfuse.evaluation.regions import overlaps

SIZE = 320, 240


def texture(seed, size, low, high, grain):
    cells = np.random.default_rng(seed).integers(low, high, (size[1] // grain, size[0] // grain, 3), np.uint8)
    return cv2.resize(cells, size)


def scene(count, *, stretch=(1, 1), pace=(2, 0.5)):
    """Return frames as ``(count, camera, rows, columns, 3)``, and the boxes of a target that crosses them."""
    frames = np.array([[texture(camera, SIZE, 20, 130, 6) for camera in range(2)]] * count)
    looks, boxes = [texture(2 + camera, (96, 128), 100, 256, 20) for camera in range(2)], []
    for index, pair in enumerate(frames):
        width, height = np.round(np.multiply((24, 32), np.power(stretch, index))).astype(int)
        x, y = np.round(np.add((70, 100), np.multiply(pace, index)) - (width / 2, height / 2)).astype(int)
        pair[:, y : y + height, x : x + width] = [cv2.resize(look, (width, height)) for look in looks]
        boxes.append((x, y, width, height))
    return frames, np.array(boxes, float)


def run(frames, truth):
    """Return the results from the second frame on, and their overlaps."""
    tracker = rgbtfuse.create_tracker("duet")
    tracker.init(frames[0, 0], frames[0, 1, ..., 1], truth[0])
    results = [tracker.update(visible, thermal[..., 1]) for visible, thermal in frames[1:]]
    return results, overlaps(np.array([result.box for result in results]), truth[1:])


def noise(like):
    return np.random.default_rng(9).normal(8, 2, like.shape[:-1]).astype(np.uint8)[..., None]


def test_a_plain_target_is_held_with_confidence():
    results, overlap = run(*scene(30))
    assert overlap.min() > 0.8
    assert min(result.confidence for result in results) > 0.7
    assert not any(result.lost for result in results)


@pytest.mark.parametrize("camera", [0, 1])
@pytest.mark.parametrize("start", [0, 10])
@pytest.mark.parametrize("fault", ["dark", "frozen"])
def test_a_broken_camera_drops_out(camera, start, fault):
    frames, truth = scene(40)
    broken = frames[start:, camera]
    broken[:] = noise(broken) if fault == "dark" else broken[0].copy()
    results, overlap = run(frames, truth)
    assert overlap.min() > 0.7
    assert not any(result.lost for result in results)


def test_a_camera_that_starts_blind_takes_over():
    frames, truth = scene(50)
    frames[:15, 0], frames[30:, 1] = noise(frames[:15, 0]), noise(frames[30:, 1])
    assert run(frames, truth)[1].min() > 0.6


def test_a_jolt_of_four_target_widths_is_followed():
    frames, truth = scene(20)
    frames[10:], truth[10:, :2] = np.roll(frames[10:], (40, 96), (2, 3)), truth[10:, :2] + (96, 40)
    assert run(frames, truth)[1].min() > 0.7


def test_a_hidden_target_is_lost_and_found_again():
    frames, truth = scene(70)
    frames[:, :, :, 115:175] = texture(7, (60, SIZE[1]), 20, 130, 6)
    results, overlap = run(frames, truth)
    hidden = (truth[1:, 0] >= 115) & (truth[1:, 0] + truth[1:, 2] <= 175)
    assert all(results[index].lost for index in np.flatnonzero(hidden))
    assert overlap.min() > 0
    assert overlap[-5:].min() > 0.7
    assert not results[-1].lost


def test_width_and_height_change_separately():
    frames, truth = scene(50, stretch=(1.008, 1))
    _, _, width, height = run(frames, truth)[0][-1].box
    assert width / height > 1.2 * truth[0, 2] / truth[0, 3]


def test_a_look_alike_that_passes_close_is_not_followed():
    frames, truth = scene(50)
    twin = frames[0, :, 84:116, 58:82].copy()
    for index, pair in enumerate(frames):
        pair[:, 110:142, 160 - 2 * index : 184 - 2 * index] = twin
    assert run(frames, truth)[1][-10:].min() > 0.6


def test_cameras_that_drift_apart_both_keep_the_target():
    frames, truth = scene(60)
    for index, pair in enumerate(frames):
        pair[0] = np.roll(pair[0], index // 6, 1)
    results, overlap = run(frames, truth)
    assert overlap.min() > 0.5
    assert results[-1].confidence > 0.8


def test_a_target_that_reappears_far_away_is_found():
    frames, truth = scene(50, pace=(0.5, 0))
    moved, later = scene(50, pace=(2.2, 0))
    frames[40:], truth[40:] = moved[40:], later[40:]
    frames[15:40] = [texture(camera, SIZE, 20, 130, 6) for camera in range(2)]
    assert run(frames, truth)[1][-3:].min() > 0.6
