"""Learned matrices on disk: a NumPy ``.npz`` with a format version and the recipe that made it."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_bytes, write_file

FORMAT_VERSION = 1
MAX_BYTES = 32 << 20


def save_matrix(
    path: Path,
    kind: str,
    matrix: np.ndarray,
    recipe: Mapping[str, Any],
    *,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> None:
    """Write a ``projection`` or a ``dictionary``."""
    content = io.BytesIO()
    np.savez(
        content,
        version=FORMAT_VERSION,
        kind=kind,
        matrix=matrix.astype(np.float32),
        recipe=json.dumps(recipe),
    )
    write_file(path, content.getvalue(), overwrite=overwrite, inputs=inputs)


def load_matrix(path: Path, kind: str) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the finite float32 matrix in a file of this `kind`, and its recipe."""
    content = io.BytesIO(read_bytes(path, MAX_BYTES))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MB")
        content.seek(0)
        stored = np.load(content, allow_pickle=False)
        if (version := int(stored["version"])) != FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, not {FORMAT_VERSION}. Upgrade rgbtfuse.")
        if (found := str(stored["kind"])) != kind:
            raise InputError(f"{path} holds a {found}, not a {kind}. Make one with `rgbtfuse train`.")
        return finite_matrix(stored["matrix"]), json.loads(str(stored["recipe"]))
    except InputError:
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen types for damaged bytes
        raise InputError(f"{path} is damaged, or not a {kind} from `rgbtfuse train`: {error}") from error


def finite_matrix(values: np.ndarray) -> np.ndarray:
    """Return `values` as a float32 matrix, or raise a `ValueError`."""
    if values.ndim != 2 or values.dtype.kind not in "fiu" or not (np.abs(values) < 1e6).all():
        raise ValueError("its matrix is not a table of finite numbers")
    return values.astype(np.float32)
