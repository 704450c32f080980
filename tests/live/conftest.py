import subprocess
import sys

import pytest

from benchmarks.loopback_rtsp import MEDIAMTX, RtspServer
from rgbtfuse.media.images import write_image
from rgbtfuse.media.video import VideoWriter
from tests.live.rigs import FRAMES, scene


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A visible and a thermal video of a square that moves right."""
    paths = [tmp_path_factory.mktemp("clips") / name for name in ("visible.mp4", "thermal.mp4")]
    for channel, path in enumerate(paths):
        with VideoWriter(path, 30, overwrite=False, live=True) as writer:
            for index in range(FRAMES):
                writer.write(scene(index)[channel])
    return paths


@pytest.fixture(scope="session")
def long_folders(tmp_path_factory):
    """Two folders that play for longer than any test."""
    root = tmp_path_factory.mktemp("long")
    for index in range(2):
        write_image(root / f"{index}.png", scene(index)[0][..., 1], overwrite=False)
    (root / "frames").mkdir()
    for index in range(3000):
        (root / "frames" / f"{index}.png").hardlink_to(root / f"{index % 2}.png")
    return [root / "frames"] * 2


@pytest.fixture
def server(tmp_path):
    if not MEDIAMTX:
        pytest.skip("needs mediamtx on the PATH")
    with RtspServer(tmp_path) as server:
        yield server


@pytest.fixture
def launch(tmp_path):
    """Start ``rgbtfuse live`` as a process, which does not outlive the test."""
    processes = []

    def launch(*arguments, **options):
        command = [sys.executable, "-m", "rgbtfuse", "live", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, cwd=tmp_path, **pipes, **options))
        return processes[-1]

    yield launch
    for process in processes:
        with process:
            process.kill()
