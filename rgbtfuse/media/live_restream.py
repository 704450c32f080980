"""Publishing frames to an RTSP server."""

import time
from contextlib import suppress

import av
import numpy as np
from av.container import OutputContainer

from rgbtfuse.media.live_faults import ConnectionLost, cause_of
from rgbtfuse.media.live_urls import checked_url, redact
from rgbtfuse.media.video import H264Encoder


class Restream:
    """H.264 over RTSP and TCP. The first `write` connects, and so does the next after a failure."""

    def __init__(self, url: str, timeout: float) -> None:
        self.name = redact(url)
        self._url, self._timeout = checked_url(url, ("rtsp", "rtsps")), timeout
        self._container: OutputContainer | None = None

    def write(self, frame: np.ndarray, fps: float) -> None:
        """Send the next frame of a stream of about `fps` frames a second, or raise `ConnectionLost`."""
        now = time.monotonic()
        try:
            if self._container is None:
                options = {"rtsp_transport": "tcp"}
                self._container = av.open(self._url, "w", "rtsp", None, options, timeout=self._timeout)
                self._encoder = H264Encoder(self._container, fps, live=True)
            return self._encoder.write(frame, now)
        except av.FFmpegError as error:
            cause = cause_of(error, now, self._timeout)
        self.close()
        raise ConnectionLost(f"Cannot stream to {self.name}: {cause}.")  # not chained: `error` has the URL

    def close(self) -> None:
        """Hang up."""
        container, self._container = self._container, None
        if container:
            with suppress(av.FFmpegError):
                container.close()
