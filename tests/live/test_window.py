import json
import os
import shutil
import subprocess

import cv2
import pytest

from tests.live.rigs import BOX, PATIENCE, until


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool on the PATH")
    # By default it resets when its last client, such as xdotool, leaves, and drops whoever is connecting.
    command = ["Xvfb", "-noreset", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as xvfb:
        yield os.environ | {"DISPLAY": f":{xvfb.stdout.readline().strip()}"}
        xvfb.terminate()


def test_dragging_a_snapshot_and_quitting(display, launch, long_folders, tmp_path):
    def xdotool(words):
        return subprocess.run(["xdotool", *words.split()], env=display, capture_output=True, text=True).stdout

    boxes = tmp_path / "boxes.jsonl"
    process = launch(*long_folders, "--fps", 5, "--window", "--boxes", boxes, "--json", env=display)
    geometry = "search --onlyvisible --name rgbtfuse getwindowgeometry"
    until(lambda: process.poll() is not None or "960x720" in xdotool(geometry))
    assert process.poll() is None, process.stderr.read()
    window = xdotool("search --onlyvisible --name rgbtfuse").split()[0]
    move = f"mousemove --window {window}"
    xdotool(f"windowfocus {window} {move} 240 288 mousedown 1 {move} 384 432 mouseup 1")
    first = until(lambda: boxes.read_text().splitlines())[0]
    assert json.loads(first)["box"] == pytest.approx(BOX, abs=1.5)
    xdotool("key s")
    (snapshot,) = until(lambda: list(tmp_path.glob("rgbtfuse-*-fused.png")))
    assert cv2.imread(str(snapshot)).shape == (120, 160, 3)
    xdotool("key q")
    assert json.loads(process.communicate(timeout=PATIENCE)[0])["frames"] > 0
    assert process.returncode == 0


def test_no_display_is_a_message(cli, clips, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    done = cli("live", *clips, "--window")
    assert done.returncode == 2
    assert "--serve" in done.stderr
