import numpy as np
import pytest

import rgbtfuse
from rgbtfuse import InputError

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(90, 160, (40, 48), np.uint8)
COLOUR = RANDOM.integers(90, 160, (40, 48, 3), np.uint8)


def chroma(image):
    return image - (image @ [0.114, 0.587, 0.299])[..., None]


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1), (np.float64, 1)])
def test_every_type_gives_the_same_picture(dtype, white):
    fused = rgbtfuse.fuse(*((image * (white / 255)).astype(dtype) for image in (COLOUR, GREY)))
    assert fused.dtype == dtype
    assert np.abs(fused * (255 / white) - rgbtfuse.fuse(COLOUR, GREY)).max() < 0.52


def test_floats_are_not_clipped():
    board = np.indices((32, 32)).sum(0) % 2.0
    assert rgbtfuse.fuse(board, board).max() > 1.1


def test_grey_in_three_channels_fuses_as_grey():
    fused = rgbtfuse.fuse(np.dstack([GREY] * 3), GREY.T.reshape(GREY.shape))
    assert (fused == rgbtfuse.fuse(GREY, GREY.T.reshape(GREY.shape))[..., None]).all()


@pytest.mark.parametrize("other", [GREY, np.dstack([GREY] * 3)])
def test_a_neutral_source_leaves_the_colours_alone(other):
    for sources in ((COLOUR, other), (other, COLOUR)):
        assert np.abs(chroma(rgbtfuse.fuse(*sources)) - chroma(COLOUR)).max() <= 1


def test_chroma_is_weighed_by_its_distance_from_neutral():
    tint = np.array([0.1, 0.0, -0.05])
    strong, weak = (np.full((20, 20, 3), 0.5) + share * tint for share in (1, -1 / 3))
    expected = chroma(strong) * (1 - 1 / 9) / (1 + 1 / 3)
    np.testing.assert_allclose(chroma(rgbtfuse.fuse(strong, weak)), expected, atol=1e-5)


def test_views_and_byte_order_do_not_matter_and_inputs_are_untouched():
    a, b = (image.astype(np.uint16) * 200 for image in (COLOUR, GREY))
    expected = rgbtfuse.fuse(a, b)
    assert np.array_equal(rgbtfuse.fuse(np.asfortranarray(a), b.astype(">u2")[..., None]), expected)
    assert a.flags.writeable
    assert np.array_equal(a, COLOUR.astype(np.uint16) * 200)


def test_raw_thermal_is_mapped_but_two_scans_are_treated_alike():
    raw = GREY.astype(np.uint16) * 4 + 7000
    assert rgbtfuse.fuse(np.zeros_like(GREY), raw, method="average").max() in (127, 128)
    assert np.array_equal(rgbtfuse.fuse(raw, raw, method="average"), raw)


@pytest.mark.parametrize(
    ("sources", "settings", "message"),
    [
        ((GREY, GREY[:, :30]), {}, "48 x 40.*30 x 40"),
        ((GREY, GREY / 255), {}, "uint8.*float64"),
        ((GREY, None), {}, "source 2 is NoneType"),
        ((GREY[:0], GREY[:0]), {}, "shape"),
        ((GREY.astype(int), GREY), {}, "int64"),
        ((GREY / 255, np.full(GREY.shape, np.nan)), {}, "source 2 has NaN"),
        ((GREY * 1.0, GREY * 1.0), {}, "Scale them to 0..1"),
        ((GREY,) * 17, {}, "limit of 16"),
        ((np.broadcast_to(np.uint8(0), (20_000, 20_000)),) * 2, {}, "over the limit"),
        ((GREY, GREY), {"level": 2}, "Did you mean 'levels'"),
        ((GREY, GREY), {"levels": 9}, "levels cannot be 9"),
        ((GREY, GREY), {"stride": 17}, "at most the patch size"),
        ((GREY, GREY), {"method": "mdlatlr"}, "Did you mean 'mdlatlrr'"),
        ((GREY, GREY), {"method": "average", "levels": 2}, "belongs to the method mdlatlrr"),
        ((GREY, GREY), {"base_weights": (0.5, 0.2)}, "sum to 1"),
        ((GREY, GREY, GREY), {"base_weights": (0.5, 0.5)}, "2 values for 3 sources"),
        ((GREY, GREY), {"projection": "l32"}, "l32 is not"),
    ],
)
def test_bad_input_is_named(sources, settings, message):
    with pytest.raises(InputError, match=message):
        rgbtfuse.fuse(*sources, **settings)
