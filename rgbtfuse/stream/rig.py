"""How a thermal camera's pixels map to a visible camera's, and the file that records it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

import cv2
import numpy as np
import pydantic
import yaml

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import write_file
from rgbtfuse.core.settings import Settings, read_yaml

VERSION = 1
_FEATHER = 0.08  # of the visible frame's shorter side
_LARGEST_FEATHER = 0.2  # of the side of the thermal field of view

Size = tuple[int, int]
"""Width and height."""

_Row = tuple[float, float, float]
_Size = tuple[pydantic.PositiveInt, pydantic.PositiveInt]


class _RigFile(Settings):
    version: Annotated[int, pydantic.Field(ge=1)] = VERSION
    confidence: Annotated[float, pydantic.Field(ge=0, le=1)] = 1.0
    visible_size: _Size | None = None
    thermal_size: _Size | None = None
    matrix: tuple[_Row, _Row, _Row]  # last, so that a file cut short is never a whole rig

    @pydantic.field_validator("visible_size", "thermal_size", mode="before")
    @classmethod
    def _read_size(cls, size: Any) -> Any:
        return re.split(r"\s*[xX,]\s*", size) if isinstance(size, str) else size

    @pydantic.field_validator("matrix", mode="before")
    @classmethod
    def _read_matrix(cls, matrix: Any) -> Any:
        rows = matrix.tolist() if isinstance(matrix, np.ndarray) else matrix
        if isinstance(rows, str):
            rows = rows.replace(",", " ").replace(";", " ").split()
        if isinstance(rows, list | tuple):
            rows = [rows[:3], rows[3:6], rows[6:]] if len(rows) == 9 else rows
            if len(rows) == 3 and all(
                isinstance(row, list | tuple | np.ndarray) and len(row) == 3 for row in rows
            ):
                return rows
        raise ValueError("It must be three rows of three numbers")


class Rig:
    """The transform from thermal to visible pixels.

    Parameters
    ----------
    matrix : array_like, shape (3, 3)
        Takes a thermal ``(x, y, 1)`` to a visible one. Pixel centres lie at whole numbers.
    confidence : float
        From 0 to 1.
    visible_size, thermal_size : (width, height), optional
        The frame sizes for which `matrix` holds. Frames of another size are refused.
    """

    def __init__(
        self,
        matrix: Any,
        confidence: float = 1.0,
        visible_size: Size | None = None,
        thermal_size: Size | None = None,
    ) -> None:
        self._content = _RigFile.parse(
            {
                "matrix": matrix,
                "confidence": confidence,
                "visible_size": visible_size,
                "thermal_size": thermal_size,
            }
        )
        self.matrix = np.array(self._content.matrix)
        self.matrix.flags.writeable = False
        if not np.linalg.cond(self.matrix) < 1e12:
            raise InputError("The rig's matrix has no inverse. Make the rig again with `rgbtfuse align`.")
        self.confidence = self._content.confidence
        self._name = "The rig"
        self._coverages: dict[tuple[Size, Size], np.ndarray] = {}

    def __repr__(self) -> str:
        return f"Rig({self.matrix.tolist()}, confidence={self.confidence})"

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a rig file."""
        values = read_yaml(Path(path))
        if isinstance(version := values.get("version"), int | float) and version > VERSION:
            raise InputError(f"{path} is a rig file of version {version}. Upgrade rgbtfuse to read it.")
        try:
            rig = cls(**_RigFile.parse(values).model_dump(exclude={"version"}))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        rig._name = f"The rig {path}"
        return rig

    def as_dict(self) -> dict[str, Any]:
        """Return what a rig file holds, ready for JSON."""
        return self._content.model_dump(mode="json", exclude_none=True)

    def save(self, path: str | Path, *, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
        """Write a rig file, never over one of `inputs`."""
        text = yaml.safe_dump(self.as_dict(), sort_keys=False, default_flow_style=None)
        write_file(Path(path), text, overwrite=overwrite, inputs=inputs)

    def warp(self, thermal: np.ndarray, visible_shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Move a thermal frame onto the visible frame's grid.

        Returns
        -------
        warped : ndarray
            Of the type of `thermal`. Outside the thermal field of view, its edge pixels are repeated.
        coverage : ndarray of float32, shape (H, W)
            1 well inside the thermal field of view, falling smoothly to 0 at its edge. Read-only.
        """
        sizes = (visible_shape[1], visible_shape[0]), (thermal.shape[1], thermal.shape[0])
        if sizes not in self._coverages:
            self._check_sizes(*sizes)
            self._coverages = {sizes: self._coverage(*sizes)}
        return self._move(thermal, sizes[0], cv2.INTER_LINEAR, cv2.BORDER_REPLICATE), self._coverages[sizes]

    def _move(self, image: np.ndarray, size: Size, interpolation: int, border: int) -> np.ndarray:
        if self.matrix[2].tolist() == [0, 0, 1]:
            return cv2.warpAffine(image, self.matrix[:2], size, flags=interpolation, borderMode=border)
        return cv2.warpPerspective(image, self.matrix, size, flags=interpolation, borderMode=border)

    def _check_sizes(self, visible: Size, thermal: Size) -> None:
        expected = {"visible": self._content.visible_size, "thermal": self._content.thermal_size}
        for (camera, size), found in zip(expected.items(), (visible, thermal), strict=True):
            if size and size != found:
                raise InputError(
                    f"{self._name} is for {camera} frames of {size[0]} x {size[1]}, but these are "
                    f"{found[0]} x {found[1]}. Make a rig for them with `rgbtfuse align`."
                )

    def _coverage(self, visible: Size, thermal: Size) -> np.ndarray:
        inside = self._move(np.ones(thermal[::-1], np.uint8), visible, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
        depths = [self.matrix[2] @ (x, y, 1) for x in (0, thermal[0]) for y in (0, thermal[1])]
        if not inside.any() or min(depths) <= 0 <= max(depths):
            raise InputError(
                f"{self._name} puts the thermal frame outside the visible one, or folds it over. "
                "Make it again with `rgbtfuse align`."
            )
        feather = max(1, round(min(_FEATHER * min(visible), _LARGEST_FEATHER * inside.sum() ** 0.5)))
        # The visible frame's own border is no edge to either measure of depth, so nothing fades there.
        depth = np.minimum(cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_5), feather) / feather
        # Distance alone would leave a crease at each corner; the local mean rounds them.
        mean = cv2.boxFilter(inside, cv2.CV_32F, (2 * feather + 1,) * 2, borderType=cv2.BORDER_REPLICATE)
        ramp = np.minimum(depth, np.maximum(2 * mean - 1, 0))
        coverage = ramp * ramp * (3 - 2 * ramp)
        coverage.flags.writeable = False
        return coverage
