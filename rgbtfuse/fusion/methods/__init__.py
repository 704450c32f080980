"""Fusion methods. A new method is one module here whose ``METHOD`` is a subclass of `Method`."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.settings import Settings

DEFAULT_METHOD = "mdlatlrr"


class Reach(NamedTuple):
    """How to crop the sources so that part of the result comes out as it would from whole images."""

    margin: int
    """Pixels needed on each side of the part."""
    grid: int
    """The crop must start at a multiple of this."""
    in_bands: bool = False
    """The method runs on one thread, and the margin is small: fuse bands of rows side by side."""


class Method(ABC):
    """Fuses luminance planes. Types, colour and thermal gain are dealt with before and after."""

    settings_model: ClassVar[type[Settings]] = Settings

    reach: Reach | None = None
    """Set by a method whose every output pixel depends only on nearby input."""

    def __init__(self, settings: Any, *, stream: bool) -> None:
        """Keep `settings`, with any default that depends on `stream` filled in."""
        self.settings = settings

    @abstractmethod
    def __call__(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        """Fuse two or more C-contiguous float32 ``(H, W)`` planes in 0..1 into a new one, unclipped."""

    def reset(self) -> None:  # noqa: B027
        """Forget what was learned from earlier frames."""


def method_names() -> list[str]:
    """Return the name of every method."""
    return [module.name for module in pkgutil.iter_modules(__path__)]


def method_class(name: str) -> type[Method]:
    """Return the method called `name`."""
    if str(name).lower() not in method_names():
        raise unknown_name("method", name, method_names())
    return importlib.import_module(f"{__name__}.{name.lower()}").METHOD


def create_method(
    name: str, settings: Mapping[str, Any], *, stream: bool, also_known: Iterable[str] = ()
) -> Method:
    """Make a method, with the defaults of a stream or of stills. `also_known` names serve as suggestions."""
    method = method_class(name)
    for key in settings.keys() - method.settings_model.model_fields.keys():
        owners = {
            field: other
            for other in method_names()
            for field in method_class(other).settings_model.model_fields
        }
        if key in owners:
            raise InputError(f"The setting {key} belongs to the method {owners[key]}, not {name}. Remove it.")
        raise unknown_name("setting", key, [*owners, *also_known, "method"])
    return method(method.settings_model.parse(settings), stream=stream)
