"""Fuse RGB and thermal frames, track on them, and score the trackers.

Arrays are as OpenCV gives them, ``(H, W)`` or ``(H, W, 3)`` in BGR order, visible first.
Boxes are ``(x, y, width, height)``, 0-based::

    import rgbtfuse

    fuser = rgbtfuse.Fuser()
    with rgbtfuse.open_pairs("rgb.mp4", "thermal.mp4") as pairs:
        for pair in pairs:
            fused = fuser(pair.visible, pair.thermal)
"""

import lazy_loader

from rgbtfuse.core.errors import opencv_repair

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    try:
        return _load(name)
    except ImportError as error:
        if repair := opencv_repair(error):
            error.add_note(repair)
        raise
