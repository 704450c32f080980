"""Settings models, and the YAML files that fill them."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, get_args, get_origin

import pydantic
import yaml

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.files import read_text

MAX_YAML_BYTES = 1 << 20


def mentions(annotation: Any, kind: type) -> bool:
    """Say whether a type annotation has `kind` anywhere in it."""
    return (get_origin(annotation) or annotation) is kind or any(
        mentions(argument, kind) for argument in get_args(annotation)
    )


class Settings(pydantic.BaseModel):
    """A group of settings. Each field's name, default and description serve Python, YAML and flags."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _as_people_write_it(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        schema = cls.model_fields[str(info.field_name)].annotation
        choices = [choice for choice in getattr(schema, "__args__", ()) if isinstance(choice, str)]
        if isinstance(value, bool) and "on" in choices:  # YAML reads a bare on or off as a boolean
            return "on" if value else "off"
        if isinstance(value, str) and value.lower() in choices:
            return value.lower()
        if isinstance(value, str) and mentions(schema, tuple) and not mentions(schema, str):
            return re.split(r"[,;\s]+", value.strip("[]() "))
        return str(value) if isinstance(value, Path) else value

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: object = None) -> Self:
        """Validate `values`, raising an `InputError` that names the setting and its `origin`, if any."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            # A misspelt key also leaves the real one missing, and the misspelling is the cause.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            name = ".".join(str(part) for part in fault["loc"])
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                message = str(unknown_name("setting", name, cls.model_fields))
            elif fault["type"] == "missing":
                message = f"The setting {name!r} is missing."
            elif name:
                message = f"The setting {name} cannot be {fault['input']!r:.80}. {message}."
            raise InputError(f"{origin}: {message}" if origin else message) from None

    @classmethod
    def take(cls, values: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """Parse this group's keys out of `values`; return it and the keys left over."""
        own = {name: value for name, value in values.items() if name in cls.model_fields}
        return cls.parse(own), {name: value for name, value in values.items() if name not in own}


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML mapping, with its keys in the spelling of Python (``Thermal-Gain`` is ``thermal_gain``)."""
    text = read_text(path, MAX_YAML_BYTES).expandtabs(2)
    try:
        content, tree = yaml.safe_load(text), yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if tree is None or not isinstance(content, dict):
        raise InputError(f"{path} holds no settings. Write one 'name: value' on each line.")
    for name, count in Counter(_python_name(key.value) for key, _ in tree.value).items():
        if count > 1:
            raise InputError(f"{path} sets {name} twice. Keep one.")
    return {_python_name(key): value for key, value in content.items()}


def _python_name(key: object) -> str:
    return re.sub("[- ]", "_", str(key).lower())
