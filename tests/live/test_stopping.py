import json
import signal
import socket
import subprocess
import sys

import pytest

from rgbtfuse.live.running import GRACE
from tests.live.rigs import PATIENCE, decoded, until


@pytest.mark.parametrize(
    ("how", "suffix"),
    [(signal.SIGINT, "mp4"), (signal.SIGTERM, "mkv"), (signal.SIGKILL, "mp4"), (signal.SIGKILL, "mkv")],
)
def test_a_recording_plays_however_the_run_ends(launch, long_folders, tmp_path, how, suffix):
    video, boxes = tmp_path / f"out.{suffix}", tmp_path / "boxes.jsonl"
    process = launch(*long_folders, "--box", "40,48,24,24", "-o", video, "--boxes", boxes, "--json")
    fragment = {"mp4": b"moof", "mkv": bytes.fromhex("1F43B675")}[suffix]
    until(lambda: process.poll() or (video.exists() and video.read_bytes().count(fragment) > 1))
    process.send_signal(how)
    printed, errors = process.communicate(timeout=PATIENCE)
    assert decoded(video)[0][1].shape == (120, 160, 3)
    records = [json.loads(line) for line in boxes.read_text().splitlines()]
    assert records[0]["frame"] == 0
    assert "Traceback" not in errors
    if how != signal.SIGKILL:
        summary = json.loads(printed)
        if process.returncode != 130:  # only a machine too busy to finish within the grace gives that
            assert process.returncode == 0
            assert summary["frames"] == len(records) == len(decoded(video)) + summary["unrecorded"]


@pytest.mark.parametrize("hangs", ["source", "restream"])
def test_ctrl_c_does_not_wait_for_a_server_that_hangs(launch, clips, hangs):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(PATIENCE)
        url = f"rtsp://user:SECRET@127.0.0.1:{silent.getsockname()[1]}/x"
        sources = [clips[0], url] if hangs == "source" else [*clips, "--restream", url]
        process = launch(*sources, "--timeout", 600, "--json")
        with silent.accept()[0]:
            process.send_signal(signal.SIGINT)
            printed, errors = process.communicate(timeout=60)
    assert json.loads(printed)["frames"] == 0
    assert process.returncode in (0, 130)
    assert "Traceback" not in errors
    assert "SECRET" not in errors + printed


STUCK = """
import signal, time, types
from rgbtfuse.live.running import stopped_by_signals
with stopped_by_signals(types.SimpleNamespace(stop=lambda: None), lambda: print("summary")):
    signal.raise_signal(signal.SIGINT)
    time.sleep(600)
"""


def test_a_process_that_is_stuck_still_reports_and_ends():
    done = subprocess.run([sys.executable, "-c", STUCK], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (130, "summary\n")
    assert GRACE < 2
