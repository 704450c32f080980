import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage, signal
from skimage import measure as skimage_measure
from skimage.metrics import structural_similarity
from sklearn.metrics import mutual_info_score

import rgbtfuse
from rgbtfuse import InputError, measure
from rgbtfuse.metrics import features, windows
from rgbtfuse.metrics.filters import correlate
from rgbtfuse.metrics.scores import METRICS
from tests.metrics import plain_metrics


def texture(seed, shape=(97, 131)):
    noise = np.random.default_rng(seed).normal(size=(2, *shape))
    plane = 300 * ndimage.gaussian_filter(noise[0], 2) + 6 * noise[1] + 128
    return plane.clip(0, 255).round().astype(np.uint8)


def triple(shape=(97, 131)):
    a, b = texture(1, shape), texture(2, shape)
    return cv2.addWeighted(a, 0.7, b, 0.5, -20), a, b


def one(key, *images):
    return measure(*images, metrics=[key])[key]


def test_every_key_is_a_plain_float_in_the_order_asked():
    scores = measure(*triple())
    keys = "en mi sd qabf fmi_p fmi_w fmi_dct scd ssim ms_ssim vif epi ag ei sd_paper vif_paper"
    assert list(scores) == keys.split()
    assert {type(value) for value in scores.values()} == {float}
    assert list(measure(*triple(), metrics="QABF, ms-ssim,en").items()) == [
        (key, scores[key]) for key in ("qabf", "ms_ssim", "en")
    ]


def test_the_authors_program(shared):
    stored = np.load(shared / "reference/authors_outputs.npz")
    fused, *sources = (stored[key] for key in ("fused", "ir", "vis"))
    scores = measure(fused, *sources)
    scores["fmi_on_raw_pixels"] = features.feature_information(lambda plane: plane, fused, sources)
    for key, expected in json.loads((shared / "reference/authors_metrics.json").read_text()).items():
        assert scores[key] == pytest.approx(expected, abs=0.002 if key == "qabf" else 1e-5), key


def test_simple_metrics_against_libraries():
    images = triple((301, 403))  # several strips
    scores = measure(*images)
    f, a, b = (image.astype(float) for image in images)

    def correlation(x, y):
        return np.corrcoef(x.ravel(), y.ravel())[0, 1]

    def laplacian(x):
        return signal.convolve2d(x, np.array([[1, 1, 1], [1, -8, 1], [1, 1, 1]]) / 3, "same")

    def ssim(x):  # scikit-image leaves out the border, which padding puts back
        padded = (np.pad(image, 5, "edge") for image in (f, x))
        return structural_similarity(
            *padded, data_range=255, gaussian_weights=True, use_sample_covariance=False
        )

    expected = {
        "en": skimage_measure.shannon_entropy(f),
        "mi": sum(mutual_info_score(images[0].ravel(), x.ravel()) for x in images[1:]) / np.log(2),
        "sd": f.std(),
        "sd_paper": np.linalg.norm(f - f.mean()) / 255,
        "scd": correlation(f - b, a) + correlation(f - a, b),
        "ssim": (ssim(a) + ssim(b)) / 2,
        "epi": np.mean([correlation(laplacian(f), laplacian(x)) for x in (a, b)]),
        "ag": np.sqrt((np.diff(f, axis=0)[:, :-1] ** 2 + np.diff(f, axis=1)[:-1] ** 2) / 2).mean(),
        "ei": np.hypot(*(ndimage.sobel(f, axis, mode="nearest") for axis in (0, 1))).mean(),
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("shape", [(97, 131), (400, 350)])
def test_vif_against_the_pyrtools_pyramid(shape):
    fused, *sources = triple(shape)
    scores = measure(fused, *sources, metrics=["vif", "vif_paper"])
    for key, white in (("vif", 1), ("vif_paper", 255)):
        expected = np.mean([plain_metrics.vif(source / white, fused / white) for source in sources])
        assert scores[key] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("sources", [2, 3])
def test_mef_ssim_with_flat_regions(sources):
    images = [texture(seed, (61, 75)) for seed in range(sources)]
    images[0][:40, :40], images[1][10:, 15:50] = 255, 3
    fused = np.mean(images, axis=0).astype(np.uint8)
    assert one("ms_ssim", fused, *images) == pytest.approx(plain_metrics.mef_ssim(fused, *images), abs=2e-5)


def test_real_scans_with_wide_black_margins(shared):
    a, b = (cv2.imread(str(shared / f"data/medical/ct_mri/2013_{kind}.png"), 0) for kind in ("ct", "mri"))
    fused = np.maximum(a, b)
    assert one("ms_ssim", fused, a, b) == pytest.approx(plain_metrics.mef_ssim(fused, a, b), abs=2e-5)


@given(arrays(np.uint8, (2, 5, 6), elements=st.sampled_from([0, 0, 1, 7, 200, 255]), fill=st.nothing()))
def test_fmi_kernel(maps):
    score = features.feature_information(lambda plane: plane, maps[0], [maps[1]])
    assert score == pytest.approx(plain_metrics.fmi(*maps), abs=1e-4)


@given(
    array_shapes(min_dims=2, max_dims=2, max_side=150),
    array_shapes(min_dims=2, max_dims=2),
    st.integers(1, 3),
)
def test_correlate_kernel(shape, window, step):
    random = np.random.default_rng(0)
    taps = random.normal(size=window)
    plane = random.normal(size=np.add(shape, window) - 1)
    expected = signal.correlate2d(plane, taps, "valid")[::step]
    np.testing.assert_allclose(correlate(plane, taps, step), expected, atol=1e-4)


def test_an_image_is_a_perfect_fusion_of_itself():
    image = texture(0)
    scores = measure(image, image, image)
    for key in ("fmi_p", "fmi_w", "fmi_dct", "ssim", "ms_ssim", "vif", "vif_paper", "epi"):
        assert scores[key] == pytest.approx(1, abs=1e-6), key
    assert scores["mi"] == pytest.approx(2 * scores["en"])
    assert scores["qabf"] == pytest.approx(0.9994 / (1 + np.exp(-7.5)) * 0.9879 / (1 + np.exp(-4.4)))


def test_the_order_of_sources_strips_and_threads_change_nothing(monkeypatch):
    fused, a, b = triple()
    monkeypatch.setenv("RGBTFUSE_THREADS", "1")
    expected = measure(fused, a, b)
    monkeypatch.setenv("RGBTFUSE_THREADS", "3")
    monkeypatch.setattr(windows, "_STRIP_PIXELS", 1)
    assert measure(fused, b, a) == pytest.approx(expected, rel=1e-6)


def test_types_colour_and_views_are_scored_as_their_8_bit_luminance():
    images = triple((50, 60))
    expected = measure(*images)
    for convert in (
        lambda image: image / 255,
        lambda image: (image / 255 + 0.001).astype(np.float32),
        lambda image: image.astype(np.uint16) * 257,
        lambda image: np.dstack([image] * 3),
        np.asfortranarray,
    ):
        assert measure(*map(convert, images)) == expected
    red = np.zeros((8, 8, 3), np.uint8)
    red[:4, :, 2] = 255
    assert one("sd", red, red, red) == round(0.299 * 255) / 2


def test_raw_thermal_data_is_scored_as_it_was_fused():
    _, visible, thermal = triple()
    raw = thermal.astype(np.uint16) * 4 + 7000
    fused = rgbtfuse.fuse(visible, raw, method="average")
    assert one("scd", fused, visible, raw) == pytest.approx(one("scd", fused, visible, raw / 100), abs=1e-3)
    assert one("scd", fused, visible, raw) > 1.3


@pytest.mark.filterwarnings("error")
def test_constant_images_have_defined_scores():
    zero = dict.fromkeys(
        ["en", "mi", "sd", "qabf", "scd", "vif", "epi", "ag", "ei", "sd_paper", "vif_paper"], 0
    )
    black = np.zeros((48, 48), np.uint8)
    assert measure(black, black, black) == pytest.approx(dict.fromkeys(METRICS, 1) | zero)


_KINDS = {
    "black": lambda y, x: 0 * x,
    "white": lambda y, x: 0 * x + 255,
    "ramp": lambda y, x: 3 * x,
    "stripes": lambda y, x: x % 2 * 255,
    "checks": lambda y, x: (x // 8 + y // 8) % 2 * 255,
    "negative checks": lambda y, x: (x // 8 + y // 8 + 1) % 2 * 255,
    "dot": lambda y, x: (x == 20) * (y == 20),
    "noise": lambda y, x: texture(0, x.shape),
}


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.sampled_from(list(_KINDS)), min_size=3, max_size=4), st.integers(1, 90), st.integers(1, 90)
)
def test_degenerate_images_score_within_range(kinds, height, width):
    for shape in ((height, width), (height + 40, width + 40)):
        images = [_KINDS[kind](*np.indices(shape)).astype(np.uint8) for kind in kinds]
        scores = measure(*images, metrics=[key for key in METRICS if METRICS[key].min_side <= min(shape)])
        assert np.isfinite(list(scores.values())).all()
        for key in scores.keys() & {"qabf", "ssim", "ms_ssim", "epi", "fmi_p", "fmi_w", "fmi_dct"}:
            assert abs(scores[key]) <= 1 + 1e-4, key


@pytest.mark.parametrize("key", METRICS)
def test_each_metric_works_from_its_least_size(key):
    side = METRICS[key].min_side
    assert np.isfinite(one(key, *triple((side, side))))
    if side > 1:
        with pytest.raises(InputError, match=f"{key} needs {side}"):
            one(key, *triple((side - 1, 200)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f, a, b: (f, a, b[1:]), "sizes differ"),
        (lambda f, a, b: (f * np.nan, a, b), "fused image has NaN"),
        (lambda f, a, b: (f * 1.0, a, b), "fused image holds floats"),
        (lambda f, a, b: (f, a * 1.0, b), "source 1 holds floats"),
        (lambda f, a, b: (f, a, None), "source 2 is NoneType"),
        (lambda f, a, b: (f, *[a] * 17), "over the limit"),
    ],
)
def test_bad_images(change, message):
    with pytest.raises(InputError, match=message):
        measure(*change(*triple()))


def test_bad_keys():
    with pytest.raises(InputError, match="Did you mean 'qabf'"):
        measure(*triple(), metrics=["qafb"])
    with pytest.raises(InputError, match="No metric"):
        measure(*triple(), metrics=[])
