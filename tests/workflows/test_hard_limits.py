"""Commands in processes of their own, which run out of disk or memory, or are killed."""

import subprocess
import sys

import cv2
import pytest

from rgbtfuse.workflows.fuse import fuse_files
from tests.media.clips import texture, write_clip
from tests.media.test_images import bomb

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

# The limit comes after the imports and the kernels, which need disk and memory of their own.
LIMITED = """
import resource, sys
import numpy, rgbtfuse, rgbtfuse.cli.fuse, rgbtfuse.cli.track, rgbtfuse.cli.decompose, tifffile
image = numpy.zeros((48, 64, 3), "u1")
rgbtfuse.fuse(image, image), rgbtfuse.Fuser()(image, image), rgbtfuse.decompose(image)
pages = int(open("/proc/self/statm").read().split()[0])
name, *commands = sys.argv[1:]
limit = {"FSIZE": 4000, "AS": pages * resource.getpagesize() + (200 << 20)}[name]
resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (limit, limit))
for command in commands:
    sys.argv = ["rgbtfuse", *command.split()]
    try:
        rgbtfuse.cli.main()
    except SystemExit as stop:
        print(stop.code)
"""


def run_limited(folder, limit, commands):
    """Return each command's exit status, and each one's message."""
    done = subprocess.run(
        [sys.executable, "-c", LIMITED, limit, *commands], cwd=folder, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    return done.stdout.split(), [line for line in done.stderr.splitlines() if line.startswith("Error")]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    write_clip(tmp_path / "a.mp4", [texture(seed)[..., [0, 0, 0]] for seed in range(100)])
    cv2.imwrite(tmp_path / "a.png", texture())
    for name in ("old.png", "old.mp4"):
        (tmp_path / name).write_text("old")
    before = files_in(tmp_path)
    commands = {
        "fuse a.png a.png -o old.png --overwrite": "old.png",
        "fuse a.mp4 a.mp4 -o old.mp4 --overwrite": "old.mp4",
        "fuse a.mp4 a.mp4 -o new.mkv": "new.mkv",
        "fuse a.mp4 a.mp4 -o frames --format tif": "frames",
        "track a.mp4 a.mp4 --box 9,9,20,20 --tracker mil --boxes b.jsonl": "b.jsonl",
        "decompose a.png -o layers": "layers",
    }
    statuses, messages = run_limited(tmp_path, "FSIZE", commands)
    assert statuses == ["2"] * len(commands)
    for message, name in zip(messages, commands.values(), strict=True):
        assert name in message
        assert "File too large" in message
    assert files_in(tmp_path) == before


def test_a_huge_claim_is_refused_under_a_memory_cap(tmp_path):
    names = [f"bomb{suffix}" for suffix in (".png", ".jpg", ".bmp", ".tif")]
    for name in names:
        (tmp_path / name).write_bytes(bomb(name[4:], 30_000))
    commands = [f"fuse {name} {name} -o out.png" for name in names]
    commands += ["decompose bomb.png -o out", "track bomb.png bomb.png --box 1,1,9,9"]
    statuses, messages = run_limited(tmp_path, "AS", commands)
    assert statuses == ["2"] * 6
    assert all("bomb." in message and "128 megapixels" in message for message in messages)


@pytest.mark.parametrize("output", ["out.mp4", "frames"])
def test_a_kill_leaves_nothing_that_looks_whole(tmp_path, output):
    clip = write_clip(tmp_path / "a.mkv", [texture(seed)[..., [0, 0, 0]] for seed in range(150)])
    script = (
        "import os, sys; from rgbtfuse.workflows.fuse import fuse_files;"
        "kill = lambda done, total: done > 120 and os.kill(os.getpid(), 9);"
        "fuse_files(sys.argv[1:2] * 2, sys.argv[2], progress=kill)"
    )
    assert subprocess.run([sys.executable, "-c", script, clip, tmp_path / output]).returncode == -9
    left = [path.relative_to(tmp_path) for path in files_in(tmp_path) if path != clip]
    assert left
    assert all(any(part[0] == "." and part.endswith(".partial") for part in path.parts) for path in left)
    assert fuse_files([clip, clip], tmp_path / output).frames == 150
