"""A TraX program that finds the brightest patch. MODE makes it misbehave; it notes its processes in NOTES."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import trax
from PIL import Image

mode, notes = os.environ["MODE"], Path(os.environ["NOTES"])
helper = subprocess.Popen(["sleep", "300"])
with (notes / "pids").open("a") as file:
    print(os.getpid(), helper.pid, file=file)
(notes / "folder").write_text(str(Path.cwd()))
print("Trackers print things that are not TraX.", flush=True)
if mode == "dies-at-once":
    sys.exit("no licence")

server = trax.Server(
    [mode if mode in ("polygon", "mask") else "rectangle"],
    [trax.Image.MEMORY if mode == "memory" else trax.Image.PATH],
    image_channels=["color", "ir"] if mode == "two-channels" else ["color"],
)
while (request := server.wait()).type != trax.TraxStatus.QUIT:
    given = request.image["color"]
    rgb = given.array() if mode == "memory" else np.array(Image.open(given.path()))
    np.save(notes / "last.npy", rgb)
    if request.type == trax.TraxStatus.INITIALIZE:
        (notes / "arguments").write_text(str(request.properties.get("speed", "")))
    elif mode == "hangs":
        (notes / "hanging").touch()
        time.sleep(300)
    elif mode == "dies":
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(3)
    rows, columns = np.nonzero(rgb[..., 1] > 110)
    x0, y0, x1, y1 = map(float, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))
    region = trax.Rectangle.create(x0, y0, x1 - x0, y1 - y0)
    if mode == "polygon":
        region = trax.Polygon.create([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    elif mode == "mask":
        region = trax.Mask.create(np.ones((int(y1 - y0), int(x1 - x0)), np.uint8), int(x0), int(y0))
    server.status([(region, {"confidence": 0.75})])
