import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from rgbtfuse import InputError
from rgbtfuse.media.images import encode_image, image_size, read_image, write_image
from tests.media.clips import texture

BGR = texture()
RGB = np.ascontiguousarray(BGR[..., ::-1])
DEEP = BGR.astype(np.uint16) * 251
SUFFIXES = [".png", ".jpg", ".tif", ".bmp", ".webp", ".ppm"]


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize(
    "image", [BGR, BGR[..., 0], DEEP, DEEP[..., 0]], ids=["bgr", "grey", "bgr16", "grey16"]
)
def test_lossless_files_keep_every_bit_under_any_name(tmp_path, suffix, image):
    path = tmp_path / f"été 热 %d{suffix}"
    write_image(path, image, overwrite=False, description="settings")
    assert read_image(path).dtype == image.dtype
    assert np.array_equal(read_image(path), image)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("layout", [{}, {"byteorder": ">"}, {"tile": (16, 16)}, {"bigtiff": True}], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "f4", "f8"])
def test_tiff_of_any_type_keeps_its_values(tmp_path, dtype, layout, compression):
    pixels = BGR[..., 0].astype(dtype) - (100 if dtype[0] in "if" else 0)
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression=compression, **layout)
    assert np.array_equal(read_image(tmp_path / "a.tif"), pixels)


@pytest.mark.parametrize("image", [BGR, DEEP, BGR / np.float32(255)], ids=["u1", "u2", "f4"])
def test_tiff_with_separate_colour_planes(tmp_path, image):
    tifffile.imwrite(tmp_path / "a.tif", image[..., ::-1].transpose(2, 0, 1), photometric="rgb")
    assert np.array_equal(read_image(tmp_path / "a.tif"), image)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_tiff_in_which_zero_is_white(tmp_path, dtype):
    pixels = BGR[..., 0].astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="miniswhite")
    assert np.array_equal(read_image(tmp_path / "a.tif"), ~pixels)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [(mode, suffix) for mode in ("P", "RGBA", "LA", "1") for suffix in (".png", ".tif")]
    + [("P", ".bmp"), ("RGBA", ".bmp"), ("CMYK", ".jpg"), ("CMYK", ".tif"), ("L", ".jpg")],
)
def test_palette_alpha_and_other_modes_read_as_pillow_shows_them(tmp_path, mode, suffix):
    image = Image.fromarray(RGB).convert(mode)
    if mode.endswith("A"):
        image.putalpha(128)
    image.save(path := tmp_path / f"a{suffix}")
    with Image.open(path) as saved:
        expected = np.asarray(saved.convert("RGB"))[..., ::-1]
    assert np.abs(np.atleast_3d(read_image(path)).astype(int) - expected).max() <= 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation):
    stored = Image.fromarray(RGB).convert("L").convert("RGB")
    stored.getexif()[0x0112] = orientation
    stored.save(
        path := tmp_path / f"a{suffix}",
        exif=stored.getexif(),
        **({} if suffix == ".tif" else {"quality": 100}),
    )
    expected = ImageOps.exif_transpose(stored)
    assert image_size(path) == expected.size
    assert np.abs(read_image(path).astype(int) - np.asarray(expected)).mean() < 2


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.97])
def test_a_cut_file_is_refused_by_name_and_in_silence(tmp_path, capfd, suffix, kept):
    content = encode_image(BGR, suffix)
    (path := tmp_path / f"cut{suffix}").write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(InputError, match=r"cut\.\w+ is (empty|not a whole|damaged or cut short)"):
        read_image(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(4000)], ids=["end marker", "zeros"])
def test_half_a_jpeg_is_refused_however_it_ends(tmp_path, progressive, ending):
    Image.fromarray(texture(size=(160, 120))).save(file := io.BytesIO(), "JPEG", progressive=progressive)
    (path := tmp_path / "half.jpg").write_bytes(file.getvalue()[: file.tell() // 2] + ending)
    with pytest.raises(InputError, match=r"half\.jpg is damaged or cut short"):
        read_image(path)


@pytest.mark.parametrize("ending", [bytes(7) + b"\xff\xd9", bytes(500) + b"\xff\xd9", b"\xff\xd9trailer"])
def test_the_spare_bytes_that_cameras_write_are_no_damage(tmp_path, ending):
    content = encode_image(BGR, ".jpg")
    (tmp_path / "a.jpg").write_bytes(content[:-2] + ending)
    expected = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    assert np.array_equal(read_image(tmp_path / "a.jpg"), expected)


@given(suffix=st.sampled_from(SUFFIXES), at=st.integers(0, 200), junk=st.binary(min_size=1, max_size=6))
def test_a_damaged_header_gives_pixels_or_a_message(tmp_path_factory, suffix, at, junk):
    content = bytearray(encode_image(BGR, suffix))
    content[at : at + len(junk)] = junk
    (path := tmp_path_factory.mktemp("fuzz") / f"a{suffix}").write_bytes(content)
    try:
        outcome = read_image(path).shape[2:] in ((), (3,))
    except InputError as error:
        outcome = str(path) in str(error)
    assert outcome


def bomb(suffix, side):
    """Return a small file whose header claims `side` x `side` pixels."""
    content = bytearray(encode_image(BGR, suffix))
    if suffix == ".png":
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    elif suffix == ".jpg":
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    elif suffix == ".bmp":
        struct.pack_into("<ii", content, 18, side, side)
    else:
        with tifffile.TiffFile(io.BytesIO(content)) as tiff:
            for name in ("ImageWidth", "ImageLength"):
                struct.pack_into("<I", content, tiff.pages.first.tags[name].valueoffset, side)
    return bytes(content)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_claim_of_too_many_pixels_is_refused(tmp_path, suffix, side):
    (path := tmp_path / f"bomb{suffix}").write_bytes(bomb(suffix, side))
    with pytest.raises(InputError, match=r"bomb\.\w+ has more than the limit of 128 megapixels"):
        read_image(path)


def test_lzw_tiff_of_8_and_16_bits(tmp_path):
    for image in (BGR, DEEP, DEEP[..., 0]):
        cv2.imwrite(path := tmp_path / "a.tif", image, (cv2.IMWRITE_TIFF_COMPRESSION, 5))
        assert np.array_equal(read_image(path), image)


def test_a_stack_is_not_read_as_its_first_page(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 8, 8), np.uint16))
    with pytest.raises(InputError, match="holds a stack"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".pgm"])
@pytest.mark.parametrize(
    "image", [DEEP, DEEP[..., 0], DEEP[..., 0] / 65535], ids=["bgr16", "grey16", "float"]
)
def test_deep_pixels_keep_their_brightness_in_any_format(tmp_path, suffix, image):
    path = tmp_path / f"a{suffix}"
    if suffix == ".pgm" and image.ndim == 3:
        with pytest.raises(InputError, match=r"a\.pgm. A \.pgm file cannot hold"):
            write_image(path, image, overwrite=False)
        return
    write_image(path, image, overwrite=False)
    read = read_image(path)
    top = np.iinfo(read.dtype).max if read.dtype.kind == "u" else 1
    assert read.mean() / top == pytest.approx(
        image.mean() / (65535 if image.dtype == np.uint16 else 1), abs=0.01
    )


def test_other_programs_find_the_description(tmp_path):
    for suffix in (".png", ".jpg", ".tif"):
        write_image(tmp_path / f"a{suffix}", BGR, overwrite=False, description="levels 2")
    with Image.open(tmp_path / "a.png") as png, Image.open(tmp_path / "a.jpg") as jpeg:
        assert (png.info["Description"], jpeg.info["comment"]) == ("levels 2", b"levels 2")
    assert tifffile.tiffcomment(tmp_path / "a.tif") == "levels 2"


@pytest.mark.parametrize("name", ["aqua_tower_b60", "mug_flirone"])
def test_flir_jpeg_gives_the_counts_that_another_program_extracted(shared, name):
    path = shared / f"data/wild/flir_rjpeg/{name}.jpg"
    counts = cv2.imread(shared / f"data/wild/unregistered/{name}_ir16.png", cv2.IMREAD_UNCHANGED)
    assert np.array_equal(read_image(path), counts)
    assert image_size(path) == counts.shape[::-1]


def test_every_flir_jpeg_is_smooth_raw_data_and_is_refused_when_cut(shared, tmp_path):
    paths = sorted((shared / "data/wild/flir_rjpeg").iterdir())
    assert len(paths) == 4
    for path in paths:
        counts = read_image(path)
        assert counts.dtype == np.uint16
        assert np.abs(np.diff(counts.astype(int))).mean() < 200  # swapped bytes would give thousands
        (tmp_path / "cut.jpg").write_bytes(path.read_bytes()[:-2000])
        with pytest.raises(InputError, match=r"cut\.jpg"):
            read_image(tmp_path / "cut.jpg")
