"""A real RTSP server on loopback, and cameras that publish to it. The tests use them too."""

import itertools
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import yaml

MEDIAMTX = shutil.which("mediamtx")
PASSWORD = "s3cret-Pw"


class RtspServer:
    """MediaMTX with nothing but RTSP over TCP, and one user. It can be killed and started again."""

    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        rights = [{"action": "read"}, {"action": "publish"}]
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False),
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [{"user": "camera", "pass": PASSWORD, "permissions": rights}],
            "paths": {"all_others": None},
        }
        self._config = folder / "mediamtx.yml"
        self._config.write_text(yaml.safe_dump(settings))

    def url(self, name: str, password: str = PASSWORD) -> str:
        """Return the address of a stream."""
        return f"rtsp://camera:{password}@127.0.0.1:{self.port}/{name}"

    def start(self) -> None:
        """Start the server, and wait until it listens."""
        self.process = subprocess.Popen([str(MEDIAMTX), self._config], stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)
        raise RuntimeError("MediaMTX did not start.")

    def kill(self) -> None:
        """End the server without warning."""
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()


class Publisher(threading.Thread):
    """Sends a video without B-frames round and round at its own rate, reconnecting as a camera does."""

    def __init__(self, video: Path, url: str) -> None:
        super().__init__(daemon=True)
        self._video, self._url, self._stopping = video, url, threading.Event()

    def run(self) -> None:
        while not self._stopping.wait(0.1):
            with suppress(av.FFmpegError), av.open(self._video) as source:
                options = {"rtsp_transport": "tcp"}
                with av.open(self._url, "w", "rtsp", container_options=options, timeout=5) as target:
                    start, rate = time.monotonic(), float(source.streams.video[0].average_rate)
                    for index, packet in enumerate(repeated_packets(source, target)):
                        if self._stopping.wait(start + index / rate - time.monotonic()):
                            return
                        target.mux(packet)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self.join()


def repeated_packets(
    source: av.container.InputContainer, target: av.container.OutputContainer
) -> Iterator[av.Packet]:
    """Yield the packets of a video without end, timed for a new stream of `target`."""
    video = source.streams.video[0]
    stream, period = target.add_stream_from_template(video), Fraction(1 / video.average_rate)
    stored = [(bytes(packet), packet.is_keyframe) for packet in source.demux(video) if packet.size]
    for index, (content, is_keyframe) in enumerate(itertools.cycle(stored)):
        packet = av.Packet(content)
        packet.stream, packet.time_base, packet.is_keyframe = stream, period, is_keyframe
        packet.pts = packet.dts = index
        packet.duration = 1
        yield packet
