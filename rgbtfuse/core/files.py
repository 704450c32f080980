"""Reading small files, and writing any file whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rgbtfuse.core.errors import InputError


def read_bytes(path: Path, limit: int) -> bytes:
    """Return the content of a file of at most `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit >> 20} MB for this kind of file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path, limit: int = 64 << 20) -> str:
    """Return the content of a UTF-8 text file of at most `limit` bytes."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def check_output(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that is an input, a folder, or an existing file without `overwrite`."""
    if not path.exists():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input, and would be lost. Choose another output.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
    if not overwrite:
        raise InputError(f"{path} exists. Choose another output, or pass --overwrite.")


@contextmanager
def writing(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a hidden ``.partial`` file beside `path`, which becomes `path` if the block succeeds."""
    check_output(path, overwrite=overwrite, inputs=inputs)
    partial = path.with_name(f".{path.name[:48]}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def write_file(path: Path, content: str | bytes, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Write text (as UTF-8) or bytes whole."""
    with writing(path, overwrite=overwrite, inputs=inputs) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
