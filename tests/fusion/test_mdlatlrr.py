import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rgbtfuse
from rgbtfuse.fusion.latlrr.projection import load_projection, projection_path
from tests.fusion.plain_mdlatlrr import plain_fuse

HALF_A_GREY_LEVEL = 0.5 / 255


def textures(seed, height, width, count=2):
    """Planes in 0..1 with smooth, rough and black parts."""
    random = np.random.default_rng(seed)
    planes = random.normal(size=(count, height, width)).cumsum(1).cumsum(2) / 60 + 0.5
    planes += random.normal(size=planes.shape) * random.uniform(0, 0.1, (count, 1, 1))
    return list(planes.clip(0, 1))


def test_exact_equals_the_authors_program(shared):
    reference = np.load(shared / "reference/authors_outputs.npz")
    cases = [key for key in reference if key.startswith("n")]
    assert len(cases) > 4
    for case in cases:
        size, stride, levels, norm = case.split("_")
        fused = rgbtfuse.fuse(
            reference["ir"] / 255,
            reference["vis"] / 255,
            projection=shared / f"reference/L_{size[1:]}.mat",
            stride=int(stride[1:]),
            levels=int(levels[1:]),
            norm=norm,
        )
        assert np.abs(fused - reference[case]).max() < HALF_A_GREY_LEVEL, case


@given(
    seed=st.integers(0, 999),
    height=st.integers(1, 50),
    width=st.integers(1, 90),
    count=st.integers(2, 4),
    projection=st.sampled_from(["l16", "l8"]),
    stride=st.integers(1, 16),
    levels=st.integers(1, 8),
    norm=st.sampled_from(["nuclear", "l1"]),
    gains=st.sampled_from(["published", "unit"]),
)
def test_exact_equals_the_plain_version(seed, height, width, count, projection, stride, levels, norm, gains):
    planes = textures(seed, height, width, count)
    settings = {
        "levels": levels,
        "stride": min(stride, int(projection[1:])),
        "norm": norm,
        "gains": gains,
        "base_weights": tuple(np.random.default_rng(seed).dirichlet([1] * count)),
    }
    expected = plain_fuse(planes, load_projection(projection_path(projection)).astype(float), **settings)
    fused = rgbtfuse.fuse(*planes, projection=projection, **settings)
    assert np.abs(fused - expected).max() < HALF_A_GREY_LEVEL


@given(
    seed=st.integers(0, 999),
    height=st.integers(1, 70),
    width=st.integers(1, 150),
    count=st.integers(2, 3),
    projection=st.sampled_from(["l16", "l8"]),
    stride=st.integers(1, 16),
    norm=st.sampled_from(["nuclear", "l1"]),
)
def test_fast_stays_near_exact_for_any_setting(seed, height, width, count, projection, stride, norm):
    planes = textures(seed, height, width, count)
    settings = {"projection": projection, "stride": min(stride, int(projection[1:])), "norm": norm}
    fast, exact = (rgbtfuse.fuse(*planes, precision=name, **settings) for name in ("fast", "exact"))
    assert np.sqrt(np.mean((fast - exact) ** 2)) < 10 ** (-40 / 20)


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_unit_gains_return_an_image_fused_with_itself(precision):
    plane = textures(1, 45, 61)[0]
    fused = rgbtfuse.fuse(plane, plane, gains="unit", levels=3, precision=precision)
    np.testing.assert_allclose(fused, plane, atol=1e-5)


@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.parametrize("norm", ["nuclear", "l1"])
@pytest.mark.parametrize("level", [0.0, 1e-30, 0.4, 1.0])
def test_flat_images_stay_flat(precision, norm, level):
    flat = np.full((33, 40), level)
    fused = rgbtfuse.fuse(flat, flat, precision=precision, norm=norm, gains="unit")
    np.testing.assert_allclose(fused, level, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (7, 40), (50, 37, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_layers_add_up_to_the_image(shape, dtype):
    image = (np.random.default_rng(0).random(shape) * 255).astype(dtype)
    parts = rgbtfuse.decompose(image, levels=4)
    assert len(parts.details) == 4
    np.testing.assert_allclose(parts.base + sum(parts.details), image, atol=1e-9)


def test_the_first_detail_is_what_published_gains_add():
    plane = textures(2, 40, 52)[0]
    extra = rgbtfuse.fuse(plane, plane, levels=2) - plane
    np.testing.assert_allclose(rgbtfuse.decompose(plane, levels=2).details[0], extra, atol=1e-5)


def fuse_noise(precision):
    visible, thermal = (plane.astype(np.float32) for plane in textures(3, 419, 531))
    return rgbtfuse.Fuser(precision=precision)(visible, thermal)


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_output_does_not_depend_on_threads(monkeypatch, precision):
    results = []
    for threads in "1237":
        monkeypatch.setenv("RGBTFUSE_THREADS", threads)
        results.append(fuse_noise(precision))
    with ThreadPoolExecutor(3) as pool:
        results += pool.map(fuse_noise, [precision] * 3)
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods()[:2])
def test_worker_processes_give_the_same_result(start):
    expected = fuse_noise("fast")
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        assert np.array_equal(pool.submit(fuse_noise, "fast").result(timeout=120), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_24_megapixels_fuse_in_2_gb():
    # Memory follows the pixels, not the patches; l1 and l8 keep stride 1 quick enough for a test.
    program = (
        "import numpy as np, rgbtfuse\n"
        "a = np.full((4000, 6000, 3), 90, np.uint8)\n"
        "rgbtfuse.fuse(a, a + 9, projection='l8', norm='l1', stride=1)\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak_kb = int(subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stdout)
    assert peak_kb * 1024 < 2e9
