"""The synthetic scenes as a data set in VOT layout."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from rgbtfuse.core.files import write_file
from rgbtfuse.workflows.synthetic.scenes import FPS, film


def write_sequence(root: Path, name: str, *, step: int = 1, scale: float = 1, quality: int = 90) -> None:
    """Write the scene `name` into its folder under `root`, replacing an earlier copy.

    A `step` between frames above 1, a `scale` below 1 and a lower JPEG `quality` make it smaller.
    """
    folder, boxes, tags = root / name, [], []
    for number, frame in enumerate(film(name, step=step), 1):
        for channel, image in ("color", frame.visible), ("ir", frame.thermal):
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            options = cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, int(scale < 1)
            content = cv2.imencode(".jpg", image, options)[1].tobytes()
            write_file(folder / channel / f"{number:08d}.jpg", content, overwrite=True)
        boxes.append(",".join(f"{value:g}" for value in np.multiply(frame.box, scale).round(2)))
        tags.append(f"{frame.hampered:d}")
    properties = [
        "channels.color=color/%08d.jpg",
        "channels.ir=ir/%08d.jpg",
        f"fps={FPS // step}",
        f"name={name}",
    ]
    _write_lines(folder / "sequence", ["format=default", *properties])
    _write_lines(folder / f"{name}.tag", tags)
    _write_lines(folder / "groundtruth.txt", boxes)


def write_list(root: Path, names: Iterable[str]) -> None:
    """Write the list of sequences that makes `root` a data set."""
    _write_lines(root / "list.txt", names)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    write_file(path, "".join(f"{line}\n" for line in lines), overwrite=True)
