"""Writing an image's base and detail layers, and a sheet that shows them together."""

import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rgbtfuse.fusion.images import check_image
from rgbtfuse.fusion.methods.mdlatlrr import MdlatlrrSettings
from rgbtfuse.fusion.stills import decompose
from rgbtfuse.media.images import read_image, write_image
from rgbtfuse.workflows.drawing import canvas_of, draw_caption
from rgbtfuse.workflows.outputs import check_folder, check_outputs, describe

_TILE_SIDE = 480
_GAP = 4


def decompose_file(
    source: str | Path, folder: str | Path, *, overwrite: bool = False, **settings: Any
) -> list[Path]:
    """Decompose an image file into `folder`, as ``rgbtfuse decompose`` does; return the files written.

    Each layer is written twice: as a float TIFF in the image's units, so that the layers sum to the image,
    and as a PNG to look at. ``sheet.png`` shows them side by side.
    """
    source, folder = Path(source), Path(folder)
    chosen = MdlatlrrSettings.parse(settings)
    names = ["base", *(f"detail_{level}" for level in range(1, chosen.levels + 1))]
    paths = [folder / f"{name}{suffix}" for name in names for suffix in (".tif", ".png")]
    paths.append(folder / "sheet.png")
    check_folder(folder, ())
    check_outputs(paths, overwrite=overwrite, inputs=[source])

    image = check_image(read_image(source), str(source))
    parts = decompose(image, **settings)
    used = {"levels": chosen.levels, "stride": chosen.stride or 1, "projection": chosen.projection}
    description = describe(used | {"precision": "exact"})

    def write(name: str, pixels: np.ndarray) -> None:
        write_image(folder / name, pixels, overwrite=overwrite, description=description)

    black, white = (0, 255) if image.dtype == np.uint8 else (float(image.min()), float(image.max()))
    tiles = [_tile(_stretch(image, black, white), "image")]
    for name, layer in zip(names, (parts.base, *parts.details), strict=True):
        write(f"{name}.tif", layer.astype(np.float32))
        if name == "base":
            picture, caption = _stretch(layer, black, white), name
        else:
            reach = float(np.percentile(np.abs(layer), 99.5))
            picture, caption = _stretch(layer, -reach, reach), f"{name.replace('_', ' ')}: +-{reach:.3g}"
        write(f"{name}.png", picture)
        tiles.append(_tile(picture, caption))
    write("sheet.png", _grid(tiles))
    return paths


def _stretch(layer: np.ndarray, black: float, white: float) -> np.ndarray:
    """Return uint8 pixels; a range of nothing is mid-grey."""
    scale = 255 / (white - black) if white > black else 0.0
    return np.clip((layer - (black + white) / 2) * scale + 128, 0, 255).astype(np.uint8)


def _tile(picture: np.ndarray, caption: str) -> np.ndarray:
    scale = _TILE_SIDE / max(picture.shape[:2])
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    tile = canvas_of(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
    draw_caption(tile, caption)
    return np.pad(tile, ((_GAP, _GAP), (_GAP, _GAP), (0, 0)), constant_values=255)


def _grid(tiles: list[np.ndarray]) -> np.ndarray:
    columns = len(tiles) if len(tiles) < 4 else math.ceil(math.sqrt(len(tiles)))
    tiles = tiles + [np.full_like(tiles[0], 255)] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])
