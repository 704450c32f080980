"""Reading and writing image files."""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from rgbtfuse.core.errors import InputError
from rgbtfuse.core.files import read_bytes, write_file
from rgbtfuse.core.limits import MAX_PIXELS
from rgbtfuse.core.pixels import to_uint8
from rgbtfuse.media.image_formats import Header, UnsupportedImage, decode, read_header
from rgbtfuse.media.names import IMAGE_SUFFIXES

DESCRIBED_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
MAX_IMAGE_BYTES = 2 << 30


def check_size(path: Path, width: int, height: int) -> None:
    """Refuse a file that claims more pixels than the limit."""
    if width * height > MAX_PIXELS:
        raise _too_large(path)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} has more than the limit of {MAX_PIXELS / 1e6:.0f} megapixels. Scale it down.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[bytes, Header]]:
    """Yield a file's content and checked header. What a decoder raises becomes an `InputError`."""
    content = read_bytes(path, MAX_IMAGE_BYTES)
    if not content:
        raise InputError(f"{path} is empty. Copy it again.")
    try:
        header = read_header(content)
        check_size(path, *header.size)
        if header.stack:
            raise InputError(f"{path} holds a stack of images. Save them as a folder, one in each file.")
        yield content, header
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except UnsupportedImage as error:
        raise InputError(f"{path} {error}. Save it without compression.") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a whole PNG, JPEG, TIFF, BMP, WebP or PGM image.") from None
    except Exception as error:  # five decoders, with no common error type
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is damaged or cut short ({cause}). Copy it again.") from error


def read_image(path: str | Path) -> np.ndarray:
    """Read an image file, upright and without alpha.

    Returns
    -------
    np.ndarray
        ``(H, W)`` or ``(H, W, 3)`` in BGR order: uint8, uint16, or float32 for any other type.
        A FLIR radiometric JPEG gives its raw counts, as uint16.

    Raises
    ------
    InputError
        If the file is missing, too large, not an image, damaged or cut short.
    """
    with _opened(Path(path)) as (content, header):
        return decode(content, header)


def image_size(path: str | Path) -> tuple[int, int]:
    """Return the width and height that `read_image` would give, from the file's header."""
    with _opened(Path(path)) as (content, header):
        width, height = header.size
        if header.kind == "FLIR":
            height, width = decode(content, header).shape[:2]
        elif header.orientation in (5, 6, 7, 8):
            width, height = height, width
        return width, height


def check_image_suffix(path: Path) -> None:
    """Refuse an output whose name gives no image format."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path} is not the name of an image. End it in .png, .tif or .jpg.")


def encode_image(image: np.ndarray, suffix: str, description: str = "") -> bytes:
    """Return the file for a grey or BGR image, in the format of `suffix`, such as ``".png"``.

    TIFF keeps every type. PNG and PGM keep 16 bits, and take floats in 0..1 as 16 bits. The others
    hold 8 bits. PNG, JPEG and TIFF store the ASCII text `description`.
    """
    suffix, text = suffix.lower(), description.encode()
    if suffix in (".tif", ".tiff"):
        return _encode_tiff(image, description)
    if suffix not in (".png", ".pgm", ".ppm"):
        image = to_uint8(image)
    elif image.dtype.kind == "f":
        image = np.rint(np.clip(image, 0, 1) * 65535).astype(np.uint16)
    if suffix == ".ppm" and image.ndim == 2:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    encoded, buffer = cv2.imencode(suffix, image)
    if not encoded:
        raise InputError(f"A {suffix} file cannot hold an image of shape {image.shape}. Use .png or .tif.")
    content = buffer.tobytes()
    if text and suffix == ".png":  # a text chunk, after the signature and the header chunk
        chunk = b"tEXtDescription\0" + text
        chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return content[:33] + chunk + content[33:]
    if text and suffix in (".jpg", ".jpeg"):  # a comment, after the start marker and the JFIF segment
        return content[:20] + struct.pack(">HH", 0xFFFE, len(text) + 2) + text + content[20:]
    return content


def _encode_tiff(image: np.ndarray, description: str) -> bytes:
    import tifffile

    file = io.BytesIO()
    pixels, photometric = (image, "minisblack") if image.ndim == 2 else (image[..., ::-1], "rgb")
    tifffile.imwrite(file, pixels, photometric=photometric, description=description or None, metadata=None)
    return file.getvalue()


def write_image(
    path: Path, image: np.ndarray, *, overwrite: bool, inputs: Iterable[Path] = (), description: str = ""
) -> None:
    """Write an image whole, in the format that the suffix of `path` names. See `encode_image`."""
    check_image_suffix(path)
    try:
        content = encode_image(image, path.suffix, description)
    except InputError as error:
        raise InputError(f"Cannot write {path}. {error}") from None
    write_file(path, content, overwrite=overwrite, inputs=inputs)
