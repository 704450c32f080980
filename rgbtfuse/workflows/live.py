"""Fusing and tracking frames as they arrive."""

import gc
import logging
import math
import queue
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.pixels import to_uint8
from rgbtfuse.core.settings import Settings
from rgbtfuse.media.images import encode_image
from rgbtfuse.media.live_sources import SourceName
from rgbtfuse.media.live_urls import is_url
from rgbtfuse.stream import fuser
from rgbtfuse.stream.live_pairs import LivePairs, LiveSettings
from rgbtfuse.stream.pairs import FramePair
from rgbtfuse.tracking import registry
from rgbtfuse.tracking.adapter import Tracker, check_box
from rgbtfuse.tracking.contract import Box, TrackResult
from rgbtfuse.workflows.drawing import LOST, canvas_of, draw_caption, draw_result
from rgbtfuse.workflows.live_outputs import Outputs
from rgbtfuse.workflows.live_stats import Tally
from rgbtfuse.workflows.outputs import describe, naming
from rgbtfuse.workflows.track import box_record

VIEWS = ("fused", "visible", "thermal")

_log = logging.getLogger("rgbtfuse")


def settings_models() -> list[type[Settings]]:
    """Return every group of settings that a `LivePipeline` takes."""
    return [LiveSettings, *fuser.settings_models(), *registry.settings_models()]


class LiveFrame(NamedTuple):
    """One output. Its arrays are shared with the viewers and the recording: copy one to draw on it."""

    pair: FramePair
    """The frames as they arrived, with their index, timestamp, skew and staleness."""
    fused: np.ndarray
    thermal: np.ndarray
    """After gain and alignment."""
    result: TrackResult | None
    """None while nothing is tracked."""
    latency: float
    """Seconds from the arrival of the pair's later frame."""

    def image(self, view: str = "fused") -> np.ndarray:
        """Return one of `VIEWS`, unmarked."""
        return {"fused": self.fused, "visible": self.pair.visible, "thermal": self.thermal}[view]

    def picture(self, view: str = "fused") -> np.ndarray:
        """Return one of `VIEWS` as a new uint8 BGR image, with the target's box and any stale mark."""
        canvas = draw_result(self.image(view), self.result) if self.result else canvas_of(self.image(view))
        if self.pair.stale:
            draw_caption(canvas, "thermal stale", (canvas.shape[1], 0), LOST)
        return canvas

    def snapshot(self, view: str = "fused") -> tuple[str, bytes]:
        """Return a file name and a PNG of one of `VIEWS`, unmarked."""
        name = f"rgbtfuse-{datetime.now():%Y%m%d-%H%M%S}-{self.pair.index}-{view}.png"
        return name, encode_image(to_uint8(self.image(view)), ".png")


class LivePipeline:
    """Fuses two live sources, tracks a target in them and feeds the outputs.

    A context manager and an iterable of `LiveFrame`. Entering opens the sources, warms up on their first
    frames and opens the outputs. `track`, `set_levels`, `status` and `stop` work from any thread.

    Parameters
    ----------
    visible, thermal
        As for `LivePairs`.
    box
        The target in the first frame: ``(x, y, width, height)`` in visible pixels.
    tracker, input
        As for `create_tracker`. Without a `box`, the tracker waits for `track`. None only fuses.
    output, boxes, restream, overwrite
        A video to record, a file of JSON lines, and an RTSP address to publish to.
    duration
        Seconds after which to stop, counted from the end of the warm-up.
    **settings
        Those of `LivePairs`, of a `Fuser` and of the tracker.

    Attributes
    ----------
    latest : LiveFrame or None
    """

    def __init__(
        self,
        visible: SourceName,
        thermal: SourceName,
        *,
        box: Sequence[float] | None = None,
        tracker: str | None = registry.DEFAULT_TRACKER,
        input: str = "fused",
        output: str | Path | None = None,
        boxes: str | Path | None = None,
        restream: str | None = None,
        overwrite: bool = False,
        duration: float | None = None,
        **settings: Any,
    ) -> None:
        if duration is not None and not duration > 0:
            raise InputError(f"The duration must be a positive number of seconds, not {duration}.")
        pairing, settings = LiveSettings.take(settings)
        self.latest: LiveFrame | None = None
        self._pairs = LivePairs(visible, thermal, **pairing.model_dump())
        self._tracker = None if tracker is None else registry.create_tracker(tracker, input, **settings)
        self._fuser = self._tracker.fuser if self._tracker else fuser.Fuser(**settings)
        named = (visible, thermal, *settings.values())
        inputs = [Path(name) for name in named if isinstance(name, str | Path) and not is_url(name)]
        self._outputs = Outputs(
            output, boxes, restream, overwrite=overwrite, inputs=inputs, timeout=pairing.timeout
        )
        self._box, self._given = box, settings
        self._duration = duration or math.inf
        self._targets: queue.SimpleQueue[Box | None] = queue.SimpleQueue()
        self._tracking = False
        self._precision = self._fuser.settings.get("precision")
        self._shape: tuple[int, ...] | None = None
        self._tally = Tally()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._tracker:
                stack.enter_context(self._tracker)
            if preview := stack.enter_context(self._pairs).preview():
                picture = self._warm_up(*preview)
                if not self._pairs.finished:
                    stack.callback(self._outputs.close)
                    self._outputs.open(picture, self._pairs.fps, describe(self.settings))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self.stop()
        self._stack.close()

    def __iter__(self) -> Iterator[LiveFrame]:
        if self._shape is None and not self._pairs.finished:
            raise InputError("Iterate a LivePipeline inside its `with` block.")
        while not self._pairs.finished:
            pair = self._pairs.read()
            if time.monotonic() - self._pairs.started >= self._duration:
                self.stop()
            elif pair:
                yield self._process(pair)

    @property
    def settings(self) -> dict[str, Any]:
        """The tracker, its input, and every setting of it and of the fusion, ready for JSON."""
        if tracker := self._tracker:
            return {"tracker": tracker.name, "input": tracker.input, **tracker.settings}
        return self._fuser.settings

    def run(self) -> dict[str, Any]:
        """Open, run until a source ends, the duration is over or `stop` is called; return the `summary`."""
        with self:
            for _ in self:
                pass
        return self.summary()

    def stop(self) -> None:
        """End the iteration."""
        self._pairs.stop()

    def track(self, box: Sequence[float] | None) -> None:
        """Start on a new target in the next frame, or with None stop tracking."""
        if box is not None and self._tracker is None:
            raise InputError("A box needs a tracker. Name one.")
        if self._shape is None:
            raise InputError("There is no frame yet in which to place a box.")
        self._targets.put(None if box is None else check_box(box, self._shape))

    def set_levels(self, levels: int) -> None:
        """Fuse with another number of levels. Any new kernels are loaded first, on the caller's thread."""
        of_fusion = {name for model in fuser.settings_models() for name in model.model_fields} - {"rig"}
        given = {name: value for name, value in self._given.items() if name in of_fusion}
        given["levels"] = levels
        fuser.Fuser(**given).warm_up()
        self._fuser.set(levels=levels)
        self._precision = self._fuser.settings.get("precision")

    def summary(self) -> dict[str, Any]:
        """Return the figures of the run so far, ready for JSON."""
        return {
            "frames": self._tally.frames,
            "dropped": self._pairs.dropped,
            "stale_frames": self._tally.stale,
            "lost_frames": self._tally.lost,
            "reconnects": self._pairs.reconnects,
            "latency_ms_p50": self._tally.latency_ms(50),
            "latency_ms_p99": self._tally.latency_ms(99),
            **self._outputs.summary(),
            "settings": self.settings,
        }

    def status(self) -> dict[str, Any]:
        """Return the `summary` and the state at this moment, ready for JSON."""
        frame = self.latest
        return self.summary() | {
            "rate": self._tally.recent_rate(),
            "latency_ms": frame.latency * 1000 if frame else None,
            "skew_ms": frame.pair.skew * 1000 if frame else None,
            "stale": bool(frame and frame.pair.stale),
            "target": frame.result._asdict() if frame and frame.result else None,
            "levels": self._fuser.settings.get("levels"),
            "faults": self._pairs.faults + self._outputs.faults,
        }

    def _warm_up(self, visible: np.ndarray, thermal: np.ndarray) -> np.ndarray:
        with naming(self._pairs.name):
            prepared = self._fuser.prepare(visible, thermal)
        fused, (height, width) = prepared.fused(), visible.shape[:2]
        if self._tracker:
            middle = (0.4 * width, 0.4 * height, 0.2 * width, 0.2 * height)
            self._tracker.init_prepared(prepared, middle if self._box is None else self._box)
            for _ in range(2):  # some kernels are first used once there is a previous frame
                self._tracker.update_prepared(prepared)
        self._fuser.reset()
        self._shape = visible.shape
        self.track(self._box)
        gc.collect()  # loading kernels leaves enough garbage to cost frames later
        return fused

    def _process(self, pair: FramePair) -> LiveFrame:
        with naming(self._pairs.name):
            prepared = self._fuser.prepare(pair.visible, pair.thermal, stale=pair.stale)
        fused = prepared.fused()  # first, so that the tracker crops it and fuses nothing again
        result = self._follow(self._tracker, prepared) if self._tracker else None
        latency = time.monotonic() - self._pairs.arrived
        self.latest = frame = LiveFrame(pair, fused, prepared.thermal, result, latency)
        self._tally.add(latency, stale=pair.stale, lost=bool(result and result.lost))
        record = result and box_record(pair, result) | {"precision": self._precision}
        self._outputs.put(frame.picture, pair.timestamp, record)
        return frame

    def _follow(self, tracker: Tracker, prepared: fuser.PreparedPair) -> TrackResult | None:
        if self._targets.empty():
            return tracker.update_prepared(prepared) if self._tracking else None
        while not self._targets.empty():
            box = self._targets.get()
        self._tracking = False
        if box is None:
            return None
        try:
            tracker.init_prepared(prepared, box)
        except InputError as error:  # a box that the tracker refuses must not end a recording
            _log.warning("%s", error)
            return None
        self._tracking = True
        return TrackResult(box, 1.0, False)
