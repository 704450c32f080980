"""Small clips and folders whose pixels tell the frame's number."""

from fractions import Fraction

import av
import cv2
import numpy as np


def numbered(number, size=(64, 48)):
    """Return a grey BGR frame with `number` painted in eight stripes."""
    bits = np.array([[40 + 170 * (number >> bit & 1) for bit in range(8)]], np.uint8)
    return cv2.cvtColor(cv2.resize(bits, size, interpolation=cv2.INTER_NEAREST), cv2.COLOR_GRAY2BGR)


def number_of(frame):
    row = np.atleast_3d(frame)[len(frame) // 2, :, 0]
    return sum(int(row[(2 * bit + 1) * len(row) // 16] > 125) << bit for bit in range(8))


def texture(seed=0, size=(64, 48)):
    noise = np.random.default_rng(seed).integers(0, 256, (size[1] // 4, size[0] // 4, 3), np.uint8)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)


def write_clip(path, frames, fps=30, times=None, codec="libx264", pix_fmt="yuv420p", prepare=None, **options):
    """Write arrays or PyAV frames with PyAV alone. `prepare` gets the stream before the first frame."""
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, fps)
        context = stream.codec_context
        tick = context.time_base = Fraction(1, 9000) if times is not None else 1 / Fraction(fps)
        for index, frame in enumerate(frames):
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(frame, "gray16le" if frame.dtype == np.uint16 else "bgr24")
            if not index:
                context.width, context.height, context.pix_fmt = frame.width, frame.height, pix_fmt
                if prepare:
                    prepare(stream)
            frame.pts, frame.time_base = index if times is None else round(times[index] / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_clip(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]


def write_folder(folder, names, make=numbered):
    """Write ``make(index)`` under each name."""
    folder.mkdir(parents=True)
    for index, name in enumerate(names):
        cv2.imencode(name[name.rindex(".") :], make(index))[1].tofile(folder / name)
    return folder
