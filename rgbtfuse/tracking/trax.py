"""Trackers that are programs: named in a vot-toolkit registry file, and spoken to in TraX."""

import configparser
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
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
# Leads the program's process group, and ends it when its input closes: even if this process is killed.
_GUARD = 'read -r _; rm -rf -- "$0"; kill -9 0'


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
    arguments: dict[str, str]
    environment: dict[str, str] = pydantic.Field(exclude=True)  # may hold secrets, so it is never stored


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
    section = sections[name]
    arguments = {key[4:]: value for key, value in section.items() if key.startswith("arg_")}
    environment = {
        key[4:].upper(): os.path.expandvars(value) for key, value in section.items() if key.startswith("env_")
    }
    values = section | {"arguments": arguments, "environment": environment}
    program = Program.parse(values, f"{registry} [{name}]")
    attributes = {"program": program, "registry": registry.resolve(), "stochastic": program.stochastic}
    return type(name, (_TraxTracker,), attributes | {"__doc__": f"The TraX program {program.command}"})


def _command_line(program: Program, registry: Path) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and the environment with which the toolkit would start `program`."""
    command, environment = program.command, program.environment | {"TRAX": "1"}
    if program.protocol != "trax":
        from vot.tracker import adapters

        adapter = getattr(adapters, f"{program.protocol.removeprefix('trax').title()}Adapter")
        build = adapter(lambda tracker, command, **options: command)
        options = program.model_dump(include={"paths", "matlab"})
        options["python"] = program.python or shlex.quote(sys.executable)
        command = build(SimpleNamespace(source=str(registry)), command, environment, **options)
    if program.linkpaths:
        variable = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
        folders = [str(registry.parent / folder) for folder in program.linkpaths.split(os.pathsep)]
        environment[variable] = os.pathsep.join(filter(None, [*folders, os.environ.get(variable)]))
    arguments = shlex.split(command)
    if (beside := registry.parent / arguments[0]).is_file() and "/" in arguments[0]:
        arguments[0] = str(beside)
    return arguments, dict(os.environ) | environment


class _Session:
    """One run of a program, in a folder and a process group of its own."""

    def __init__(self, name: str, program: Program, registry: Path) -> None:
        import trax.client

        self._name, self._timeout, self._frames = name, program.timeout, 0
        self.client: Any = None
        self._waiter: threading.Thread | None = None
        self._start(program, registry)
        self.running = True
        pipes: Any = self._process.stdin, self._process.stdout
        descriptors = tuple(pipe.fileno() for pipe in pipes)
        # The library cannot do without a log; given no function, it prints the dialogue.
        self.client = self.ask(lambda: trax.client.Client(descriptors, log=lambda text: None))
        if len(self.client.channels) != 1 or not {"path", "memory"} & set(self.client.image_formats):
            self.close()
            raise InputError(
                f"The tracker {name} asks for {' and '.join(self.client.channels)} images as "
                f"{' or '.join(self.client.image_formats)}. It must take one channel, as a path or in memory."
            )

    def _start(self, program: Program, registry: Path) -> None:
        arguments, environment = _command_line(program, registry)
        self._folder = Path(tempfile.mkdtemp(prefix="rgbtfuse-trax-"))
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, self._folder], stdin=subprocess.PIPE, process_group=0
        )
        try:
            with (self._folder / _LOG).open("ab") as log:
                self._process = subprocess.Popen(
                    arguments,
                    cwd=self._folder,
                    env=environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    bufsize=0,
                    process_group=self._guard.pid,
                )
        except (OSError, ValueError) as error:
            self._guard.communicate()
            raise InputError(f"{registry}: cannot start the tracker {self._name}: {error}") from error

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

        self._waiter = threading.Thread(target=run, daemon=True)
        self._waiter.start()
        deadline = time.monotonic() + self._timeout
        try:
            while not wait([answer], _POLL_SECONDS).done:
                if self._process.poll() is not None:
                    raise self._failure("stopped")
                if time.monotonic() > deadline:
                    raise self._failure(f"did not answer within its timeout of {self._timeout:g} s")
            if error := answer.exception():
                self._wait_for_exit()
                raise self._failure(f"broke off ({error})")
        except BaseException:
            self._kill()
            raise
        return answer.result()

    def _failure(self, what: str) -> RgbtfuseError:
        if status := self._process.poll():
            what = f"stopped with exit status {status}"
        with (self._folder / _LOG).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 1000))
            lines = log.read().decode(errors="replace").strip().splitlines()
        last_words = f" Its last output: {lines[-1]}" if lines else ""
        return RgbtfuseError(f"The tracker {self._name} {what}.{last_words}")

    def _wait_for_exit(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_QUIT_SECONDS)

    def close(self) -> None:
        """Ask the program to quit, then end whatever is left of it."""
        if self.running:
            self.client.quit()
            self._wait_for_exit()
            self._kill()

    def _kill(self) -> None:
        self.running = False
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._process.kill()  # in case it left the group
        if self._waiter:
            self._waiter.join(_QUIT_SECONDS)
        if self.client:
            self.client.quit()  # or it would write its farewell later, to a descriptor by then reused
        with self._guard, self._process:  # closes their pipes, and reaps them
            pass
        shutil.rmtree(self._folder, ignore_errors=True)


class _TraxTracker(WindowTracker):
    program: ClassVar[Program]
    registry: ClassVar[Path]
    _session: _Session | None = None

    def __init__(self, settings: Any = None) -> None:
        super().__init__(self.program)

    @classmethod
    def missing(cls) -> str | None:
        if os.name != "posix":
            return "TraX programs need Linux or macOS."
        try:
            executable = _command_line(cls.program, cls.registry)[0][0]
        except (RuntimeError, ValueError) as error:
            return f"{cls.registry}: {error}"
        if not shutil.which(executable):
            return f"{cls.registry} names {executable}, which is not an executable program."
        return None

    def init(self, view: View, box: Box) -> None:
        from trax.region import Polygon, Rectangle

        self.close()  # most programs take one target in their life
        self._session = session = _Session(type(self).__name__, self.program, self.registry)
        self._close = weakref.finalize(self, session.close)
        x, y, width, height = self._box = box
        if "rectangle" in session.client.region_formats:
            region = Rectangle.create(*box)
        else:
            region = Polygon.create([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
        images = session.images(view)
        session.ask(lambda: session.client.initialize(images, [(region, {})], self.program.arguments))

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
            self._close()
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
