"""Against MediaMTX on loopback."""

import json
import signal
import socket
import traceback

import numpy as np
import pytest

import rgbtfuse
from benchmarks.loopback_rtsp import PASSWORD, Publisher
from rgbtfuse import InputError
from rgbtfuse.workflows.live import LivePipeline
from tests.live.rigs import BOX, cameras, decoded, running, scene, until


@pytest.fixture
def urls(server, clips):
    urls = server.url("visible"), server.url("thermal")
    with Publisher(clips[0], urls[0]), Publisher(clips[1], urls[1]):
        yield urls


def test_a_run_outlives_its_server_and_shows_no_password(server, urls, tmp_path, caplog, capfd):
    video, boxes = tmp_path / "out.mp4", tmp_path / "boxes.jsonl"
    outputs = {"output": video, "boxes": boxes, "restream": server.url("fused")}
    with running(LivePipeline(*urls, box=BOX, timeout=60, **outputs)) as pipeline:
        server.kill()
        status = until(lambda: len((status := pipeline.status())["faults"]) >= 2 and status)
        server.start()
        until(lambda: pipeline.summary()["reconnects"] >= 2 and not pipeline.latest.pair.stale)
        before = pipeline.summary()["frames"]
        with rgbtfuse.open_pairs(server.url("fused"), urls[1], timeout=60) as pairs:
            assert next(pairs).visible.shape == (120, 160, 3)
        until(lambda: pipeline.summary()["frames"] > before and not pipeline.status()["faults"])
    assert f"rtsp://***@127.0.0.1:{server.port}/visible" in status["faults"][0]
    assert "Reconnecting" in caplog.text
    summary = pipeline.summary()
    assert len(decoded(video)) + summary["unrecorded"] == summary["frames"]
    seen = [json.dumps(status), caplog.text, *capfd.readouterr(), boxes.read_text(), str(video.read_bytes())]
    assert not any(PASSWORD in text for text in seen)


def test_a_server_that_stalls_times_out_and_is_picked_up_again(server, urls):
    with rgbtfuse.open_pairs(*urls, timeout=60):
        pass  # both are being published
    with rgbtfuse.open_pairs(*urls, timeout=4) as pairs:
        next(pairs)
        server.process.send_signal(signal.SIGSTOP)
        until(lambda: len(pairs.faults) == 2)
        server.process.send_signal(signal.SIGCONT)
        until(lambda: pairs.read() and pairs.reconnects >= 2)


def test_the_restream_carries_the_fused_picture(server):
    pipeline = LivePipeline(*cameras(), tracker=None, restream=server.url("fused"), tolerance=60, timeout=60)
    with running(pipeline), rgbtfuse.open_pairs(server.url("fused"), cameras()[1], timeout=60) as pairs:
        received = next(pairs).visible.astype(int)
    assert np.abs(received - rgbtfuse.Fuser()(*scene(0))).mean() < 5
    assert np.abs(received - scene(0)[0]).mean() > 10


@pytest.mark.parametrize("role", ["source", "restream"])
def test_a_wrong_password_is_refused_and_not_shown(server, clips, tmp_path, role):
    url = server.url("any", "WRONG" + "-PW")
    thermal, restream = (url, None) if role == "source" else (clips[1], url)
    pipeline = LivePipeline(clips[0], thermal, restream=restream, output=tmp_path / "out.mp4", timeout=60)
    with pytest.raises(InputError, match="401") as caught:
        pipeline.run()
    assert "WRONG-PW" not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None
    assert not (tmp_path / "out.mp4").exists()


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_opening_times_out(cli, clips, scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://user:SECRET@127.0.0.1:{silent.getsockname()[1]}/x?key=SECRET"
        done = cli("live", url, clips[1], "--timeout", 0.3, "--json")
    assert done.returncode == 2
    assert f"{scheme}://***@127.0.0.1" in done.stderr
    assert "SECRET" not in done.stderr
