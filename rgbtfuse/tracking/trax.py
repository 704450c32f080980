"""Trackers that are programs: named in a vot-toolkit registry file, and spoken to in TraX."""

import configparser
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar, Literal

import cv2
import numpy as np
import pydantic

from rgbtfuse.core.errors import InputError, RgbtfuseError, unknown_name
from rgbtfuse.core.files import read_text
from rgbtfuse.core.settings import Settings
from rgbtfuse.tracking.contract import Box, TrackResult, View, WindowTracker

_LOG = "runtime.log"  # where the toolkit's MATLAB and Octave commands keep their diary too
_POLL_SECONDS = 0.2
_QUIT_SECONDS = 1


class Program(Settings):
    """A section of a registry file. Keys that only the toolkit reads, such as ``label``, are ignored."""

    model_config = pydantic.ConfigDict(extra="ignore")

    protocol: Literal["trax", "traxpython", "traxmatlab", "traxoctave"]
    command: str = pydantic.Field(min_length=1)
    paths: str = ""
    linkpaths: str = ""
    python: str | None = None
    matlab: str | None = None
    timeout: float = pydantic.Field(30, gt=0, le=86_400)
    stochastic: bool = False
    environment: dict[str, str]


def read_registry(path: Path) -> dict[str, dict[str, str]]:
    """Return the sections of a registry file, by name."""
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(read_text(path, limit=1 << 20), source=str(path))
    except configparser.Error as error:
        raise InputError(f"{path} is not a registry of trackers: {' '.join(str(error).split())}") from None
    return {name: dict(parser[name]) for name in parser.sections()}


def trax_class(registry: Path, name: str) -> type[WindowTracker]:
    """Return the tracker that runs the program called `name` in `registry`."""
    sections = read_registry(registry)
    if name not in sections:
        raise InputError(f"{registry}: {unknown_name('tracker', name, sections)}")
    environment = {
        key.removeprefix("env_").upper(): os.path.expandvars(value)
        for key, value in sections[name].items()
        if key.startswith("env_")
    }
    program = Program.parse(sections[name] | {"environment": environment}, f"{registry} [{name}]")
    attributes = {"program": program, "registry": registry.resolve(), "stochastic": program.stochastic}
    return type(name, (_TraxTracker,), attributes | {"__doc__": f"The TraX program {program.command}"})


def _command_line(program: Program, registry: Path) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and the environment with which the toolkit would start `program`."""
    command, environment = program.command, program.environment | {"TRAX": "1"}
    if program.protocol != "trax":
        from vot.tracker import adapters

        adapter = getattr(adapters, f"{program.protocol.removeprefix('trax').title()}Adapter")
        build = adapter(lambda tracker, command, **options: command)
        options = program.model_dump(include={"paths", "python", "matlab"})
        command = build(SimpleNamespace(source=str(registry)), command, environment, **options)
    if program.linkpaths:
        variable = "PATH" if os.name == "nt" else "LD_LIBRARY_PATH"
        folders = [str(registry.parent / folder) for folder in program.linkpaths.split(os.pathsep)]
        environment[variable] = os.pathsep.join(filter(None, [*folders, os.environ.get(variable)]))
    arguments = shlex.split(command)
    if (beside := registry.parent / arguments[0]).is_file() and os.path.dirname(arguments[0]):  # noqa: PTH120
        arguments[0] = str(beside)
    return arguments, dict(os.environ) | environment


def _end(process: subprocess.Popen, folder: Path) -> None:
    """Kill a program and whatever it started, and remove its folder."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
    process.wait()
    shutil.rmtree(folder, ignore_errors=True)


class _Session:
    """One run of a program, in a folder and a process group of its own."""

    def __init__(self, name: str, program: Program, registry: Path) -> None:
        import trax.client

        self._name, self._timeout, self._frames = name, program.timeout, 0
        self._folder = Path(tempfile.mkdtemp(prefix="rgbtfuse-trax-"))
        try:
            arguments, environment = _command_line(program, registry)
            with (self._folder / _LOG).open("ab") as log:
                self._process = subprocess.Popen(
                    arguments,
                    cwd=self._folder,
                    env=environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    bufsize=0,
                    start_new_session=True,
                )
        except (OSError, ValueError, RuntimeError) as error:
            shutil.rmtree(self._folder)
            raise InputError(f"{registry}: cannot start the tracker {name}: {error}") from error
        self._end = weakref.finalize(self, _end, self._process, self._folder)
        pipes: Any = self._process.stdin, self._process.stdout
        self.client = self.ask(lambda: trax.client.Client(tuple(pipe.fileno() for pipe in pipes)))
        if len(self.client.channels) != 1 or not {"path", "memory"} & set(self.client.image_formats):
            self.close()
            raise InputError(
                f"The tracker {name} asks for {' and '.join(self.client.channels)} images as "
                f"{' or '.join(self.client.image_formats)}. It must take one channel, as a path or in memory."
            )

    def images(self, view: View) -> dict[str, Any]:
        from trax.image import FileImage, MemoryImage

        if "path" not in self.client.image_formats:
            image = MemoryImage.create(cv2.cvtColor(view.whole_bgr(), cv2.COLOR_BGR2RGB))
        else:
            (self._folder / f"{self._frames:08d}.bmp").unlink(missing_ok=True)
            self._frames += 1
            path = self._folder / f"{self._frames:08d}.bmp"
            path.write_bytes(cv2.imencode(".bmp", view.whole_bgr())[1].data)
            image = FileImage.create(str(path))
        return {self.client.channels[0]: image}

    def ask(self, call: Callable[[], Any]) -> Any:
        """Make a call that waits for the program. It blocks in C, so it is watched from outside."""
        answer: Future = Future()

        def run() -> None:
            try:
                answer.set_result(call())
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        deadline = time.monotonic() + self._timeout
        try:
            while not wait([answer], _POLL_SECONDS).done:
                if self._process.poll() is not None:
                    raise self._failure("stopped")
                if time.monotonic() > deadline:
                    raise self._failure(f"did not answer in {self._timeout:g} s, the registry's timeout")
            if error := answer.exception():
                self._wait_for_exit()
                raise self._failure(f"broke off ({error})")
        except BaseException:
            self._end()
            wait([answer], _QUIT_SECONDS)
            raise
        return answer.result()

    def _failure(self, what: str) -> RgbtfuseError:
        if (status := self._process.poll()) is not None:
            what = f"stopped with exit status {status}"
        lines = (self._folder / _LOG).read_bytes()[-1000:].decode(errors="replace").strip().splitlines()
        return RgbtfuseError(
            f"The tracker {self._name} {what}." + (f" Its last words: {lines[-1]}" if lines else "")
        )

    def _wait_for_exit(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_QUIT_SECONDS)

    @property
    def running(self) -> bool:
        return self._end.alive

    def close(self) -> None:
        if self.running:
            self.client.quit()
            self._wait_for_exit()
            self._end()


class _TraxTracker(WindowTracker):
    program: ClassVar[Program]
    registry: ClassVar[Path]
    _session: _Session | None = None

    def __init__(self, settings: Any = None) -> None:
        super().__init__(self.program)

    @classmethod
    def missing(cls) -> str | None:
        try:
            executable = _command_line(cls.program, cls.registry)[0][0]
        except (RuntimeError, ValueError) as error:
            return f"{cls.registry}: {error}"
        return (
            None if shutil.which(executable) else f"{cls.registry} names {executable}, which is no program."
        )

    def init(self, view: View, box: Box) -> None:
        from trax.region import Polygon, Rectangle

        self.close()  # most programs take one target in their life
        self._session = session = _Session(type(self).__name__, self.program, self.registry)
        x, y, width, height = self._box = box
        if "rectangle" in session.client.region_formats:
            region = Rectangle.create(*box)
        else:
            region = Polygon.create([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
        images = session.images(view)
        session.ask(lambda: session.client.initialize(images, [(region, {})], {}))

    def update(self, view: View) -> TrackResult:
        session = self._session
        if session is None or not session.running:
            raise RgbtfuseError(f"The tracker {type(self).__name__} has stopped. Call init again.")
        images = session.images(view)
        objects, _ = session.ask(lambda: session.client.frame(images, {}, []))
        if not objects or (box := _bounds(objects[0][0])) is None:
            return TrackResult(self._box, 0.0, lost=True)
        self._box = box
        try:
            return TrackResult(box, float(objects[0][1]["confidence"]))
        except (KeyError, ValueError):
            return TrackResult(box)

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None


def _bounds(region: Any) -> Box | None:
    if region.type == "rectangle":
        return region.bounds()
    if region.type == "polygon":
        corners = np.array(list(region))
        return (*corners.min(axis=0), *np.ptp(corners, axis=0))
    if region.type == "mask":
        x, y, width, height = cv2.boundingRect(region.array())
        return x + region.offset()[0], y + region.offset()[1], width, height
    return None
