"""The desktop window.

OpenCV must be imported before PyAV. Their Linux wheels each bring a libxcb-shm of one name, and with PyAV's
loaded, opening a window never returns.
"""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import write_file
from rgbtfuse.workflows.drawing import LOST, WHITE, draw_box, draw_caption
from rgbtfuse.workflows.live import VIEWS, LiveFrame, LivePipeline

TITLE = "rgbtfuse live"
KEYS = "drag: track   x: release   v: view   1-8: levels   s: snapshot   q: quit"

_log = logging.getLogger("rgbtfuse")


def check_display() -> None:
    """Refuse to go on where no window can open. OpenCV would abort the process, so another one tries."""
    trial = [sys.executable, "-P", "-c", "import cv2; cv2.namedWindow('trial')"]
    if subprocess.run(trial, capture_output=True).returncode:
        raise InputError(
            "--window cannot open a window: there is no display, or this OpenCV is headless. "
            "Use --serve and a browser."
        )


class Window:
    """Shows a pipeline that runs on another thread."""

    def __init__(self, pipeline: LivePipeline) -> None:
        self._pipeline = pipeline
        self._view = VIEWS[0]
        self._anchor: tuple[int, int] | None = None
        self._dragged = (0, 0, 0, 0)

    def show(self, while_true: Callable[[], bool]) -> None:
        """Show frames until the user quits or `while_true` fails. Call it from the main thread."""
        cv2.namedWindow(TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
        cv2.setMouseCallback(TITLE, self._on_mouse)
        shown, redraw_at = None, 0.0
        try:
            while while_true():
                if (frame := self._pipeline.latest) and (frame is not shown or time.monotonic() > redraw_at):
                    cv2.imshow(TITLE, canvas := self._draw(frame))
                    if shown is None:
                        cv2.resizeWindow(TITLE, 960, 960 * canvas.shape[0] // canvas.shape[1])
                    shown, redraw_at = frame, time.monotonic() + 0.25  # a lost source must show too
                key = chr(cv2.waitKey(10) & 0xFF).lower()
                if key in "q\x1b" or cv2.getWindowProperty(TITLE, cv2.WND_PROP_VISIBLE) == 0:
                    return
                self._on_key(key)
        finally:
            cv2.destroyAllWindows()

    def _draw(self, frame: LiveFrame) -> np.ndarray:
        canvas, status = frame.picture(self._view), self._pipeline.status()
        figures = "{rate:.0f} fps   latency {latency_ms:.0f} ms   skew {skew_ms:.0f} ms   dropped {dropped}"
        draw_caption(canvas, f"{self._view}   {figures.format(**status)}")
        for row, fault in enumerate(status["faults"], 2):
            draw_caption(canvas, fault.encode("ascii", "replace").decode(), (0, 24 * row), LOST)
        draw_caption(canvas, KEYS, (0, len(canvas)))
        if self._anchor:
            draw_box(canvas, self._dragged, WHITE, 1)
        return canvas

    def _on_mouse(self, event: int, x: int, y: int, *_: object) -> None:
        if event == cv2.EVENT_LBUTTONDOWN:
            self._anchor = x, y
        if self._anchor:
            left, top = self._anchor
            self._dragged = min(x, left), min(y, top), abs(x - left), abs(y - top)
            if event == cv2.EVENT_LBUTTONUP:
                self._anchor = None
                if min(self._dragged[2:]) >= 3:
                    _attempt(lambda: self._pipeline.track(self._dragged))

    def _on_key(self, key: str) -> None:
        if key == "v":
            self._view = VIEWS[(VIEWS.index(self._view) + 1) % len(VIEWS)]
        elif key == "x":
            _attempt(lambda: self._pipeline.track(None))
        elif key == "s":
            _attempt(self._save_snapshot)
        elif key in "12345678":
            # On a thread, since new kernels may have to be compiled.
            change = partial(self._pipeline.set_levels, int(key))
            threading.Thread(target=_attempt, args=[change], daemon=True).start()

    def _save_snapshot(self) -> None:
        if frame := self._pipeline.latest:
            name, png = frame.snapshot(self._view)
            write_file(Path(name), png, overwrite=False)
            _log.warning("Saved %s", name)


def _attempt(action: Callable[[], None]) -> None:
    try:
        action()
    except InputError as error:
        _log.warning("%s", error)
