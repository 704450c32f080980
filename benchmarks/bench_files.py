"""Files to files: video beside the codecs alone, start-up, folders on every core, and long sequences."""

import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np

from benchmarks.harness import DATA, Row, duration, median_seconds, run_command, speed_up
from rgbtfuse.core.parallel import thread_count
from rgbtfuse.media.frames import open_frames
from rgbtfuse.media.images import read_image
from rgbtfuse.media.names import list_images
from rgbtfuse.media.video import X264_OPTIONS, VideoWriter
from rgbtfuse.workflows.fuse import fuse_files

CAMERAS = ("visible", "infrared")


def codecs_alone(visible: Path, thermal: Path, output: Path, options: dict[str, str]) -> None:
    """Decode both videos to BGR arrays and encode one, with PyAV and these x264 `options`."""
    with av.open(visible) as first, av.open(thermal) as second, av.open(output, "w") as container:
        stream, source = container.add_stream("libx264", 30, options), first.streams.video[0]
        codec = stream.codec_context
        codec.width, codec.height = source.codec_context.width, source.codec_context.height
        codec.thread_type, codec.thread_count = "FRAME", thread_count()
        converters = [av.video.reformatter.VideoReformatter() for _ in CAMERAS]
        for frames in zip(first.decode(video=0), second.decode(video=0), strict=True):
            image, _ = (
                c.reformat(f, format="bgr24").to_ndarray() for c, f in zip(converters, frames, strict=True)
            )
            container.mux(stream.encode(av.VideoFrame.from_numpy_buffer(image, "bgr24")))
        container.mux(stream.encode())


def _recordings(name: str) -> list[Path]:
    return [DATA / "videos" / camera / f"{name}.mp4" for camera in CAMERAS]


def _write(path: Path, frames: Iterable[np.ndarray]) -> Path:
    with VideoWriter(path, 30, overwrite=True) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def _resized(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Write H.264 copies of a real pair at another size, repeated or cut to `count` frames."""
    return [
        _write(
            folder / f"{path.parent.name}_{size[0]}_{count}.mp4",
            itertools.islice(
                itertools.cycle(cv2.resize(image, size) for _, image in open_frames(path)), count
            ),
        )
        for path in _recordings("1230_1202")
    ]


def _video_rows(case: str, sources: list[Path], output: Path, rounds: int) -> Iterator[Row]:
    peers = {
        "at our x264 settings": X264_OPTIONS,
        "at x264 veryfast": {"preset": "veryfast", "crf": "20"},
        "at x264's defaults": {},
    }
    ours, *floors = median_seconds(
        lambda: fuse_files(sources, output, overwrite=True),
        *(functools.partial(codecs_alone, *sources, output, options) for options in peers.values()),
        rounds=rounds,
        warm_up=False,
    )
    for peer, floor in zip(peers, floors, strict=True):
        beside = f"codecs alone {peer} {duration(floor)}"
        yield Row(case, duration(ours), beside, f"{ours / floor:.2f}x the time", "1.3x at most")


def _cost(*arguments: object) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of a command."""
    # Linux counts a parent's memory into its child's maximum, so the child reads its own mark.
    script = (
        "import atexit, rgbtfuse.cli as cli;"
        "atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]));"
        "cli.main()"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], check=True, capture_output=True
    )
    return time.perf_counter() - start, int(done.stdout) / 1024


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video = folder / "out.mp4"
        stills = [DATA / "tno21" / "VIS1.png", DATA / "tno21" / "IR1.png"]
        (seconds,) = median_seconds(
            lambda: run_command("fuse", *stills, "-o", folder / "out.png", "--overwrite")
        )
        yield Row("`rgbtfuse fuse`, two 360 x 270 stills", duration(seconds), target="1.5 s")

        fuse_files(_resized(folder, (64, 48), 2), video)  # loads the kernels
        yield from _video_rows(
            "Video to video, 640 x 480 MPEG-4, 407 frames", _recordings("0117_1605"), video, 3
        )
        yield from _video_rows(
            "Video to video, 3840 x 2160 H.264, 24 frames", _resized(folder, (3840, 2160), 24), video, 3
        )

        if sys.platform == "linux":
            (short, low), (long, high) = (
                _cost("fuse", *_resized(folder, (160, 120), count), "-o", video, "--overwrite")
                for count in (1000, 10_000)
            )
            yield Row(
                "`rgbtfuse fuse`, 10,000 frames of 160 x 120",
                f"{duration(long)}, {high:.0f} MB",
                f"1,000 frames {duration(short)}, {low:.0f} MB",
                f"{long / short:.1f}x the time, {high / low:.2f}x the memory",
                "10x the time, flat memory",
            )

        frames = [DATA / "GTOT" / "Quarreling" / camera for camera in "vi"]
        batch = functools.partial(
            fuse_files, frames, folder / "stills", overwrite=True, pair="order", stride=8
        )
        alone = mock.patch.dict(os.environ, RGBTFUSE_THREADS="1")(lambda: batch())
        ours, serial = median_seconds(batch, alone, rounds=1, warm_up=False)
        yield speed_up(
            f"219 pairs of stills at stride 8, on {thread_count()} cores", ours, "one core", serial
        )

        paths = list_images(DATA / "RGBT234" / "aftertree" / "visible")[:100]
        ours, peer = median_seconds(
            lambda: [*map(read_image, paths)], lambda: [*map(cv2.imread, paths)], rounds=3
        )
        yield speed_up("Reading 100 JPEG frames, checked for damage", ours, "cv2.imread", peer)
