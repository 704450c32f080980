"""Two 640 x 480 streams at 30 Hz, fused and tracked by ``rgbtfuse live``.

``python -m benchmarks live`` runs each case for 12 seconds. ``python -m benchmarks.bench_live 600`` runs the
hardest case alone for ten minutes. The RTSP cases need ``mediamtx`` on the PATH; memory is read on Linux.
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import astuple
from pathlib import Path

import av

from benchmarks.harness import DATA, Row
from benchmarks.loopback_rtsp import MEDIAMTX, Publisher, RtspServer, repeated_packets
from rgbtfuse.media.frames import open_frames
from rgbtfuse.media.video import H264Encoder

BOX = "300,200,48,96"


def _as_a_camera_sends_it(channel: str, folder: Path) -> Path:
    path = folder / f"{channel}.mp4"
    with av.open(path, "w") as container:
        encoder = H264Encoder(container, 30, live=True)
        for _, frame in open_frames(DATA / "videos" / channel / "0111_1716.mp4"):
            encoder.write(frame)
        encoder.flush()
    return path


def _lengthened(clip: Path, seconds: float) -> Path:
    path = clip.with_stem(f"long-{clip.stem}")
    with av.open(clip) as source, av.open(path, "w") as target:
        for packet in itertools.islice(repeated_packets(source, target), round(30 * (seconds + 1))):
            target.mux(packet)
    return path


def _measure(case: str, seconds: float, *arguments: object) -> Iterator[Row]:
    command = [sys.executable, "-m", "rgbtfuse", "live", "--json", "--box", BOX, "--duration", str(seconds)]
    megabytes = []
    with subprocess.Popen([*command, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(OSError):
                megabytes.append(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e6)
            time.sleep(0.25)
        result = json.loads(process.communicate()[0])
    arrived = result["frames"] + result["dropped"]
    latency = f"p50 {result['latency_ms_p50']:.1f} ms, p99 {result['latency_ms_p99']:.1f} ms"
    yield Row(f"{case}: latency", latency, target="p99 under 33 ms")
    dropped = f"{result['dropped'] / arrived:.2%} of {arrived}"
    yield Row(f"{case}: dropped", dropped, target="under 1 %")
    if (fifth := round(seconds * 4 / 5)) and len(megabytes) > 4 * fifth:
        early, late = (
            statistics.median(megabytes[-4 * fifth : -3 * fifth]),
            statistics.median(megabytes[-fifth:]),
        )
        yield Row(f"{case}: memory, second and last fifth", f"{early:.0f} MB, {late:.0f} MB", target="flat")


def run(seconds: float = 12, *, hardest_only: bool = False) -> Iterator[Row]:
    """Yield the latency, drops and memory of each case."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        clips = [_as_a_camera_sends_it(channel, folder) for channel in ("visible", "infrared")]
        outputs = ["-o", folder / "out.mp4", "--boxes", folder / "boxes.jsonl"]
        cases = []
        if not (MEDIAMTX and hardest_only):
            cases.append(("Two files", [_lengthened(clip, seconds) for clip in clips]))
        if MEDIAMTX:
            server = stack.enter_context(RtspServer(folder))
            for clip in clips:
                stack.enter_context(Publisher(clip, server.url(clip.stem)))
            cases.append(("Two RTSP streams", [server.url(clip.stem) for clip in clips]))
        cases.append((f"{cases[-1][0]}, recorded", [*cases[-1][1], *outputs]))
        for case, arguments in cases[-1:] if hardest_only else cases:
            yield from _measure(case, seconds, *arguments)


if __name__ == "__main__":
    for row in run(float(sys.argv[1]), hardest_only=True):
        print("|", " | ".join(astuple(row)), "|")
