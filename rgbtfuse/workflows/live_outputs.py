"""Where a live run's frames go. Each output works on its own thread, so none can hold up the fusion."""

import json
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import check_output
from rgbtfuse.media.live_faults import ConnectionLost, Outage
from rgbtfuse.media.live_restream import Restream
from rgbtfuse.media.live_urls import is_url, redact
from rgbtfuse.media.video import VideoWriter, check_video_output

Item = TypeVar("Item")
_Draw = Callable[[], np.ndarray]


class Outputs:
    """The recording, the boxes and the re-stream. They are checked at once, and untouched until `open`."""

    def __init__(
        self,
        video: str | Path | None,
        boxes: str | Path | None,
        restream: str | None,
        *,
        overwrite: bool,
        inputs: Sequence[Path],
        timeout: float,
    ) -> None:
        for url in filter(is_url, (video, boxes)):
            raise InputError(f"{redact(url)} is not a file. To publish a stream, use --restream.")
        self._video, self._boxes = (Path(path) if path else None for path in (video, boxes))
        self._stream = Restream(restream, timeout) if restream else None
        self._overwrite = overwrite
        files = [file for path in inputs for file in (path.iterdir() if path.is_dir() else [path])]
        if self._video:
            check_video_output(self._video, overwrite=overwrite, inputs=files)
        if self._boxes:
            check_output(self._boxes, overwrite=overwrite, inputs=files)
        if self._video and self._boxes and self._video.resolve() == self._boxes.resolve():
            raise InputError(f"{video} is given for both the video and the boxes. Choose another output.")
        self._pictures: dict[str, Worker[tuple[_Draw, float]]] = {}
        self._lines: Worker[bytes] | None = None
        self._stack = ExitStack()

    def open(self, picture: np.ndarray, fps: float, description: str) -> None:
        """Connect by sending `picture`, and only then create the files."""
        if stream := self._stream:
            stream.write(picture, fps)
            worker = self._pictures["unsent"] = Worker(
                stream.name, lambda item: stream.write(item[0](), fps), capacity=5, finish=stream.close
            )
            self._stack.callback(worker.close, patience=0.1)
        if self._boxes:
            check_output(self._boxes, overwrite=self._overwrite)
            self._append_line(b"", mode="wb")
            self._lines = Worker(str(self._boxes), self._append_line, capacity=100_000)
            self._stack.callback(self._lines.close)
        if self._video:
            writer = VideoWriter(
                self._video, fps, overwrite=self._overwrite, live=True, description=description
            )
            self._stack.enter_context(writer)
            worker = self._pictures["unrecorded"] = Worker(
                str(self._video), lambda item: writer.write(item[0](), item[1]), capacity=30
            )
            self._stack.callback(worker.close)

    def put(self, draw: _Draw, timestamp: float, record: dict[str, Any] | None) -> None:
        """Hand one frame, which `draw` makes, and the record of its box to every output."""
        for worker in self._pictures.values():
            worker.put((draw, timestamp))
        if self._lines and record:
            self._lines.put(f"{json.dumps(record)}\n".encode())

    def close(self) -> None:
        """Finish the files and hang up."""
        self._stack.close()

    def summary(self) -> dict[str, int]:
        """Return how many frames the recording and the re-stream have missed."""
        return {name: worker.skipped for name, worker in list(self._pictures.items())}

    @property
    def faults(self) -> list[str]:
        """A message for each output that is lost at this moment."""
        return [fault for worker in list(self._pictures.values()) if (fault := worker.outage.fault)]

    def _append_line(self, line: bytes, mode: str = "ab") -> None:
        """Write a line in one piece, so that a reader or a kill never meets half of one."""
        assert self._boxes
        whole = None
        try:
            self._boxes.parent.mkdir(parents=True, exist_ok=True)
            with self._boxes.open(mode) as file:
                whole = file.tell()
                file.write(line)
        except OSError as error:
            if whole is not None:
                with suppress(OSError):
                    os.truncate(self._boxes, whole)  # a full disk takes part of a line
            raise InputError(f"Cannot write {self._boxes}: {error.strerror}.") from error


class Worker(Generic[Item]):
    """Calls `write` on a thread for each item that is put. If it falls behind, the oldest give way.

    After a `ConnectionLost`, items are skipped until it is time to try again. Any other error is raised by
    the next `put`, or by `close`. The thread's last act is to call `finish`.
    """

    def __init__(
        self,
        name: str,
        write: Callable[[Item], None],
        capacity: int,
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        self.skipped = 0
        self.outage = Outage(name)
        self._write, self._finish = write, finish
        self._items: deque[Item] = deque(maxlen=capacity)
        self._changed = threading.Condition()
        self._closing = False
        self._retry_at = 0.0
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="rgbtfuse-output", daemon=True)
        self._thread.start()

    def put(self, item: Item) -> None:
        """Queue an item, without waiting."""
        self._raise_failure()
        with self._changed:
            down = time.monotonic() < self._retry_at
            self.skipped += down or len(self._items) == self._items.maxlen
            if not down:
                self._items.append(item)
                self._changed.notify()

    def close(self, patience: float | None = None) -> None:
        """Wait for the queued items to be written, for at most `patience` seconds if that is given."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(patience)
        self._raise_failure()

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _run(self) -> None:
        self._work()
        self._finish()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closing)
                if not self._items:
                    return
                item = self._items.popleft()
            try:
                self._write(item)
                self.outage.over()
            except ConnectionLost as lost:
                if self._closing:
                    return
                with self._changed:
                    self._retry_at = time.monotonic() + self.outage.failed(lost)
                    self.skipped += 1 + len(self._items)
                    self._items.clear()
            except Exception as error:
                self._failure = error
                return
