"""The `rgbtfuse` command. Only the command that runs is imported, which keeps start-up short."""

import importlib
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from rgbtfuse.core.errors import RgbtfuseError, opencv_repair

# Each name is a module of this package whose `command` is a function, or a Typer of subcommands.
COMMANDS = {
    "demo": "Generate sequences, then fuse, track and score them.",
    "fuse": "Fuse images, folders or videos.",
    "track": "Follow a target through two folders or two videos.",
    "live": "Fuse and track live cameras or streams.",
    "eval": "Run trackers on a benchmark and score them.",
    "report": "Score stored trajectories, and write tables and plots.",
    "metrics": "Measure the quality of fused images.",
    "compare": "Fuse a set with several methods, side by side on one page.",
    "align": "Find the transform from thermal to visible pixels.",
    "decompose": "Split an image into its base and detail layers.",
    "train": "Learn a projection matrix or a dictionary.",
    "reproduce": "Rerun the papers' tables and ablations.",
    "trackers": "List the trackers, and what each missing one needs.",
    "cameras": "List the cameras on this machine.",
    "dataset": "Check a benchmark before a long run.",
    "vot": "Work with the stock VOT toolkit.",
}


class _LazyGroup(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in COMMANDS:
            command = importlib.import_module(f"rgbtfuse.cli.{name}").command
            holder = typer.Typer(add_completion=False, rich_markup_mode=None)
            if isinstance(command, typer.Typer):
                holder.add_typer(command, name=name, help=COMMANDS[name])
            else:
                holder.command(name, help=f"{COMMANDS[name]}\n\n{command.__doc__ or ''}")(command)
            self.commands[name] = typer.main.get_group(holder).commands[name]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:  # a usage error repeats the argument at fault
            error.message = _without_passwords(error.message)
            raise


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("rgbtfuse", version("rgbtfuse"))
        raise typer.Exit


def _rgbtfuse(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Fuse RGB and thermal frames, track on them, and score the trackers."""


def main() -> None:
    """Run the command line. Bad input prints one message and exits with status 2."""
    logging.basicConfig(format="%(message)s")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.callback(cls=_LazyGroup, no_args_is_help=True)(_rgbtfuse)
    group = typer.main.get_group(app)
    group.commands = {name: TyperCommand(name, help=summary) for name, summary in COMMANDS.items()}
    try:
        group(prog_name="rgbtfuse")
    except (RgbtfuseError, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory for these inputs. Use smaller ones, or fewer workers.")
    except ImportError as error:
        if (repair := opencv_repair(error)) is None:
            raise
        _fail(repair)


def _fail(message: str) -> None:
    print(f"Error: {_without_passwords(message)}", file=sys.stderr)
    sys.exit(2)


def _without_passwords(message: str) -> str:
    """Redact every address on the command line, even one that was given in place of something else."""
    from rgbtfuse.media.live_urls import is_url, redact

    values = (word.partition("=")[2] if word.startswith("-") else word for word in sys.argv[1:])
    for url in filter(is_url, values):
        for form in (url, str(Path(url))):
            message = message.replace(form, redact(form))
    return message
