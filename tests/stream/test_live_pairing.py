"""Time is given, never read, so these do not depend on the machine's speed."""

import heapq
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbtfuse.media.frames import open_frames
from rgbtfuse.media.video import VideoWriter
from rgbtfuse.stream.live_pairing import MAX_QUEUED, LivePairingSettings, Pairer, SourceClock, Stamped
from rgbtfuse.stream.live_shutter import LONGEST_SHUTTER


def camera(rate, count, start=0.0):
    times = (start + index / rate for index in range(count))
    return [Stamped(np.full((2, 2), index, np.uint16), time, time) for index, time in enumerate(times)]


def play(visible, thermal, cost=0.0, **settings):
    """Return the pairer and each ``(time, match)`` of a consumer that takes `cost` seconds a pair."""
    pairer, outputs, free_at = Pairer(LivePairingSettings(**settings)), [], 0.0
    events = heapq.merge(
        ((frame, pairer.add_thermal) for frame in thermal),
        ((frame, pairer.add_visible) for frame in visible),
        key=lambda event: event[0].arrived,
    )
    now = 0.0
    for frame, add in [*events, (Stamped(None, math.inf, math.inf), lambda frame: None)]:
        while (moment := max(pairer.due(), free_at, now)) < frame.arrived:
            outputs.append((moment, pairer.take(moment)))
            free_at = moment + cost
        add(frame)
        now = frame.arrived
    return pairer, outputs


def test_30_and_9_hz_give_every_visible_frame_at_once():
    pairer, outputs = play(camera(30, 900), camera(9, 271))
    assert (len(outputs), pairer.dropped) == (900, 0)
    assert not any(match.stale for _, match in outputs)
    assert max(abs(match.skew) for _, match in outputs) < 1 / 9
    assert max(time - match.visible.arrived for time, match in outputs) <= 0.02 + 1e-9


def test_30_and_29_87_hz_do_not_drift_over_20000_frames():
    pairer, outputs = play(camera(30, 20_000), camera(29.87, 19_920))
    assert (len(outputs), pairer.dropped) == (20_000, 0)
    nearest = np.arange(20_000) / 30 * 29.87
    assert np.abs([match.thermal.image[0, 0] for _, match in outputs] - nearest).max() <= 0.5 + 1e-6


@given(st.floats(-1.5, 1.5), st.sampled_from([25, 30, 60]))
def test_an_offset_brings_together_what_was_taken_together(offset, rate):
    _, outputs = play(camera(30, 60, start=4), camera(rate, 8 * rate, start=2 - offset), offset=offset)
    assert len(outputs) == 60
    for _, match in outputs:
        assert abs(2 + match.thermal.image[0, 0] / rate - match.visible.taken) <= 0.5 / rate + 1e-6


@pytest.mark.parametrize(("rate", "settings"), [(60, {}), (30, {"offset": -0.3}), (30, {"max_wait": 0.2})])
def test_waiting_for_a_slow_thermal_camera_costs_no_visible_frames(rate, settings):
    assert len(play(camera(rate, 300), camera(9, 100), **settings)[1]) == 300


def test_a_slow_consumer_drops_frames_and_never_falls_behind():
    pairer, outputs = play(camera(30, 3000), camera(30, 3000, start=0.004), cost=0.25)
    assert len(outputs) + pairer.dropped == 3000
    assert len(outputs) == pytest.approx(400, abs=2)
    assert max(time - match.visible.arrived for time, match in outputs[:-1]) < 1 / 30 + 0.02


def test_queues_are_bounded_when_nobody_reads():
    pairer = Pairer(LivePairingSettings())
    for frame in camera(30, 1000):
        pairer.add_visible(frame)
    assert (pairer.waiting, pairer.dropped) == (MAX_QUEUED, 1000 - MAX_QUEUED)


@pytest.mark.parametrize("freeze", ["missing", "repeated"])
def test_the_output_carries_on_through_a_shutter_freeze(freeze):
    thermal = camera(9, 90)
    frozen = [frame._replace(image=thermal[26].image) for frame in thermal[27:54]]
    thermal[27:54] = frozen if freeze == "repeated" else []
    _, outputs = play(camera(30, 295), thermal)
    stale = [match.visible.taken for _, match in outputs if match.stale]
    assert len(outputs) == 295
    assert (stale[0], stale[-1], len(stale)) == pytest.approx((3.2, 5.95, 84), abs=0.05)


def test_the_tolerance_decides_what_is_stale():
    _, outputs = play(camera(30, 90), camera(9, 28), tolerance=0.03)
    assert {(abs(match.skew) > 0.03, match.stale) for _, match in outputs} == {(True, True), (False, False)}


def moving_square(rate, positions):
    """Return 8-bit frames with sensor noise and a square at each position."""
    images = np.random.default_rng(0).integers(0, 8, (len(positions), 60, 80, 3), np.uint8)
    for image, position in zip(images, positions, strict=True):
        image[20:30, position % 70 :][:, :10] = 200
    return [
        frame._replace(image=image) for frame, image in zip(camera(rate, len(images)), images, strict=True)
    ]


@pytest.mark.parametrize("scene_moves", [True, False])
def test_an_8_bit_repeat_is_a_freeze_only_briefly_and_if_the_scene_moves(scene_moves):
    visible, thermal = moving_square(30, np.arange(240) * scene_moves), moving_square(30, [0] * 240)
    # From one second on, as a codec sends a still scene: only each key frame differs from the one before.
    thermal[30:] = [
        thermal[index]._replace(image=thermal[index // 30 * 30].image) for index in range(30, 240)
    ]
    stale = [match.visible.taken for _, match in play(visible, thermal)[1] if match.stale]
    assert bool(stale) == scene_moves
    assert all(1 < time <= 1 + LONGEST_SHUTTER for time in stale)


def test_a_freeze_is_seen_through_h264(shared, tmp_path):
    visible, thermal = (
        [image[::2, ::2].copy() for _, image in open_frames(shared / f"data/videos/{channel}/0111_1716.mp4")][
            :90
        ]
        for channel in ("visible", "infrared")
    )
    with VideoWriter(tmp_path / "frozen.mp4", 30, overwrite=False) as writer:
        for image in thermal[:30] + [thermal[29]] * 45 + thermal[75:]:
            writer.write(image)
    _, outputs = play(
        [Stamped(image, index / 30, index / 30) for index, image in enumerate(visible)],
        [Stamped(image, time, time) for time, image in open_frames(tmp_path / "frozen.mp4")],
    )
    stale = {index for index, (_, match) in enumerate(outputs) if match.stale}
    assert set(range(38, 72)) <= stale <= set(range(30, 75))


def test_a_test_card_is_not_frozen():
    thermal = [frame._replace(image=np.ones((2, 2), np.uint16)) for frame in camera(30, 90)]
    assert not any(match.stale for _, match in play(camera(30, 90), thermal)[1])


@pytest.mark.parametrize("name", ["0117_1605", "1230_1202"])
def test_real_footage_is_paired_frame_for_frame(shared, name):
    visible, thermal = (
        [Stamped(image[::4, ::4].copy(), time, time) for time, image in open_frames(folder / f"{name}.mp4")]
        for folder in (shared / "data/videos/visible", shared / "data/videos/infrared")
    )
    _, outputs = play(visible, thermal)
    assert [match.stale for _, match in outputs] == [False] * len(visible)


@pytest.mark.parametrize("speed", [0.999, 1, 1.001])
def test_a_source_clock_loses_its_jitter_and_does_not_drift(speed):
    clock, times = SourceClock(), np.arange(20_000) / 30
    arrivals = np.maximum.accumulate(times + np.random.default_rng(0).exponential(0.015, len(times)))
    taken = [clock.taken(777 + speed * time, arrival) for time, arrival in zip(times, arrivals, strict=True)]
    assert np.abs(taken - times)[150:].max() < 0.006


def test_a_source_clock_that_is_set_back_or_absent_gives_the_arrival():
    clock = SourceClock()
    assert [clock.taken(*times) for times in [(100, 1), (101, 2.5), (0, 3), (None, 4)]] == [1, 2, 3, 4]
