import json
import resource
import shutil
import socket

import cv2
import numpy as np
import pytest

from rgbtfuse.media.images import write_image
from tests.live.rigs import PATIENCE, scene


@pytest.fixture
def folder(tmp_path, monkeypatch, clips):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clips[0], "v.mp4")
    shutil.copy(clips[1], "t.mp4")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "old.mp4").write_text("precious")
    (tmp_path / "rig.yaml").write_text("matrix: [[1, 0")
    (tmp_path / "typo.yaml").write_text("ofset: 0.1")
    (tmp_path / "half.mp4").write_bytes(clips[0].read_bytes()[:700])
    ramp = np.tile(np.arange(160, dtype=np.uint8), (120, 1))
    write_image(tmp_path / "small.png", ramp[:60, :80], overwrite=False)
    write_image(tmp_path / "rainbow.png", cv2.applyColorMap(ramp, cv2.COLORMAP_JET), overwrite=False)
    write_image(tmp_path / "nan.tif", np.full((120, 160), np.nan, np.float32), overwrite=False)
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("missing.mp4 t.mp4", "missing.mp4|no such file"),
        ("v.mp4 empty.mp4", "empty.mp4|is empty"),
        ("v.mp4 text.mp4", "text.mp4|not a video"),
        ("half.mp4 t.mp4", "half.mp4"),
        ("v.mp4 small.png", "small.png|160 x 120|80 x 60|align"),
        ("v.mp4 rainbow.png", "rainbow.png|false colour"),
        ("v.mp4 nan.tif", "nan.tif|NaN"),
        ("v.mp4 t.mp4 --thermal-profile lepton", "t.mp4|not gray16le"),
        ("v.mp4 text.mp4 --thermal-profile tc001", "text.mp4|16-bit images"),
        ("v.mp4 t.mp4 --rig rig.yaml", "rig.yaml"),
        ("v.mp4 t.mp4 --config typo.yaml", "typo.yaml|'offset'"),
        ("v.mp4 t.mp4 --box 1,2,3", "four numbers"),
        ("v.mp4 t.mp4 --box 500,500,9,9 -o old.mp4 --overwrite", "outside"),
        ("v.mp4 t.mp4 --tracker ladfc", "'ladcf'"),
        ("v.mp4 t.mp4 --duration 0", "duration"),
        ("v.mp4 t.mp4 --levels 9", "levels"),
        ("v.mp4 t.mp4 -o old.mp4", "old.mp4|--overwrite"),
        ("v.mp4 t.mp4 -o t.mp4 --overwrite", "t.mp4|is an input"),
        ("v.mp4 t.mp4 -o out.gif", "out.gif|.mp4"),
        ("v.mp4 t.mp4 -o old.mp4/out.mp4", "old.mp4/out.mp4"),
        ("v.mp4 t.mp4 --box 9,9,9,9 -o a.mp4 --boxes a.mp4", "both"),
        ("v.mp4 t.mp4 --boxes b.jsonl", "--box"),
        ("v.mp4 t.mp4 --serve --token short", "token"),
        ("v.mp4 t.mp4 -o rtsp://u:SECRET@127.0.0.1/x", "--restream"),
        ("v.mp4 t.mp4 rtsp://u:SECRET@127.0.0.1/x", "127.0.0.1/x"),
        ("v.mp4 t.mp4 --restream http://u:SECRET@127.0.0.1/x", "rtsp://"),
        ("v.mp4 t.mp4 --rig=rtsp://u:SECRET@127.0.0.1/x", "127.0.0.1/x"),
        ("v.mp4 ftp://u:SECRET@127.0.0.1/x", "rtsp://"),
        ("v.mp4 u:SECRET@127.0.0.1/x", "rtsp://"),
    ],
)
def test_bad_input_gets_one_message_and_loses_nothing(cli, folder, arguments, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = cli("live", *arguments.split(), "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("Error: ") == 1
    assert [word for word in words.split("|") if word not in done.stderr] == []
    assert "SECRET" not in done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_port_in_use_is_named(cli, clips):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("live", *clips, "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert "--port" in done.stderr


def test_a_damaged_frame_in_mid_run_is_named(cli, tmp_path):
    for index in range(6):
        write_image(tmp_path / f"{index}.jpg", scene(index)[1], overwrite=False)
    (tmp_path / "4.jpg").write_bytes((tmp_path / "4.jpg").read_bytes()[:-100])
    done = cli("live", tmp_path, tmp_path, "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "4.jpg" in done.stderr


@pytest.mark.parametrize("output", [("-o", "out.mp4"), ("--boxes", "out.jsonl")], ids=["video", "boxes"])
def test_a_full_disk_is_named_and_leaves_whole_lines(launch, long_folders, tmp_path, output):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    fast = ("--method", "average", "--tracker", "mil")  # neither writes to the kernel cache
    process = launch(*long_folders, "--box", "40,48,24,24", *fast, *output, preexec_fn=limit_file_size)
    errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 2
    assert errors.startswith(f"Error: Cannot write {output[1]}")
    for path in tmp_path.glob("*.jsonl"):
        assert [json.loads(line)["frame"] for line in path.read_text().splitlines()][:2] == [0, 1]
