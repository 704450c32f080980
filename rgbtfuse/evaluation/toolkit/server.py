"""Any of our trackers as a TraX program that takes the ``color`` and ``ir`` channels."""

import json
import os
from pathlib import Path

import numpy as np
import trax

from rgbtfuse.evaluation.regions import as_stored, starting_box
from rgbtfuse.evaluation.sequences import load_pair
from rgbtfuse.tracking.registry import DEFAULT_TRACKER, create_tracker


def serve() -> None:
    """Answer the toolkit until it quits.

    The registry chooses the tracker with the variables ``RGBTFUSE_TRACKER``, ``RGBTFUSE_INPUT`` and
    ``RGBTFUSE_SETTINGS``, a JSON object.
    """
    name, input = (
        os.environ.get("RGBTFUSE_TRACKER", DEFAULT_TRACKER),
        os.environ.get("RGBTFUSE_INPUT", "fused"),
    )
    settings = json.loads(os.environ.get("RGBTFUSE_SETTINGS", "{}"))
    shapes, channels = [trax.Region.RECTANGLE, trax.Region.POLYGON], ["color", "ir"]
    with (
        create_tracker(name, input, **settings) as tracker,
        trax.Server(shapes, [trax.Image.PATH], channels) as server,
    ):
        while (request := server.wait()).type != "quit":
            visible, thermal = (Path(request.image[channel].path()) for channel in channels)
            pair = load_pair(visible, thermal, tracker.input, aligned=tracker.fuser.rig is None)
            confidence = 1.0
            if request.type == "initialize":
                region = request.objects[0][0]
                box = starting_box(np.ravel(region.bounds() if region.type == "rectangle" else list(region)))
                tracker.init(*pair, box)
            else:
                box, confidence, _ = tracker.update(*pair)
            server.status(
                [(trax.Rectangle.create(*as_stored(box).tolist()), {"confidence": f"{confidence:.4f}"})]
            )


if __name__ == "__main__":
    serve()
