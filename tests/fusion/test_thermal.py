import cv2
import numpy as np
import pytest

import rgbtfuse
from rgbtfuse import InputError
from rgbtfuse.fusion.false_colour import refuse_false_colour
from rgbtfuse.fusion.thermal_gain import ThermalGain, ThermalSettings

SCENE = np.linspace(7000, 8000, 120 * 160).reshape(120, 160).astype(np.uint16)
PALETTES = ["JET", "INFERNO", "MAGMA", "PLASMA", "TURBO", "HOT", "RAINBOW", "HSV", "VIRIDIS"]


def gain(**settings):
    return ThermalGain(ThermalSettings.parse(settings))


@pytest.mark.parametrize("frame", [SCENE, SCENE / 100 - 50, (SCENE / 25).astype(np.float32)])
def test_counts_and_degrees_fill_the_range(frame):
    expected = (np.linspace(0, 1, SCENE.size).reshape(SCENE.shape) - 0.005) / 0.99 * 255
    assert np.abs(gain()(frame) - expected.clip(0, 255)).max() < 1


@pytest.mark.parametrize("mode", ["linear", "plateau"])
def test_a_hot_object_does_not_make_the_picture_jump(mode):
    mapping = gain(gain_mode=mode)
    hot = SCENE.copy()
    hot[:, :40] = 40_000
    pictures = np.array([mapping(frame)[:, 40:] for frame in [SCENE] * 3 + [hot] * 200], int)
    assert np.abs(np.diff(pictures, axis=0)).max() <= 8
    assert pictures[-1].mean() < pictures[0].mean() - 10


def test_a_fixed_window_and_black_hot():
    frame = np.array([[6000, 7000, 7400, 8000, 9000]], np.uint16)
    assert gain(gain_window=(7000, 8000))(frame).tolist() == [[0, 0, 102, 255, 255]]
    assert gain(gain_window=(7000, 8000), polarity="black-hot")(frame).tolist() == [[255, 255, 153, 0, 0]]


def test_plateau_gives_levels_to_where_the_pixels_are():
    frame = SCENE.copy()
    frame[:10] = 20_000
    linear, plateau = (np.ptp(gain(gain_mode=mode)(frame)[10:]) for mode in ("linear", "plateau"))
    assert plateau > 3 * int(linear)


def test_noise_on_a_flat_scene_is_not_stretched():
    noise = np.random.default_rng(0).normal(8000, 2, SCENE.shape).astype(np.uint16)
    assert gain()(noise).std() < 10


def test_a_blank_first_frame_does_not_set_the_gain():
    mapping = gain()
    mapping(np.zeros_like(SCENE))
    assert np.array_equal(mapping(SCENE), gain()(SCENE))


def test_a_stream_decides_once():
    mapping = gain()
    mapping(SCENE / 100 - 70)
    assert mapping(np.full(SCENE.shape, 0.5)).dtype == np.uint8


def test_pictures_pass_unchanged():
    picture = (SCENE // 100).astype(np.uint8)
    assert gain()(picture) is picture


def test_real_raw_frames_fill_the_range(shared):
    paths = list((shared / "data/wild/16bit").rglob("*.tif*"))
    assert paths
    for path in paths:
        picture = gain()(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
        assert (picture.min(), picture.max()) == (0, 255), path


@pytest.mark.parametrize("palette", PALETTES)
def test_palettes_are_refused_in_streams_only(palette):
    grey = gain()(SCENE)
    coloured = cv2.applyColorMap(grey, getattr(cv2, f"COLORMAP_{palette}"))
    with pytest.raises(InputError, match="false colour"):
        rgbtfuse.Fuser()(grey, coloured)
    assert rgbtfuse.fuse(grey, coloured).shape == coloured.shape


def test_a_tint_with_codec_noise_counts_as_grey():
    tinted = (gain()(SCENE)[..., None] * [1, 0.95, 0.85]).astype(np.uint8)
    noisy = cv2.imdecode(cv2.imencode(".jpg", tinted, [cv2.IMWRITE_JPEG_QUALITY, 20])[1], cv2.IMREAD_COLOR)
    assert rgbtfuse.Fuser()(tinted, noisy).shape == tinted.shape


def test_real_palettes_are_refused(shared):
    paths = list((shared / "data/wild/flir_rjpeg").iterdir())
    assert paths
    for path in paths:
        with pytest.raises(InputError, match="false colour"):
            refuse_false_colour(cv2.imread(str(path)))


def test_real_thermal_footage_counts_as_grey(shared):
    data = shared / "data"
    stills = ["colour/*_ir.*", "tno21/IR*", "wild/unregistered/*_ir.jpg", "wild/unregistered/thermal*.jpg"]
    sequences = ["RGBT234/*/infrared/*", "GTOT/*/i/*", "PTB-TIR/**/*.jpg", "VOT-TIR/**/*.jpg"]
    paths = [path for pattern in stills for path in data.glob(pattern)]
    paths += [path for pattern in sequences for path in sorted(data.glob(pattern))[::5]]
    assert len(paths) > 200
    for path in paths:
        refuse_false_colour(cv2.imread(str(path)))
    for path in data.glob("videos/infrared/*"):
        with rgbtfuse.open_pairs(path, path) as pairs:
            for pair in pairs:
                refuse_false_colour(pair.visible)
