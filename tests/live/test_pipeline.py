import itertools
import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import rgbtfuse
from rgbtfuse import InputError
from rgbtfuse.core.settings import read_yaml
from rgbtfuse.stream.live_pairs import LiveSettings
from rgbtfuse.workflows.drawing import FOUND, LOST
from rgbtfuse.workflows.live import LivePipeline
from rgbtfuse.workflows.live_outputs import Worker
from rgbtfuse.workflows.live_stats import Tally
from tests.live.rigs import BOX, FRAMES, PATIENCE, cameras, decoded, running, scene, until

ROOT = Path(__file__).parents[2]


def test_the_command_fuses_tracks_and_records(cli, clips, tmp_path):
    video, boxes = tmp_path / "out.mp4", tmp_path / "boxes.jsonl"
    done = cli("live", *clips, "--box", "40,48,24,24", "-o", video, "--boxes", boxes, "--json")
    summary = json.loads(done.stdout)
    records = [json.loads(line) for line in boxes.read_text().splitlines()]
    assert summary["frames"] + summary["dropped"] == FRAMES
    assert summary["frames"] == len(records) == len(decoded(video)) + summary["unrecorded"]
    assert summary["reconnects"] == summary["stale_frames"] == 0
    assert 0 < summary["latency_ms_p50"] <= summary["latency_ms_p99"]
    assert (records[0]["time"], records[0]["box"], records[0]["precision"]) == (0, list(BOX), "fast")
    assert records[-1]["box"] == pytest.approx([49, 48, 24, 24], abs=4)
    assert decoded(video)[-1][0] == pytest.approx((FRAMES - 1) / 30, abs=0.002)


def test_the_duration_ends_a_run(cli, long_folders):
    summary = json.loads(cli("live", *long_folders, "--duration", 0.5, "--json").stdout)
    assert summary["frames"] <= 15


def test_live_frames_are_those_of_a_fuser_with_the_same_rig():
    rig = rgbtfuse.Rig([[1.5, 0, 20], [0, 1.5, 10], [0, 0, 1]])
    visible, thermal = scene(0)
    raw = thermal[::2, ::2] * np.uint16(8) + 29_000
    with LivePipeline([visible], [raw], tracker=None, rig=rig, levels=3, tolerance=PATIENCE) as pipeline:
        (frame,) = pipeline
    assert np.array_equal(frame.fused, rgbtfuse.Fuser(rig=rig, levels=3)(visible, raw))


def test_a_frozen_thermal_camera_leaves_the_visible_picture_marked_stale():
    thawed = threading.Event()

    def freezing(frames):
        yield next(frames)
        thawed.wait()
        yield from frames

    visible, thermal = cameras()
    with LivePipeline(visible, freezing(thermal), box=BOX, duration=PATIENCE) as pipeline:
        frame = next(frame for frame in pipeline if frame.pair.stale)
        thawed.set()
        assert np.array_equal(frame.fused, frame.pair.visible)
        assert frame.result.box == pytest.approx(BOX, abs=4)
        assert frame.picture()[:16, -60:, 2].max() > 200
        assert any(not frame.pair.stale for frame in pipeline)


def test_a_lost_target_is_shown_as_lost(tmp_path):
    boxes = tmp_path / "boxes.jsonl"
    with LivePipeline(*cameras(), box=BOX, tracker="tests.live.rigs:Loser", boxes=boxes) as pipeline:
        found, lost = itertools.islice(pipeline, 2)
    assert (tuple(found.picture()[60, 40]), tuple(lost.picture()[60, 40])) == (FOUND, LOST)
    assert [json.loads(line)["lost"] for line in boxes.read_text().splitlines()] == [False, True]
    assert pipeline.summary()["lost_frames"] == 1


def test_targets_and_levels_change_in_mid_run():
    with running(LivePipeline(*cameras())) as pipeline:
        assert pipeline.latest.result is None
        pipeline.track(BOX)
        assert until(lambda: pipeline.latest.result).box == pytest.approx(BOX, abs=3)
        pipeline.track(None)
        pipeline.set_levels(3)
        index = pipeline.latest.pair.index
        until(lambda: pipeline.latest.pair.index > index + 1 and not pipeline.latest.pair.stale)
        frame = until(lambda: (frame := pipeline.latest) and not frame.pair.stale and frame)
        assert frame.result is None
        assert np.array_equal(frame.fused, rgbtfuse.Fuser(levels=3)(*frame.pair[:2]))
        with pytest.raises(InputError, match="levels"):
            pipeline.set_levels(9)
        assert pipeline.status()["levels"] == 3


LATE_KERNELS = """
import itertools, numpy, numba.core.dispatcher as dispatcher
from rgbtfuse.workflows.live import LivePipeline
from tests.live.rigs import cameras

visible, thermal = cameras()
blank = False
hidden = lambda frames: (frame * 0 + n % 2 if blank else frame for n, frame in enumerate(frames))
with LivePipeline(hidden(visible), hidden(thermal)) as pipeline:
    load = dispatcher.Dispatcher.compile
    dispatcher.Dispatcher.compile = lambda self, signature: print(self) or load(self, signature)
    for box in [(40, 48, 24, 24), (0, 0, 160, 120), (150, 3, 5, 40)]:
        pipeline.track(box)
        for blank in (False, True, False):
            list(itertools.islice(pipeline, 5))
"""


def test_no_kernel_is_loaded_once_the_clock_runs():
    done = subprocess.run([sys.executable, "-c", LATE_KERNELS], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@pytest.mark.parametrize("preset", sorted(ROOT.glob("configs/live-*.yaml")), ids=lambda path: path.stem)
def test_presets_hold_valid_settings(preset):
    _, fusion = LiveSettings.take(read_yaml(preset))
    assert fusion.keys() <= rgbtfuse.Fuser(**fusion).settings.keys()


def test_a_slow_output_skips_frames_and_holds_nothing_up():
    writing, release, written = threading.Event(), threading.Event(), []
    worker = Worker("slow", lambda item: (writing.set(), release.wait(), written.append(item)), capacity=3)
    worker.put(0)
    writing.wait()
    for item in range(1, 10):
        worker.put(item)
    release.set()
    worker.close()
    assert (written, worker.skipped) == ([0, 7, 8, 9], 6)


def test_latency_percentiles_cover_the_whole_run():
    tally, latencies = Tally(), np.random.default_rng(0).exponential(0.01, 20_000)
    for latency in latencies:
        tally.add(latency, stale=False, lost=False)
    expected = np.percentile(latencies * 1000, [50, 99])
    assert [tally.latency_ms(50), tally.latency_ms(99)] == pytest.approx(expected, rel=0.01)
