"""Trackers by name. A tracker's module is imported only when it is asked for."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.settings import Settings
from rgbtfuse.stream.fuser import Fuser
from rgbtfuse.tracking.adapter import Tracker
from rgbtfuse.tracking.contract import PairTracker, WindowTracker

DEFAULT_TRACKER = "ladcf"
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


def tracker_names() -> list[str]:
    """Return the name of every tracker."""
    return list(_BUILT_IN)


def tracker_class(name: str) -> type[WindowTracker | PairTracker]:
    """Return the class of the tracker called `name`."""
    if str(name).lower() not in _BUILT_IN:
        raise unknown_name("tracker", name, tracker_names())
    return pkgutil.resolve_name(f"rgbtfuse.tracking.{_BUILT_IN[name.lower()]}")


def settings_models() -> list[type[Settings]]:
    """Return the settings of every tracker. `create_tracker` takes those of a `Fuser` too."""
    models = []
    for name in _BUILT_IN:
        try:
            models.append(tracker_class(name).settings_model)
        except ImportError:
            continue
    return list(dict.fromkeys(models))


def settings_for(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` without those that belong only to other trackers than `name`."""
    others = {key for model in settings_models() for key in model.model_fields}
    others -= tracker_class(name).settings_model.model_fields.keys()
    return {key: value for key, value in settings.items() if key not in others}


def create_tracker(name: str = DEFAULT_TRACKER, input: str = "fused", **settings: Any) -> Tracker:
    """Make a tracker."""
    method = tracker_class(name)
    if str(input).lower() not in (*INPUTS, *(["both"] if issubclass(method, PairTracker) else [])):
        raise unknown_name("input", input, INPUTS)
    if needs := method.missing():
        raise InputError(f"The tracker {name} cannot run. {needs}")
    own, fusion = method.settings_model.take(settings)
    return Tracker(name, input.lower(), method(own), Fuser(**fusion))
