"""Digests of everything that a trajectory depends on: settings, code and data."""

import functools
import hashlib
import importlib.metadata
import json
import os
import platform
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rgbtfuse.evaluation.sequences import AnnotatedSequence

if TYPE_CHECKING:
    from rgbtfuse.tracking.adapter import Tracker

_PACKAGE = Path(__file__).resolve().parents[1]
_SHAPING_PACKAGES = ("core", "fusion", "media", "stream", "tracking", "evaluation")
_LIBRARIES = ("rgbtfuse", "numpy", "scipy", "numba", "simplejpeg")
_PYTHON_SUFFIXES = (".py", ".npz")


def digest(*parts: Any) -> str:
    """Return a short digest of arrays and of values fit for JSON."""
    hasher = hashlib.sha256()
    for part in parts:
        array = isinstance(part, np.ndarray)
        hasher.update(
            np.nan_to_num(part, nan=-1e9).tobytes() if array else json.dumps(part, sort_keys=True).encode()
        )
    return hasher.hexdigest()[:16]


def _contents(paths: Iterable[Path]) -> str:
    sums = []
    for path in paths:
        checksum = 0
        with path.open("rb", buffering=0) as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
        sums.append(checksum)
    return digest(sums)


def _sources(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in _PYTHON_SUFFIXES)


@functools.cache
def _versions() -> dict[str, str]:
    import cv2

    code = _contents(path for package in _SHAPING_PACKAGES for path in _sources(_PACKAGE / package))
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {
        "rgbtfuse_code": code,
        **libraries,
        "opencv": cv2.__version__,
        "python": platform.python_version(),
    }


def identify(tracker: "Tracker") -> dict[str, Any]:
    """Return what decides a tracker's boxes: its name, input, settings in effect, files and versions."""
    from rgbtfuse.fusion.methods import method_class  # here, so that scoring alone loads no Numba

    settings = tracker.settings
    unused: Iterable[str] = ()
    if tracker.input == "visible":
        unused = tracker.fuser.settings
    elif tracker.input != "fused":
        unused = ["method", *method_class(settings["method"]).settings_model.model_fields]
    settings = {key: value for key, value in settings.items() if key not in unused}
    files = {key: _named_content(Path(value)) for key, value in settings.items() if _is_path(key, value)}
    versions = dict(_versions())
    if tracker.name.endswith("-deep"):
        versions["torch"] = importlib.metadata.version("torch")
    if code := list(_outside_code(tracker.name)):
        versions["tracker_code"] = _contents(code)
    return {
        "tracker": tracker.name,
        "input": tracker.input,
        "settings": settings,
        "files": files,
        "versions": versions,
    }


def exists(value: object) -> bool:
    """Return whether a setting's value names a file or folder."""
    # Path.exists raises on text that is too long for a name.
    return isinstance(value, str | Path) and os.path.exists(value)  # noqa: PTH110


def _is_path(key: str, value: Any) -> bool:
    # The registry's `paths` and `linkpaths` are folders of any size, not settings of the tracker.
    return exists(value) and Path(value).is_absolute() and not key.endswith("paths")


def _named_content(path: Path) -> str:
    return _contents(sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path])


def _outside_code(name: str) -> Iterator[Path]:
    """Yield a plug-in's module or package, or the files that a TraX program's command names."""
    from rgbtfuse.tracking.registry import tracker_class

    method: Any = tracker_class(name)
    if hasattr(method, "program"):
        folders = [
            method.registry.parent / folder for folder in ["", *method.program.paths.split(os.pathsep)]
        ]
        for word in re.split(r"[\s\"'();,]+", method.program.command):
            names = (word, f"{word.replace('.', '/')}.py", f"{word}.m")
            paths = (folder / name for folder in folders for name in names)
            yield from (path for path in paths if exists(path) and path.is_file())
        return
    module = getattr(method, "outside_class", method).__module__
    package = getattr(sys.modules[module.partition(".")[0]], "__file__", None) or ""
    if package.endswith("__init__.py"):
        yield from _sources(Path(package).parent) if Path(package).resolve().parent != _PACKAGE else ()
    elif file := getattr(sys.modules[module], "__file__", None):
        yield Path(file)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Describe each value in which two nested mappings differ."""
    found = []
    for key in dict.fromkeys([*old, *new]):
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            found += (
                [f"the content of {name}" for name in now if before.get(name) != now[name]]
                if key == "files"
                else differences(before, now)
            )
        elif before != now:
            found.append(f"{key} was {before}, and is now {now}")
    return found


def _frame_files(sequence: AnnotatedSequence) -> list[Path]:
    return [
        frame
        for frames in (sequence.visible, sequence.thermal)
        for frame in frames
        if isinstance(frame, Path)
    ]


def truth_digest(sequence: AnnotatedSequence) -> str:
    """Return a digest of the boxes that start and judge a tracker."""
    return digest(sequence.truth)


def starts_digest(sequence: AnnotatedSequence) -> str:
    """Return a digest of the other files that start a tracker."""
    return digest(sequence.other_truths.get("init"), sequence.anchors)


def frames_digest(sequence: AnnotatedSequence) -> str:
    """Return a digest of the frames' content, in order."""
    return _contents(_frame_files(sequence))


def frames_signature(sequence: AnnotatedSequence) -> str:
    """Return a digest that changes whenever a frame's file is touched, without reading any."""
    statuses = map(Path.stat, _frame_files(sequence))
    return digest([(one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in statuses])
