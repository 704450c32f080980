"""The bytes of an image file to pixels. Damage raises an error, and no library prints.

Pillow reads headers, simplejpeg (libjpeg-turbo) decodes JPEG, tifffile most TIFF, and OpenCV the rest.
"""

import io
import logging
import re
import threading
import warnings
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

_warnings_lock = threading.Lock()  # catch_warnings changes state that all threads share

# libjpeg's warnings that mean lost pixels. A few spare bytes are a habit of cameras, not damage.
_JPEG_DAMAGE = re.compile(r"premature end|bad \w+ code|instead of RST|\d{3} extraneous.*0xd9", re.IGNORECASE)
_JPEG_PADDING = bytes(32) + b"\xff\xd9"
_FLIPPED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}  # by EXIF orientation


class UnsupportedImage(Exception):
    """A sound file that no decoder here reads correctly."""


class Header(NamedTuple):
    """What a file says of itself before any pixel is decoded."""

    kind: str
    """JPEG, FLIR, PNG, TIFF and so on."""
    size: tuple[int, int]
    """Width and height as stored."""
    orientation: int = 1
    """The EXIF orientation."""
    grey: bool = False
    stack: bool = False
    """Whether more images of this size follow the first."""


def read_header(content: bytes) -> Header:
    """Parse the header of an image file."""
    if content[:2] in (b"II", b"MM"):
        return _tiff_header(content)
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        image = Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "BMP", "PPM", "WEBP"))
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1
    kind = "JPEG" if image.format == "MPO" else str(image.format)
    if any(segment.startswith(b"FLIR\0") for _, segment in getattr(image, "applist", ())):
        kind = "FLIR"
    return Header(kind, image.size, orientation, grey=image.mode in ("1", "L", "LA"))


def _tiff_header(content: bytes) -> Header:
    import tifffile  # Pillow cannot open colour or 64-bit floats

    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        page = tiff.pages.first
        stack = tiff.pages.is_multipage and tiff.pages[1].shape == page.shape
        orientation = int(page.tags.valueof("Orientation", 1))
        return Header("TIFF", (page.imagewidth, page.imagelength), orientation, stack=stack)


def decode(content: bytes, header: Header) -> np.ndarray:
    """Return the upright pixels of an image file, grey or BGR, without alpha."""
    if header.kind == "FLIR" and (counts := _flir_counts(content)) is not None:
        return counts
    if header.kind in ("JPEG", "FLIR"):
        return _upright(_decode_jpeg(content, header.grey), header.orientation)
    if header.kind == "PNG":
        with _warnings_lock, warnings.catch_warnings(action="ignore"):
            png = Image.open(io.BytesIO(content))
        png.verify()  # checksums first, because libpng prints its complaints
    image = _decode_tiff(content, header) if header.kind == "TIFF" else _decode_by_opencv(content, header)
    return image if image.dtype in (np.uint8, np.uint16) else image.astype(np.float32, copy=False)


def _decode_by_opencv(content: bytes, header: Header) -> np.ndarray:
    channels = cv2.IMREAD_GRAYSCALE if header.grey else cv2.IMREAD_ANYCOLOR
    image = cv2.imdecode(np.frombuffer(content, np.uint8), channels | cv2.IMREAD_ANYDEPTH)
    if image is None:
        raise ValueError("its pixels cannot be decoded")
    return image


def _decode_tiff(content: bytes, header: Header) -> np.ndarray:
    """OpenCV misreads some layouts in silence, so it gets only the files for which tifffile lacks a codec."""
    from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR, TiffFile

    with TiffFile(io.BytesIO(content)) as tiff:
        page = tiff.pages.first
        inverted, planes = page.photometric == PHOTOMETRIC.MINISWHITE, page.axes.startswith("S")
        if (
            page.compression in (COMPRESSION.NONE, COMPRESSION.DEFLATE, COMPRESSION.ADOBE_DEFLATE)
            and page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
            and page.predictor in (PREDICTOR.NONE, PREDICTOR.HORIZONTAL)
            and page.bitspersample in (8, 16, 32, 64)
            and page.samplesperpixel <= 4
            and page.imagedepth == 1
        ):
            samples = np.moveaxis(page.asarray(), 0, 2) if planes else np.atleast_3d(page.asarray())
            image = samples[..., 2::-1] if page.samplesperpixel > 2 else samples[..., 0]
            image = _upright(image, header.orientation)
        elif planes and page.bitspersample > 8:
            raise UnsupportedImage("keeps deep colour in separate, compressed planes")
        else:
            image = _decode_by_opencv(content, header)
            inverted = inverted and page.bitspersample > 8
    return ~image if inverted and image.dtype.kind == "u" else image


def _decode_jpeg(content: bytes, grey: bool) -> np.ndarray:
    try:
        image = simplejpeg.decode_jpeg(content, "GRAY" if grey else "BGR")
    except ValueError as error:
        padded = "extraneous" in str(error) and _JPEG_PADDING in content
        if _JPEG_DAMAGE.search(str(error)) and not padded:
            raise
        # Pillow passes over harmless oddities, and still refuses a file that is cut short.
        image = np.array(Image.open(io.BytesIO(content)).convert("RGB"))
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY if grey else cv2.COLOR_RGB2BGR)
    return image.reshape(image.shape[:2]) if grey else image


def _flir_counts(content: bytes) -> np.ndarray | None:
    """Return the sensor's raw counts, or None for a FLIR camera's plain photograph."""
    from flyr import records, thermal

    _decode_jpeg(content, grey=True)  # a cut file is refused, wherever the cut is
    segment = records.extract_flir_app1(io.BytesIO(content))
    record = records.parse_flir_records(segment).get(records.RecordIndex.RAW_DATA.value)
    return None if record is None else thermal.parse_raw_data(segment, record)[2].astype(np.uint16)


def _upright(image: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    return np.ascontiguousarray(np.flip(image, _FLIPPED_AXES.get(orientation, ())))
