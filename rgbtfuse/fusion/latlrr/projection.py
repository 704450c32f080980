"""Projection matrices: the two that ship, trained files, and the authors' MATLAB files."""

import io
import math
from pathlib import Path

import numpy as np

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_bytes
from rgbtfuse.fusion.matrix_files import MAX_BYTES, finite_matrix, load_matrix

_SHIPPED = ("l16", "l8")
_SIZES = range(4, 33, 2)


def projection_path(name: str) -> Path:
    """Return the file that the `projection` setting names."""
    if name.lower() in _SHIPPED:
        return Path(__file__).with_name("matrices") / f"{name.lower()}.npz"
    if not Path(name).exists():
        raise InputError(f"The projection {name} is not l16, l8 or a file that exists.")
    return Path(name)


def load_projection(path: Path) -> np.ndarray:
    """Return L as a float32 matrix that acts on patches flattened row by row."""
    from_matlab = path.suffix.lower() == ".mat"
    matrix = _read_matlab(path) if from_matlab else load_matrix(path, "projection")[0]
    size = math.isqrt(len(matrix))
    if size not in _SIZES or matrix.shape != (size**2, size**2):
        raise InputError(
            f"{path} holds a {matrix.shape[0]} x {matrix.shape[1]} matrix. A projection is n^2 x n^2, "
            f"for an even patch size n from {_SIZES[0]} to {_SIZES[-1]}."
        )
    if from_matlab:  # MATLAB flattens column by column
        return matrix.reshape((size,) * 4).transpose(1, 0, 3, 2).reshape(matrix.shape)
    return matrix


def _read_matlab(path: Path) -> np.ndarray:
    from scipy.io import loadmat, whosmat

    content = read_bytes(path, MAX_BYTES)
    try:
        variables = whosmat(io.BytesIO(content))
        if len(variables) != 1 or math.prod(variables[0][1]) > _SIZES[-1] ** 4:
            raise ValueError(f"it must hold one matrix, of at most {_SIZES[-1] ** 2} rows and columns")
        return finite_matrix(loadmat(io.BytesIO(content))[variables[0][0]])
    except Exception as error:  # SciPy raises a dozen types for damaged bytes
        raise InputError(f"{path} is damaged, or not a MATLAB projection matrix: {error}") from error
