"""Trackers by name. A tracker's module is imported only when it is asked for."""

import pkgutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.settings import Settings
from rgbtfuse.stream.fuser import Fuser
from rgbtfuse.stream.fuser import settings_models as fuser_settings_models
from rgbtfuse.tracking.adapter import Tracker
from rgbtfuse.tracking.contract import BaseTracker, PairTracker, WindowTracker
from rgbtfuse.tracking.plugins import installed_plugins, plugin_class
from rgbtfuse.tracking.trax import read_registry, trax_class

DEFAULT_TRACKER = "duet"
INPUTS = ("visible", "thermal", "fused")

_BUILT_IN = {
    "ladcf": "dcf.ladcf:Ladcf",
    "gfsdcf": "dcf.gfsdcf:GfsDcf",
    "ladcf-deep": "dcf.deep:LadcfDeep",
    "gfsdcf-deep": "dcf.deep:GfsDcfDeep",
    "duet": "duet.tracker:Duet",
    "csrt": "opencv:Csrt",
    "kcf": "opencv:Kcf",
    "mil": "opencv:Mil",
    "nano": "opencv:Nano",
    "vit": "opencv:Vit",
}


class Listing(NamedTuple):
    """A tracker, and what it needs before it can run, if anything."""

    name: str
    description: str
    needs: str | None


def default_tracker(*inputs: str) -> str:
    """Return the tracker for a user who names none. Duet would ignore the choice of one camera."""
    return "ladcf" if {"visible", "thermal"} & set(map(str.lower, inputs)) else DEFAULT_TRACKER


def tracker_names() -> list[str]:
    """Return the names of the built-in trackers, and of those that installed packages register."""
    return list(_BUILT_IN | installed_plugins())


def tracker_class(name: str) -> type[WindowTracker | PairTracker]:
    """Return the class of a tracker: a name, ``module:Class``, or ``REGISTRY.ini:NAME``."""
    source, _, member = str(name).rpartition(":")
    if source.lower().endswith(".ini"):
        return trax_class(Path(source), member)
    if source:
        return plugin_class(name)
    if (key := str(name).lower()) in _BUILT_IN:
        return pkgutil.resolve_name(f"rgbtfuse.tracking.{_BUILT_IN[key]}")
    if reference := installed_plugins().get(key):
        return plugin_class(reference)
    raise unknown_name("tracker", name, tracker_names())


def list_trackers(registries: Iterable[Path] = ()) -> list[Listing]:
    """Describe every tracker that has a name, and every program in the `registries`."""
    programs = [f"{registry}:{name}" for registry in registries for name in read_registry(registry)]
    return [_describe(name) for name in tracker_names() + programs]


def _describe(name: str) -> Listing:
    try:
        method = tracker_class(name)
    except InputError as error:
        return Listing(name, "", str(error))
    flags = " and ".join(f"--{name.replace('_', '-')} FILE" for name in getattr(method, "model_files", ()))
    needs = method.missing() or (f"It needs its ONNX model: {flags}." if flags else None)
    return Listing(name, (method.__doc__ or "").strip().partition("\n")[0], needs)


def settings_models() -> list[type[Settings]]:
    """Return the settings of every tracker. `create_tracker` takes those of a `Fuser` too."""
    return list(dict.fromkeys(tracker_class(name).settings_model for name in _BUILT_IN))


def settings_for(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` without those that belong only to other trackers than `name`."""
    others = {key for model in settings_models() for key in model.model_fields}
    others -= tracker_class(name).settings_model.model_fields.keys()
    return {key: value for key, value in settings.items() if key not in others}


def create_tracker(name: str = DEFAULT_TRACKER, input: str = "fused", **settings: Any) -> Tracker:
    """Make a tracker that follows one target through frame pairs.

    Parameters
    ----------
    name : str
        A name that ``rgbtfuse trackers`` lists, a Python class as ``module:Class``, or a TraX program as
        ``REGISTRY.ini:NAME``.
    input : {"fused", "visible", "thermal"}
        The image that the tracker sees. A two-modality tracker always reads both frames.
    **settings
        Those of `Fuser`, and the tracker's own.

    Returns
    -------
    Tracker
        Call ``init(visible, thermal, box)``, then ``update(visible, thermal)`` for each pair.
    """
    method = tracker_class(name)
    if str(input).lower() not in (*INPUTS, *(["both"] if issubclass(method, PairTracker) else [])):
        raise unknown_name("input", input, INPUTS)
    if needs := method.missing():
        raise InputError(f"The tracker {name} cannot run. {needs}")
    own, fusion = method.settings_model.take(settings)
    if fusion:
        _refuse_foreign_settings(name, method, fusion)
    return Tracker(name, input.lower(), method(own), Fuser(**fusion))


def _refuse_foreign_settings(name: str, method: type[BaseTracker], settings: Mapping[str, Any]) -> None:
    known = {key for model in fuser_settings_models() for key in model.model_fields}
    for key in settings.keys() - known:
        if any(key in model.model_fields for model in settings_models()):
            raise InputError(f"The setting {key} belongs to another tracker than {name}. Remove it.")
        raise unknown_name("setting", key, known | method.settings_model.model_fields.keys())
