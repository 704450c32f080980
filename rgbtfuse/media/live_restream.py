"""Publishing frames to an RTSP server.

PyAV holds the interpreter lock while it talks to a server, so one that hangs would stop every thread.
The talking is therefore done by a child process, which runs this module.
"""

import contextlib
import pickle
import subprocess
import sys

import numpy as np

from rgbtfuse.media.live_sources import SourceLost
from rgbtfuse.media.live_urls import check_url, redact


def check_restream(url: str) -> None:
    """Refuse an address that cannot be published to."""
    check_url(url, ("rtsp", "rtsps"))


class Restream:
    """H.264 over RTSP and TCP. After a failure, the next `write` connects again."""

    def __init__(self, url: str, fps: float, timeout: float) -> None:
        self._name = redact(url)
        self._child = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which then closes this
        )
        self._send((url, fps, timeout))  # not as an argument, which other users could list

    def write(self, frame: np.ndarray, timestamp: float) -> None:
        """Send a frame, or raise `SourceLost`."""
        assert self._child.stdout
        self._send((frame, timestamp))
        reply = self._child.stdout.readline().decode() or "the encoder stopped"
        if cause := reply.strip():
            raise SourceLost(f"Cannot stream to {self._name}: {cause}.")

    def close(self) -> None:
        """Hang up. Another thread's `write` then fails at once."""
        self._child.kill()
        with contextlib.suppress(BrokenPipeError), self._child:
            pass

    def _send(self, message: object) -> None:
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):  # the missing reply reports it
            pickle.dump(message, self._child.stdin, protocol=5)
            self._child.stdin.flush()


def _serve() -> None:
    """Answer each frame with an empty line, or the cause of its failure. End when the parent does."""
    import av

    from rgbtfuse.media.video import H264Encoder

    url, fps, timeout = pickle.load(sys.stdin.buffer)
    options = {"rtsp_transport": "tcp", "timeout": str(round(timeout * 1e6))}
    while True:
        frame, timestamp = pickle.load(sys.stdin.buffer)
        try:
            with av.open(url, "w", format="rtsp", container_options=options) as container:
                encoder = H264Encoder(container, fps, live=True)
                while True:
                    encoder.write(frame, timestamp)
                    print(flush=True)
                    frame, timestamp = pickle.load(sys.stdin.buffer)
        except av.FFmpegError as error:
            print(error.strerror or "failed", flush=True)


if __name__ == "__main__":
    _serve()
