"""Flags that several commands share, and flags made from settings models."""

import functools
import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from rgbtfuse.core.errors import InputError, unknown_name
from rgbtfuse.core.settings import Settings, mentions, read_yaml

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
TrackerName = Annotated[
    str | None, typer.Option(help="See `rgbtfuse trackers`.  [default: duet, or ladcf on a single input]")
]
_Config = Annotated[Path | None, typer.Option(help="YAML file of settings. Flags override it.")]


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    choices = [choice for choice in typing.get_args(field.annotation) if isinstance(choice, str)]
    default = "" if field.default is None else f"  [default: {field.default}]"
    option = typer.Option(help=f"{field.description}{default}", metavar="|".join(choices) or "VALUE")
    # Values stay text, so that the model alone validates them and every interface gives the same message.
    kind = bool | None if field.annotation is bool else str | None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def with_settings(*models: type[Settings]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command ``--config`` and a flag for each field of `models`.

    The command's `settings` parameter receives a dict of only those settings that the user gave.
    """
    fields = {name: field for model in models for name, field in model.model_fields.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(*, config: Path | None, **arguments: Any) -> None:
            settings = read_yaml(config) if config else {}
            for name in settings.keys() - fields.keys():
                raise InputError(f"{config}: {unknown_name('setting', name, fields)}")
            for name, field in fields.items():
                if (value := arguments.pop(name)) is not None:
                    settings[name] = value.split(",") if mentions(field.annotation, tuple) else value
            command(settings=settings, **arguments)

        own = inspect.signature(command).parameters
        parameters = [
            *(parameter for name, parameter in own.items() if name != "settings"),
            inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Config),
            *(_flag(name, field) for name, field in fields.items()),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
