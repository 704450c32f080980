"""vot-toolkit's supervised experiment, repaired. A stack names it as its ``type``."""

from typing import Any

from vot.experiment.multirun import SupervisedExperiment
from vot.tracker import OnlineTrackerRuntime


class _OneTarget(OnlineTrackerRuntime):
    """In 0.9.0 the experiment speaks of one target, but runtimes take and return lists."""

    def __init__(self, runtime: OnlineTrackerRuntime) -> None:
        super().__init__(runtime.tracker)
        self._runtime = runtime

    def initialize(self, frame: Any, new: Any = None) -> tuple[Any, float]:
        return _only(*self._runtime.initialize(frame, [new]))

    def update(self, frame: Any, new: Any = None) -> tuple[Any, float]:
        return _only(*self._runtime.update(frame, []))

    def restart(self) -> None:
        self._runtime.restart()

    def stop(self) -> None:
        self._runtime.stop()


def _only(status: Any, seconds: float) -> tuple[Any, float]:
    return status[0] if isinstance(status, list) else status, seconds


class Supervised(SupervisedExperiment):
    """The toolkit's own loop, with a runtime that it can talk to."""

    def _get_runtime(self, *arguments: Any, **options: Any) -> _OneTarget:
        return _OneTarget(super()._get_runtime(*arguments, **options))
